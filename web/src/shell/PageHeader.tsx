import { Menu } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import type { Status } from "../api/schema.gen";
import { StatusBadge } from "../tasks/StatusIcon";
import { IconButton } from "../ui/IconButton";
import { openOverlay } from "./overlays";

type Props = { title: string; status?: Status; actions?: ReactNode; children?: ReactNode };

export function PageHeader({ title, status, actions, children }: Props) {
  useEffect(() => {
    document.title = `${title} · Yardarm`;
    return () => {
      document.title = "Yardarm";
    };
  }, [title]);
  return (
    <header className="page-header">
      <div className="page-title">
        <IconButton icon={Menu} label="Menu" className="menu-button" onClick={() => openOverlay({ type: "drawer" })} />
        <h1 className="truncate" title={title}>
          {title}
        </h1>
        {status && <StatusBadge status={status} />}
        <div className="page-actions">{actions}</div>
      </div>
      {children}
    </header>
  );
}
