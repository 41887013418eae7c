import createClient from "openapi-fetch";
import { ApiError, unreachable } from "./errors";
import { queryClient } from "./queryClient";
import type { ErrorBody, paths, Session } from "./schema.gen";

export const api = createClient<paths>();

export const SESSION_KEY = ["session"];

export function noteSignedOut() {
  queryClient.setQueryData<Session>(SESSION_KEY, (session) => session && { ...session, signed_in: false });
}

/** The data of a request, or an `ApiError`. */
export async function unwrap<Data>(request: Promise<{ data?: Data; error?: ErrorBody; response: Response }>) {
  const { data, error, response } = await request.catch(() => Promise.reject(unreachable()));
  if (data !== undefined) return data;
  if (response.status === 401) noteSignedOut();
  // A proxy's error page has no rejection in it.
  throw error?.error ? new ApiError(error.error) : unreachable();
}

/** `crypto.randomUUID` is missing on plain http. */
export const newIdempotencyKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");
