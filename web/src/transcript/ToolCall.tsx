import { CircleX, Wrench } from "lucide-react";
import { useMemo } from "react";
import type { Line } from "../api/schema.gen";
import { isTask, useChat } from "../live/chats";
import { Clipped } from "../text/Clipped";
import { Fold } from "./Fold";
import type { ToolRow } from "./rows";
import { plainOutput } from "./terminal";
import { readable, summarizeInput, toolName } from "./toolSummary";

export function ToolCall({ row: { key, call, result } }: { row: ToolRow }) {
  const hasFailed = result?.kind === "tool_error";
  const name = call ? toolName(call.tool ?? "tool") : "Tool result";
  const gist = useMemo(() => (call ? summarizeInput(call.text) : ""), [call]);
  const subject = useChat(gist);
  return (
    <Fold
      id={Number(key)}
      icon={hasFailed ? <CircleX className="tone-bad" /> : <Wrench />}
      label={hasFailed ? `${name} failed` : name}
      gist={isTask(subject) ? subject.title : gist}
    >
      {call && <Part title="Input" line={call} />}
      {result ? <Part title={hasFailed ? "Error" : "Result"} line={result} /> : <p className="hint">No result yet.</p>}
    </Fold>
  );
}

const Code = ({ text }: { text: string }) => <pre className="code">{text}</pre>;

function Part({ title, line }: { title: string; line: Line }) {
  return (
    <div>
      <div className="hint">{title}</div>
      <Clipped id={line.id} text={plainOutput(readable(line.text)) || "(empty)"} as={Code} />
    </div>
  );
}
