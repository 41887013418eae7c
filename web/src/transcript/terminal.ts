import type { Line } from "../api/schema.gen";

// biome-ignore lint/suspicious/noControlCharactersInRegex: escape sequences are what it is for
const ESCAPE_SEQUENCE = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)/g;
const UP_TO_100_LINES = /(?:[^\n]*\n){1,100}|[^\n]+/g;

/** Roughly as a terminal would leave it: no colours, and only the last state of a progress bar. */
export function plainOutput(text: string) {
  const lines = text.replace(ESCAPE_SEQUENCE, "").split("\n");
  return lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
}

const splits = new WeakMap<Line, string[]>();

/** One line of a transcript can hold thousands of lines of output, too many to lay out at once. */
export function splitOutput(line: Line) {
  const pieces = splits.get(line) ?? line.text.match(UP_TO_100_LINES) ?? [];
  splits.set(line, pieces);
  return pieces;
}
