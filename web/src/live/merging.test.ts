import { expect, test } from "vitest";
import type { Chat, StreamEvent } from "../api/schema.gen";
import { line } from "../transcript/testLines";
import { mergeChats } from "./chats";
import { advanceWriting } from "./writing";

const chat = (position: number, status: Chat["status"]) => ({ id: "coordinator", position, status }) as Chat;
const merged = (...chats: Chat[]) => mergeChats(new Map(), chats).get("coordinator")?.status;

test("a stale fetch does not overwrite a newer chat", () => {
  expect(merged(chat(9, "idle"), chat(8, "working"))).toBe("idle");
});

test("at the same position the later arrival wins", () => {
  expect(merged(chat(9, "idle"), chat(9, "queued"))).toBe("queued");
});

test("deltas add up across a message, until the agent's next line", () => {
  const delta = (text: string): StreamEvent => ({ type: "delta", chat: "coordinator", text });
  const events: StreamEvent[] = [delta("A"), { type: "line", line: line(1, { kind: "message" }) }, delta("hoy")];
  const writing = events.reduce(advanceWriting, {});
  expect(writing).toEqual({ coordinator: "Ahoy" });
  expect(advanceWriting(writing, { type: "line", line: line(2) })).toEqual({});
});
