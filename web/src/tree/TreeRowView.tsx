import { ChevronRight, Compass, Plus } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";
import { useChat } from "../live/chats";
import { closeOverlay, openOverlay } from "../shell/overlays";
import { COORDINATOR, pathOf } from "../shell/paths";
import { StatusIcon } from "../tasks/StatusIcon";
import { IconButton } from "../ui/IconButton";
import type { TreeRow } from "./treeRows";

export function TreeRowView({ row, setOpen }: { row: TreeRow; setOpen: (isOpen: boolean) => void }) {
  switch (row.type) {
    case "waiting-heading":
      return (
        <h2>
          Waiting on you <span className="count">{row.count}</span>
        </h2>
      );
    case "projects-heading":
      return (
        <>
          <h2>Projects</h2>
          <IconButton icon={Plus} label="New project" onClick={() => openOverlay({ type: "new-project" })} />
        </>
      );
    case "no-projects":
      return <p className="hint">None yet. Ask the Coordinator.</p>;
    case "coordinator":
      return <ManagerLink id={COORDINATOR} name="Coordinator" icon={<Compass />} />;
    case "project": {
      const { id, name } = row.project;
      return (
        <>
          <button
            type="button"
            className="icon-button"
            aria-label={`Tasks of ${name}`}
            aria-expanded={row.isOpen}
            onClick={() => setOpen(!row.isOpen)}
          >
            <ChevronRight className="chevron" />
          </button>
          <ManagerLink id={id} name={name} />
          <IconButton
            icon={Plus}
            label={`New task in ${name}`}
            className="on-hover"
            onClick={() => openOverlay({ type: "new-task", project: id })}
          />
        </>
      );
    }
    case "waiting":
    case "task":
      return (
        <ChatLink id={row.task.id} title={row.task.title}>
          <StatusIcon status={row.task.status} />
          <span className="truncate">{row.task.title}</span>
        </ChatLink>
      );
    case "fold":
      return (
        <button
          type="button"
          className="tree-item tree-fold"
          data-nested={row.isNested}
          aria-expanded={row.isOpen}
          onClick={() => setOpen(!row.isOpen)}
        >
          <ChevronRight className="chevron" /> {row.label}
        </button>
      );
  }
}

function ChatLink({ id, title, children }: { id: string; title: string; children: ReactNode }) {
  const [location] = useLocation();
  const href = pathOf(id);
  return (
    <Link
      href={href}
      className="tree-item"
      title={title}
      aria-current={location === href ? "page" : undefined}
      onClick={closeOverlay}
    >
      {children}
    </Link>
  );
}

function ManagerLink({ id, name, icon }: { id: string; name: string; icon?: ReactNode }) {
  const status = useChat(id)?.status ?? "idle";
  return (
    <ChatLink id={id} title={name}>
      {icon}
      <b className="truncate">{name}</b>
      {status !== "idle" && <StatusIcon status={status} />}
    </ChatLink>
  );
}
