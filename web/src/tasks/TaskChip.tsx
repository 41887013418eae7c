import { Link } from "wouter";
import { isTask, useChat } from "../live/chats";
import { pathOf } from "../shell/paths";
import { StatusIcon } from "./StatusIcon";

export function TaskChip({ id }: { id: string }) {
  const task = useChat(id);
  if (!isTask(task)) return <code>{id}</code>;
  return (
    <Link href={pathOf(id)} className="task-chip" title={`${task.title} (${id})`}>
      <StatusIcon status={task.status} />
      <span className="truncate">{task.title}</span>
    </Link>
  );
}
