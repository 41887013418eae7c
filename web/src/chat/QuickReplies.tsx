import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { newIdempotencyKey } from "../api/client";
import { ErrorNote } from "../ui/Note";
import { sendMessage } from "./sendMessage";

/** Buttons that each send their text, of which one may be chosen. */
export function QuickReplies({ chat, replies, onSend }: { chat: string; replies: string[]; onSend?: () => void }) {
  const [idempotencyKey] = useState(newIdempotencyKey);
  const send = useMutation({
    mutationFn: (reply: string) => sendMessage(chat, reply, idempotencyKey),
    onSuccess: onSend,
  });
  return (
    <>
      <div className="quick-replies">
        {[...new Set(replies)].map((reply) => (
          <button
            key={reply}
            type="button"
            className="button"
            disabled={send.isPending || send.isSuccess}
            onClick={() => send.mutate(reply)}
          >
            {reply}
          </button>
        ))}
      </div>
      <ErrorNote error={send.error} />
    </>
  );
}
