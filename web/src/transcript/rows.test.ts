import { expect, test } from "vitest";
import { toRows } from "./rows";
import { plainOutput } from "./terminal";
import { line } from "./testLines";
import { summarizeInput, toolName } from "./toolSummary";

test("results join their calls in any order, and one with no call stands alone", () => {
  const [a, b] = [line(1, { kind: "tool_call", call: "a" }), line(2, { kind: "tool_call", call: "b" })];
  const [ofB, ofA] = [line(3, { kind: "tool_error", call: "b" }), line(4, { kind: "tool_result", call: "a" })];
  const stray = line(5, { kind: "tool_result", call: "c" });
  expect(toRows([a, b, ofB, ofA, stray], false)).toMatchObject([
    { call: a, result: ofA },
    { call: b, result: ofB },
    { result: stray },
  ]);
});

test("output reads as one block, around a queued message that goes last", () => {
  const output = (seq: number, text: string) => line(seq, { kind: "output", text });
  const queued = line(2, { kind: "message", delivery: "queued" });
  expect(toRows([output(1, "hal"), queued, output(3, "f\n"), output(4, "end\n")], true)).toMatchObject([
    { text: "half\n", opensBlock: true, closesBlock: false },
    { text: "end\n", opensBlock: false, closesBlock: true },
    { type: "activity" },
    { line: queued },
  ]);
});

test("output loses its colours and overwritten progress", () => {
  expect(plainOutput("\x1b[31mred\x1b[0m\r\n10%\r100%\n\n")).toBe("red\n100%\n\n");
});

test("a tool call reads as one line", () => {
  expect(toolName("mcp__yardarm__create_tasks")).toBe("Create tasks");
  expect(summarizeInput('{"description":"List","command":"ls\\n-l"}')).toBe("ls -l");
  expect(summarizeInput('{"tasks":[{"prompt":"p","title":"A"},{"title":"B"}]}')).toBe("A, B");
  expect(summarizeInput('{"cut short')).toBe('{"cut short');
});
