import { useMutation } from "@tanstack/react-query";
import { ArrowUp, Navigation, RotateCw, Square } from "lucide-react";
import { type KeyboardEvent, useEffect, useLayoutEffect, useRef } from "react";
import { api, unwrap } from "../api/client";
import { type AnyChat, isTask } from "../live/chats";
import { isBusy, isRunning } from "../tasks/status";
import { ActionButton } from "../ui/ActionButton";
import { ErrorNote } from "../ui/Note";
import { clearSentText, draftOf, setDraftText, useDraftText } from "./drafts";
import { sendMessage } from "./sendMessage";

/** Safari ends a composition before the Enter that confirms it, and marks that key only by this code. */
const IME_KEY_CODE = 229;

type Props = { id: string; chat?: AnyChat; placeholder: string; onSend: () => void };

export function Composer({ id, chat, placeholder, onSend }: Props) {
  const text = useDraftText(id);
  const input = useRef<HTMLTextAreaElement>(null);
  const send = useMutation({
    mutationFn: async (steer: boolean) => {
      const draft = draftOf(id);
      if (!draft) return;
      await sendMessage(id, draft.text, draft.idempotencyKey, steer);
      clearSentText(id, draft.text);
    },
  });
  const canSend = text.trim() !== "" && !send.isPending;
  const running = chat !== undefined && isRunning(chat.status);
  const params = { path: { chat: id } };

  const submit = (steer: boolean) => {
    if (!canSend) return;
    send.mutate(steer);
    onSend();
    input.current?.focus();
  };

  const onKeyDown = (event: KeyboardEvent) => {
    const isComposing = event.nativeEvent.isComposing || event.keyCode === IME_KEY_CODE;
    if (event.key !== "Enter" || event.shiftKey || isComposing) return;
    event.preventDefault();
    submit(false);
  };

  // On a phone, focus would bring up a keyboard over what the owner came to read.
  useEffect(() => {
    if (matchMedia("(pointer: fine)").matches) input.current?.focus();
  }, []);

  useLayoutEffect(() => {
    if (!input.current || CSS.supports("field-sizing", "content")) return;
    input.current.style.height = "auto";
    if (text) input.current.style.height = `${input.current.scrollHeight}px`;
  }, [text]);

  return (
    <>
      <ErrorNote error={send.error} />
      <div className="composer">
        <textarea
          ref={input}
          aria-label="Message"
          rows={1}
          placeholder={placeholder}
          value={text}
          onChange={(event) => setDraftText(id, event.target.value)}
          onKeyDown={onKeyDown}
        />
        <div className="composer-actions">
          <span className="hint truncate">
            {running ? "A message now waits for the next turn" : "Enter to send, Shift+Enter for a new line"}
          </span>
          {chat?.can_retry && (
            <ActionButton action={() => unwrap(api.POST("/api/chats/{chat}/retry", { params }))}>
              <RotateCw /> Retry
            </ActionButton>
          )}
          {chat && isBusy(chat.status) && (
            <ActionButton action={() => unwrap(api.POST("/api/chats/{chat}/stop", { params }))}>
              <Square /> Stop
            </ActionButton>
          )}
          {running && isTask(chat) && chat.agent !== "shell" && (
            <button
              type="button"
              className="button"
              title="Deliver it into the running turn"
              disabled={!canSend}
              onClick={() => submit(true)}
            >
              <Navigation /> Steer
            </button>
          )}
          <button type="button" className="button primary" disabled={!canSend} onClick={() => submit(false)}>
            <ArrowUp /> Send
          </button>
        </div>
      </div>
    </>
  );
}
