import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Follower, type Update } from "./follower";

class FakeSource {
  static opened: FakeSource[] = [];
  onmessage?: (message: { data: string; lastEventId: string }) => void;
  onerror?: () => void;
  close = vi.fn();

  constructor(readonly url: string) {
    FakeSource.opened.push(this);
  }
}

const latest = () => FakeSource.opened.at(-1);
const send = (type: string, lastEventId: string) =>
  latest()?.onmessage?.({ data: JSON.stringify({ type }), lastEventId });

function listen(follower: Follower) {
  const updates: Update[] = [];
  const leave = follower.join((update) => updates.push(update));
  return { leave, updates, heard: () => updates.flatMap(({ events }) => events.map(({ type }) => type)) };
}

async function breakStream(answer: () => Promise<unknown>) {
  vi.stubGlobal("fetch", async () => ({ json: answer }));
  latest()?.onerror?.();
  await vi.runAllTimersAsync();
}

beforeEach(() => {
  FakeSource.opened = [];
  vi.useFakeTimers();
  vi.stubGlobal("EventSource", FakeSource);
});

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllGlobals();
});

test("listeners share a stream, which closes when the last leaves", () => {
  const follower = new Follower();
  const early = listen(follower);
  send("yard", "5");
  send("line", "6");
  const late = listen(follower);
  send("task", "7");
  vi.runAllTimers();
  expect(early.heard()).toEqual(["reset", "yard", "line", "task"]);
  expect(late.heard()).toEqual(["reset", "yard", "task"]);
  expect(FakeSource.opened).toHaveLength(1);
  early.leave();
  expect(latest()?.close).not.toHaveBeenCalled();
  late.leave();
  expect(latest()?.close).toHaveBeenCalled();
});

test("it resumes from the last id, even after a stream that gave none", async () => {
  listen(new Follower());
  send("yard", "5");
  await breakStream(() => Promise.reject(new Error("down")));
  send("yard", "");
  await breakStream(async () => ({ signed_in: true }));
  expect(FakeSource.opened.map(({ url }) => url)).toEqual([
    "/api/stream",
    "/api/stream?after=5",
    "/api/stream?after=5",
  ]);
});

test("it gives up once the browser is signed out", async () => {
  const { updates } = listen(new Follower());
  await breakStream(async () => ({ signed_in: false }));
  expect(updates.at(-1)?.connection).toBe("signed_out");
  expect(FakeSource.opened).toHaveLength(1);
});
