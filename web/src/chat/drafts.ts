import { create } from "zustand";
import { newIdempotencyKey } from "../api/client";
import { readStored, writeStored } from "../ui/storage";

/** The key lasts until a send succeeds, so sending again after a lost answer, or a reload, posts it once. */
type Draft = { text: string; idempotencyKey: string };

const useDrafts = create<Record<string, Draft | null>>(() => ({}));

// Each chat is stored apart, so that tabs on different chats don't overwrite each other.
const storageKey = (chat: string) => `draft.${chat}`;

export function draftOf(chat: string) {
  const held = useDrafts.getState()[chat];
  return held === undefined ? readStored<Draft>(storageKey(chat)) : held;
}

export const useDraftText = (chat: string) => useDrafts(() => draftOf(chat)?.text ?? "");

export function setDraftText(chat: string, text: string, idempotencyKey = draftOf(chat)?.idempotencyKey) {
  const draft = text ? { text, idempotencyKey: idempotencyKey ?? newIdempotencyKey() } : undefined;
  writeStored(storageKey(chat), draft);
  useDrafts.setState({ [chat]: draft ?? null });
}

/** Keeps whatever was typed while the message was on its way. */
export function clearSentText(chat: string, sent: string) {
  const text = draftOf(chat)?.text ?? "";
  setDraftText(chat, text.startsWith(sent) ? text.slice(sent.length) : text, newIdempotencyKey());
}
