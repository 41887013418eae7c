import { create } from "zustand";

/** At most one of these covers the page. */
export type Overlay =
  | { type: "drawer" | "new-project" | "yard-settings" | "tokens" }
  | { type: "new-task" | "project-settings"; project: string };

export const useOverlay = create<Overlay | null>(() => null);

export const openOverlay = (overlay: Overlay) => useOverlay.setState(overlay, true);
export const closeOverlay = () => useOverlay.setState(null, true);
