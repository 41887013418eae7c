import type { Status } from "../api/schema.gen";

export const isRunning = (status: Status) => status === "starting" || status === "working";
export const isBusy = (status: Status) => status === "queued" || isRunning(status);
export const needsOwner = (status: Status) => status === "needs_input" || status === "failed" || status === "pr_ready";
