import { FlaskConical, Pause, WifiOff } from "lucide-react";
import { useChatsProgress } from "../live/chats";
import { useLive, useYard } from "../live/store";
import { ErrorNote, Note } from "../ui/Note";
import { ResumeButton } from "./brake";

export function Banners() {
  const yard = useYard();
  const isReconnecting = useLive((live) => live.connection === "reconnecting");
  const { error } = useChatsProgress();
  return (
    <section className="banners" aria-label="Yard notices">
      {isReconnecting && (
        <Note tone="warn" role="status" icon={<WifiOff />} title="Reconnecting…">
          The yard is not answering, so this page may be out of date.
        </Note>
      )}
      {yard.demo && (
        <Note icon={<FlaskConical />} title="Demo">
          The agents are scripted. No model is called.
        </Note>
      )}
      {yard.paused && (
        <Note tone="warn" role="status" icon={<Pause />} title="Paused" action={<ResumeButton label="Resume" />}>
          No new turn starts until you resume.
        </Note>
      )}
      {Object.entries(yard.blocked).map(([agent, { cause, reason, fix }]) => (
        <Note
          key={agent}
          tone="warn"
          role="status"
          title={`The ${agent} agent cannot run.`}
          action={!yard.paused && cause !== "rate_limited" && <ResumeButton label="Try again" />}
        >
          {`${reason} ${fix}`}
        </Note>
      ))}
      {yard.problems.map((problem) => (
        <Note key={problem} tone="bad" role="alert" title="Part of the log cannot be read.">
          {problem}
        </Note>
      ))}
      <ErrorNote error={error} onRetry={() => location.reload()} />
    </section>
  );
}
