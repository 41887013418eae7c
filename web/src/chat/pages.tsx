import { Plus, Settings2 } from "lucide-react";
import { Link } from "wouter";
import { isTask, useChat, useChatsProgress } from "../live/chats";
import { useProject, useYard } from "../live/store";
import { openOverlay } from "../shell/overlays";
import { PageHeader } from "../shell/PageHeader";
import { COORDINATOR } from "../shell/paths";
import { TaskHeader } from "../tasks/TaskHeader";
import { EmptyState } from "../ui/EmptyState";
import { IconButton } from "../ui/IconButton";
import { ChatView } from "./ChatView";
import { QuickReplies } from "./QuickReplies";

export function CoordinatorPage() {
  const { demo } = useYard();
  const empty = (
    <EmptyState title="What should the yard work on?">
      <p>
        Tell the Coordinator what you want, and in which repo. It briefs the project's Captain, who starts the tasks and
        reports back here.
      </p>
      {demo && <QuickReplies chat={COORDINATOR} replies={["Add a greeting to the sample project"]} />}
    </EmptyState>
  );
  return (
    <>
      <PageHeader title="Coordinator" status={useChat(COORDINATOR)?.status} />
      <ChatView id={COORDINATOR} placeholder="Message the Coordinator" empty={empty} />
    </>
  );
}

export function CaptainPage({ id }: { id: string }) {
  const project = useProject(id);
  const status = useChat(id)?.status;
  if (!project) return <MissingPage subject="project" />;
  const actions = (
    <>
      <button type="button" className="button" onClick={() => openOverlay({ type: "new-task", project: id })}>
        <Plus /> New task
      </button>
      <IconButton
        icon={Settings2}
        label="Project settings"
        onClick={() => openOverlay({ type: "project-settings", project: id })}
      />
    </>
  );
  const empty = (
    <EmptyState title={`Brief the Captain of ${project.name}`}>
      <p>
        Describe the work, and the Captain splits it into tasks and follows them up. Or start one yourself with New
        task.
      </p>
    </EmptyState>
  );
  return (
    <>
      <PageHeader title={project.name} status={status} actions={actions} />
      <ChatView id={id} placeholder={`Message the Captain of ${project.name}`} empty={empty} />
    </>
  );
}

export function TaskPage({ id }: { id: string }) {
  const chat = useChat(id);
  const task = isTask(chat) ? chat : undefined;
  const project = useProject(task?.project_id);
  const { isLoading } = useChatsProgress();
  if (!task || !project) return isLoading ? <PageHeader title="Loading…" /> : <MissingPage subject="task" />;
  return (
    <>
      <TaskHeader task={task} project={project} />
      <ChatView id={id} placeholder={task.agent === "shell" ? "Run a shell script" : "Message this task"} />
    </>
  );
}

export function MissingPage({ subject }: { subject: string }) {
  return (
    <>
      <PageHeader title="Not found" />
      <EmptyState title={`There is no such ${subject}`}>
        <p>
          It may have been deleted. <Link href="/">Go to the Coordinator</Link>.
        </p>
      </EmptyState>
    </>
  );
}
