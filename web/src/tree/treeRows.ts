import type { Project, Task } from "../api/schema.gen";
import { type Chats, isTask } from "../live/chats";
import { needsOwner } from "../tasks/status";

/** `key` also names a row's fold. */
export type TreeRow = { key: string } & (
  | { type: "waiting-heading"; count: number }
  | { type: "waiting"; task: Task }
  | { type: "coordinator" }
  | { type: "projects-heading" }
  | { type: "no-projects" }
  | { type: "project"; project: Project; isOpen: boolean }
  | { type: "task"; task: Task }
  | { type: "fold"; label: string; isOpen: boolean; isNested: boolean }
);

/** Whether each fold is open, where the owner has chosen. */
export type Folds = Record<string, boolean>;

/** More would push the rest of the tree out of sight. */
const WAITING_SHOWN = 5;

function waitingRows(tasks: Task[], folds: Folds): TreeRow[] {
  if (tasks.length === 0) return [];
  // Questions hold work up, so they go first, and the oldest first.
  const rank = (task: Task) => Number(task.status !== "needs_input");
  const rows = tasks
    .sort((a, b) => rank(a) - rank(b) || a.position - b.position)
    .map((task): TreeRow => ({ type: "waiting", key: `waiting-${task.id}`, task }));
  const rest = rows.splice(WAITING_SHOWN);
  return [
    { type: "waiting-heading", key: "waiting", count: tasks.length },
    ...rows,
    ...folded({ key: "waiting-rest", label: `${rest.length} more`, isNested: false }, rest, folds),
  ];
}

function folded(fold: { key: string; label: string; isNested: boolean }, rows: TreeRow[], folds: Folds): TreeRow[] {
  const isOpen = folds[fold.key] ?? false;
  return rows.length === 0 ? [] : [{ type: "fold", ...fold, isOpen }, ...(isOpen ? rows : [])];
}

function projectRows(project: Project, tasks: Task[], folds: Folds): TreeRow[] {
  const isOpen = folds[project.id] ?? true;
  const heading: TreeRow = { type: "project", key: project.id, project, isOpen };
  if (!isOpen) return [heading];
  const toRow = (task: Task): TreeRow => ({ type: "task", key: task.id, task });
  tasks.sort((a, b) => b.created - a.created);
  const done = tasks.filter((task) => task.status === "done").map(toRow);
  return [
    heading,
    ...tasks.filter((task) => task.status !== "done").map(toRow),
    ...folded({ key: `done-${project.id}`, label: `${done.length} done`, isNested: true }, done, folds),
  ];
}

/** The tree as a flat list, so that only the rows in sight are rendered. */
export function treeRows(projects: Project[], chats: Chats, folds: Folds): TreeRow[] {
  // A deleted project's tasks find no place here, and so are left out.
  const tasksOf = new Map(projects.map((project) => [project.id, [] as Task[]]));
  for (const chat of chats.values()) {
    if (isTask(chat)) tasksOf.get(chat.project_id)?.push(chat);
  }
  const waiting = [...tasksOf.values()].flat().filter((task) => needsOwner(task.status));
  return [
    ...waitingRows(waiting, folds),
    { type: "coordinator", key: "coordinator" },
    { type: "projects-heading", key: "projects" },
    ...(projects.length === 0 ? [{ type: "no-projects", key: "no-projects" } as const] : []),
    ...projects.flatMap((project) => projectRows(project, tasksOf.get(project.id) ?? [], folds)),
  ];
}
