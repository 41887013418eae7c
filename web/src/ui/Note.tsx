import { TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { ApiError } from "../api/errors";
import { withCode } from "./withCode";

type Props = {
  title: string;
  tone?: "plain" | "good" | "warn" | "bad";
  icon?: ReactNode;
  role?: "alert" | "status";
  action?: ReactNode;
  children?: ReactNode;
};

export function Note({ title, tone = "plain", icon = <TriangleAlert />, role, action, children }: Props) {
  return (
    <div className="note" data-tone={tone} role={role}>
      {icon}
      <div className="note-text">
        <b>{withCode(title)}</b>
        {children && <div>{typeof children === "string" ? withCode(children) : children}</div>}
      </div>
      {action}
    </div>
  );
}

export function ErrorNote({ error, onRetry }: { error: Error | null; onRetry?: () => void }) {
  if (!error) return null;
  const retry = onRetry && (
    <button type="button" className="button" onClick={() => onRetry()}>
      Try again
    </button>
  );
  return (
    <Note tone="bad" role="alert" title={error.message} action={retry}>
      {error instanceof ApiError && error.rejection.fix}
    </Note>
  );
}
