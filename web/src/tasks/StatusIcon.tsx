import "./tasks.css";
import {
  CircleCheck,
  CircleDashed,
  CircleDot,
  CircleDotDashed,
  CircleX,
  GitPullRequest,
  Hourglass,
  LoaderCircle,
  type LucideIcon,
  MessageCircleQuestion,
} from "lucide-react";
import type { Status } from "../api/schema.gen";

/** Each has a shape of its own, so that none is told by colour alone. */
const LOOKS: Record<Status, { label: string; icon: LucideIcon; className: string }> = {
  queued: { label: "Queued", icon: CircleDashed, className: "tone-quiet" },
  starting: { label: "Starting", icon: CircleDotDashed, className: "tone-accent" },
  working: { label: "Working", icon: LoaderCircle, className: "tone-accent spinning" },
  needs_input: { label: "Needs input", icon: MessageCircleQuestion, className: "tone-warn" },
  waiting: { label: "Waiting", icon: Hourglass, className: "tone-quiet" },
  idle: { label: "Idle", icon: CircleDot, className: "tone-quiet" },
  pr_ready: { label: "PR ready", icon: GitPullRequest, className: "tone-good" },
  done: { label: "Done", icon: CircleCheck, className: "tone-good" },
  failed: { label: "Failed", icon: CircleX, className: "tone-bad" },
};

/** `isLabelled` says that text beside it already names the status. */
export function StatusIcon({ status, isLabelled = false }: { status: Status; isLabelled?: boolean }) {
  const { label, icon: Icon, className } = LOOKS[status];
  if (isLabelled) return <Icon className={className} />;
  return (
    <span className="status-icon" role="img" aria-label={label} title={label}>
      <Icon className={className} />
    </span>
  );
}

export function StatusBadge({ status }: { status: Status }) {
  return (
    <span className="badge" role="status" aria-label="Status">
      <StatusIcon status={status} isLabelled />
      <span className="status-label">{LOOKS[status].label}</span>
    </span>
  );
}
