import type { Line } from "../api/schema.gen";
import { isQueued } from "./excerpt";
import { splitOutput } from "./terminal";

export type OutputRow = { type: "output"; key: string; text: string; opensBlock: boolean; closesBlock: boolean };
export type ToolRow = { type: "tool"; key: string; call?: Line; result?: Line };
export type Row = OutputRow | ToolRow | { type: "line"; key: string; line: Line } | { type: "activity"; key: string };

/** An unfinished line of output is joined to its rest, up to this length. */
const LONGEST_JOIN = 16_000;

function addOutput(rows: Row[], line: Line) {
  splitOutput(line).forEach((text, index) => {
    const last = rows.at(-1);
    const previous = last?.type === "output" ? last : undefined;
    if (previous && !previous.text.endsWith("\n") && previous.text.length < LONGEST_JOIN) {
      previous.text += text;
      return;
    }
    if (previous) previous.closesBlock = false;
    rows.push({ type: "output", key: `${line.id}.${index}`, text, opensBlock: !previous, closesBlock: true });
  });
}

/** What the list shows: the lines, then what the agent is doing now, then the queued messages. */
export function toRows(lines: Line[], isActive: boolean): Row[] {
  const rows: Row[] = [];
  const queued: Row[] = [];
  const calls = new Map<string, ToolRow>();
  for (const line of lines) {
    // By `seq`, because a message that moves is no place to anchor the scroll position to.
    const key = String(line.seq);
    if (line.kind === "output") {
      addOutput(rows, line);
    } else if (line.kind === "tool_call") {
      const row: ToolRow = { type: "tool", key, call: line };
      if (line.call) calls.set(line.call, row);
      rows.push(row);
    } else if (line.kind === "tool_result" || line.kind === "tool_error") {
      const row = calls.get(line.call ?? "");
      if (row && !row.result) row.result = line;
      else rows.push({ type: "tool", key, result: line });
    } else {
      (isQueued(line) ? queued : rows).push({ type: "line", key, line });
    }
  }
  if (isActive) rows.push({ type: "activity", key: "activity" });
  return rows.concat(queued);
}
