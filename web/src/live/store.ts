import { create } from "zustand";
import type { Project, YardState } from "../api/schema.gen";
import type { Connection } from "./follower";
import type { Writing } from "./writing";

type Live = {
  connection: Connection;
  yard?: YardState;
  /** Rises with each `yard` event, so that what follows from the yard can be read again. */
  yardRevision: number;
  writing: Writing;
};

/** What comes from the stream alone, and so has no query. */
export const useLive = create<Live>(() => ({ connection: "connecting", yardRevision: 0, writing: {} }));

/** For components inside the shell, which waits for the yard. */
export const useYard = () => useLive((live) => live.yard as YardState);

export const useProject = (id: string | undefined) =>
  useLive((live) => live.yard?.projects.find((project) => project.id === id));

/** Lets a new project be opened before the stream has told of it. */
export function rememberProject(project: Project) {
  const { yard } = useLive.getState();
  if (!yard || yard.projects.some(({ id }) => id === project.id)) return;
  useLive.setState({ yard: { ...yard, projects: [...yard.projects, project] } });
}
