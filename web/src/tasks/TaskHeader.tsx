import { useMutation } from "@tanstack/react-query";
import {
  Bot,
  Check,
  Coins,
  Flag,
  Folder,
  GitBranch,
  Info,
  type LucideIcon,
  RotateCcw,
  ShieldOff,
  Ship,
  Upload,
} from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { api, unwrap } from "../api/client";
import { ApiError } from "../api/errors";
import type { Priority, Project, Task } from "../api/schema.gen";
import { rememberChats } from "../live/chats";
import { PageHeader } from "../shell/PageHeader";
import { pathOf } from "../shell/paths";
import { ActionButton } from "../ui/ActionButton";
import { ErrorNote, Note } from "../ui/Note";
import { isBusy } from "./status";

const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

export function TaskHeader({ task, project }: { task: Task; project: Project }) {
  const [showsFactsOnPhone, setShowsFactsOnPhone] = useState(false);
  const params = { path: { task: task.id } };
  const setPriority = useMutation({
    mutationFn: (priority: Priority) => unwrap(api.PUT("/api/tasks/{task}/priority", { params, body: { priority } })),
    onSuccess: (changed) => rememberChats([changed]),
  });
  const actions = (
    <>
      {task.status === "done" ? (
        <ActionButton action={() => unwrap(api.POST("/api/tasks/{task}/reopen", { params }))}>
          <RotateCcw /> Reopen
        </ActionButton>
      ) : (
        !isBusy(task.status) && (
          <ActionButton action={() => unwrap(api.POST("/api/tasks/{task}/done", { params }))}>
            <Check /> Mark done
          </ActionButton>
        )
      )}
      <button
        type="button"
        className="icon-button facts-button"
        aria-label="Details"
        aria-expanded={showsFactsOnPhone}
        onClick={() => setShowsFactsOnPhone(!showsFactsOnPhone)}
      >
        <Info />
      </button>
    </>
  );
  return (
    <PageHeader title={task.title} status={task.status} actions={actions}>
      <ul className="facts" data-shown={showsFactsOnPhone}>
        <Fact icon={Ship} name="Project">
          <Link href={pathOf(project.id)}>{project.name}</Link>
        </Fact>
        <Fact icon={Bot} name="Agent and model">
          {[task.agent, task.model, task.effort].filter(Boolean).join(" · ")}
        </Fact>
        {task.branch && (
          <Fact icon={GitBranch} name="Branch">
            <span className="copyable">{task.branch}</span>
          </Fact>
        )}
        <Fact icon={Coins} name="Cost">
          {dollars.format(task.cost_usd)}
        </Fact>
        <Fact icon={Flag} name="Priority">
          <select
            aria-label="Priority"
            value={setPriority.isPending ? setPriority.variables : task.priority}
            onChange={(event) => setPriority.mutate(event.target.value as Priority)}
          >
            <option value="normal">Normal priority</option>
            <option value="high">High priority</option>
          </select>
        </Fact>
        <Fact icon={Folder} name="Folder">
          <span className="copyable">{task.workdir}</span>
        </Fact>
        <Fact icon={ShieldOff} name="Where it runs">
          Runs on this computer, with no sandbox
        </Fact>
      </ul>
      <ErrorNote error={setPriority.error} />
      {task.push_problem && (
        <Note
          tone="bad"
          title="Its latest commits have not reached the project's repo."
          action={!isBusy(task.status) && <PushAgainButton id={task.id} />}
        >
          {task.push_problem}
        </Note>
      )}
    </PageHeader>
  );
}

function PushAgainButton({ id }: { id: string }) {
  const push = async () => {
    const task = await unwrap(api.POST("/api/tasks/{task}/push", { params: { path: { task: id } } }));
    rememberChats([task]);
    // The same refusal again changes nothing on the page, which would look like a dead button.
    if (task.push_problem)
      throw new ApiError({ cause: "wrong_state", reason: "The push failed again.", fix: task.push_problem });
  };
  return (
    <ActionButton action={push}>
      <Upload /> Push again
    </ActionButton>
  );
}

function Fact({ icon: Icon, name, children }: { icon: LucideIcon; name: string; children: ReactNode }) {
  return (
    <li title={name}>
      <Icon />
      {children}
    </li>
  );
}
