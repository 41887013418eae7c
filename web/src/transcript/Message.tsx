import { CornerDownRight } from "lucide-react";
import { Link } from "wouter";
import type { Line, News } from "../api/schema.gen";
import { useProject } from "../live/store";
import { COORDINATOR, pathOf } from "../shell/paths";
import { TaskChip } from "../tasks/TaskChip";
import { Clipped } from "../text/Clipped";
import { Markdown } from "../text/Markdown";
import { PlainText } from "../text/PlainText";
import { Time } from "../ui/Time";

const NEWS: Record<News, string> = { finished: "reported", asked: "asked", failed: "failed", stopped: "stopped" };
const REPORT_CHARS = 700;

export function Message({ line }: { line: Line }) {
  const stamp = (
    <>
      {line.delivery === "queued" && <span className="badge">Queued</span>}
      {line.delivery === "withdrawn" && <span className="badge">Withdrawn</span>}
      <Time at={line.time} />
    </>
  );
  if (line.from === "owner") {
    return (
      <article className="message from-owner" data-delivery={line.delivery} aria-label="Your message">
        <div className="bubble">
          <Clipped id={line.id} text={line.text} as={PlainText} />
        </div>
        <footer className="byline">{stamp}</footer>
      </article>
    );
  }
  return (
    <article
      className="message from-agent"
      data-delivery={line.delivery}
      data-news={line.news}
      aria-label={line.news ? "Report" : "Message"}
    >
      <header className="byline">
        <CornerDownRight />
        <Sender id={line.from} />
        <span>{line.news ? NEWS[line.news] : "wrote"}</span>
        {stamp}
      </header>
      <Clipped
        id={line.id}
        text={line.text}
        as={line.news === "failed" ? PlainText : Markdown}
        limit={line.news ? REPORT_CHARS : undefined}
      />
    </article>
  );
}

function Sender({ id }: { id: string }) {
  const project = useProject(id);
  if (id.startsWith("t_")) return <TaskChip id={id} />;
  if (id.startsWith("k_")) return <b title={id}>An API token</b>;
  if (id !== COORDINATOR && !project) return <b>{id === "yard" ? "The yard" : "A deleted project's Captain"}</b>;
  return (
    <Link href={pathOf(id)} className="sender truncate">
      {project ? `Captain of ${project.name}` : "Coordinator"}
    </Link>
  );
}
