import type { Rejection } from "./schema.gen";

/** A refusal from the server, or a failure to reach it, in words for the owner. */
export class ApiError extends Error {
  constructor(readonly rejection: Rejection) {
    super(rejection.reason);
  }
}

export const unreachable = () =>
  new ApiError({
    cause: "unavailable",
    reason: "The yard did not answer.",
    fix: "Check that it is running, and try again.",
  });

export const isTransient = (error: Error) =>
  error instanceof ApiError && ["unavailable", "busy", "timeout"].includes(error.rejection.cause);
