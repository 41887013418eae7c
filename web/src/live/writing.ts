import type { StreamEvent } from "../api/schema.gen";

/** The text that each agent is part way through, by chat. */
export type Writing = Readonly<Record<string, string>>;

export function advanceWriting(writing: Writing, event: StreamEvent): Writing {
  if (event.type === "reset") return {};
  if (event.type === "delta") return { ...writing, [event.chat]: (writing[event.chat] ?? "") + event.text };
  // A message can arrive in mid-sentence. Any other line ends what was being written.
  if (event.type !== "line" || event.line.kind === "message" || !(event.line.chat in writing)) return writing;
  const { [event.line.chat]: _finished, ...others } = writing;
  return others;
}
