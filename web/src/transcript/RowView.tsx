import { Brain, CircleCheck, MessageCircleQuestion } from "lucide-react";
import type { Line } from "../api/schema.gen";
import { useLive } from "../live/store";
import { StatusIcon } from "../tasks/StatusIcon";
import { Clipped } from "../text/Clipped";
import { Markdown } from "../text/Markdown";
import { PlainText } from "../text/PlainText";
import { Note } from "../ui/Note";
import { Fold } from "./Fold";
import { Message } from "./Message";
import type { OutputRow, Row } from "./rows";
import { ToolCall } from "./ToolCall";
import { plainOutput } from "./terminal";

export function RowView({ row, chat }: { row: Row; chat: string }) {
  switch (row.type) {
    case "output":
      return <Output row={row} />;
    case "tool":
      return <ToolCall row={row} />;
    case "activity":
      return <Activity chat={chat} />;
    case "line":
      return <LineView line={row.line} />;
  }
}

function LineView({ line }: { line: Line }) {
  const markdown = <Clipped id={line.id} text={line.text} as={Markdown} />;
  const plain = <Clipped id={line.id} text={line.text} as={PlainText} />;
  switch (line.kind) {
    case "message":
      return <Message line={line} />;
    case "thinking":
      return (
        <Fold id={line.id} icon={<Brain />} label="Thinking" gist={line.text.slice(0, 200)}>
          {markdown}
        </Fold>
      );
    case "question":
      return (
        <Note icon={<MessageCircleQuestion />} title="Question">
          {markdown}
        </Note>
      );
    case "summary":
      return (
        <Note tone="good" icon={<CircleCheck />} title="Finished">
          {markdown}
        </Note>
      );
    case "error":
      return (
        <Note tone="bad" title="Error">
          {plain}
        </Note>
      );
    case "notice":
      return <div className="notice">{plain}</div>;
    default:
      return <div className="speech">{markdown}</div>;
  }
}

function Output({ row }: { row: OutputRow }) {
  return (
    <pre className="output" data-opens={row.opensBlock} data-closes={row.closesBlock}>
      {plainOutput(row.text)}
    </pre>
  );
}

function Activity({ chat }: { chat: string }) {
  const text = useLive((live) => live.writing[chat]);
  if (text)
    return (
      <div className="speech">
        <Markdown text={text} />
      </div>
    );
  return (
    <div className="notice activity">
      <StatusIcon status="working" isLabelled /> Working…
    </div>
  );
}
