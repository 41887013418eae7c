import { Link } from "wouter";
import { isTask, useChat } from "../live/chats";
import { pathOf } from "../shell/paths";
import { StatusIcon } from "./StatusIcon";

/** `calledAs` is the writer's name for the task, which is kept if it says more than the title. */
export function TaskChip({ id, calledAs }: { id: string; calledAs?: string }) {
  const task = useChat(id);
  if (calledAs && !(isTask(task) && task.title === calledAs))
    return (
      <>
        <strong>{calledAs}</strong> (<TaskChip id={id} />)
      </>
    );
  if (!isTask(task)) return <code>{id}</code>;
  return (
    <Link href={pathOf(id)} className="task-chip" title={`${task.title} (${id})`}>
      <StatusIcon status={task.status} />
      <span className="truncate">{task.title}</span>
    </Link>
  );
}
