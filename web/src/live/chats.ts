import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, unwrap } from "../api/client";
import { queryClient } from "../api/queryClient";
import type { Chat, Status, Task } from "../api/schema.gen";
import { useLive } from "./store";

export type AnyChat = Chat | Task;
export type Chats = ReadonlyMap<string, AnyChat>;

export const isTask = (chat: AnyChat | undefined): chat is Task => chat !== undefined && "title" in chat;

const TASKS_PER_PAGE = 1000;
const NO_CHATS: Chats = new Map();

/** At the same position the later arrival wins, because why a chat waits can change without moving it. */
export function mergeChats(known: Chats, incoming: AnyChat[]): Chats {
  const merged = new Map(known);
  for (const chat of incoming) {
    if (chat.position >= (merged.get(chat.id)?.position ?? 0)) merged.set(chat.id, chat);
  }
  return merged;
}

const CHATS_KEY = ["chats"];
const knownChats = () => queryClient.getQueryData<Chats>(CHATS_KEY) ?? NO_CHATS;

export function rememberChats(chats: AnyChat[]) {
  // An entry made here would pass for a finished fetch. The first fetch is yet to start, and will have these.
  if (chats.length === 0 || !queryClient.getQueryState(CHATS_KEY)) return;
  queryClient.setQueryData(CHATS_KEY, mergeChats(knownChats(), chats));
}

/** Each page shows as it arrives, newest tasks first. */
async function fetchTasks(signal: AbortSignal, status?: Status) {
  let before: number | undefined;
  do {
    const query = { status, before, limit: TASKS_PER_PAGE };
    const page = await unwrap(api.GET("/api/tasks", { params: { query }, signal }));
    rememberChats(page);
    before = page[TASKS_PER_PAGE - 1]?.created;
  } while (before !== undefined);
}

/** The managers, and the tasks in these statuses or else all of them. */
async function fetchChats(signal: AbortSignal, statuses?: Status[]) {
  rememberChats(await unwrap(api.GET("/api/chats", { signal })));
  for (const status of statuses ?? [undefined]) await fetchTasks(signal, status);
}

const chatsQuery = queryOptions({
  queryKey: CHATS_KEY,
  queryFn: ({ signal }) => fetchChats(signal).then(knownChats),
  structuralSharing: false,
});

export const useChats = () => useQuery(chatsQuery).data ?? NO_CHATS;

/** Renders again only when this chat changes. */
export const useChat = (id: string) => useQuery({ ...chatsQuery, select: (chats) => chats.get(id) }).data;

export function useChatsProgress() {
  const { isFetching, error } = useQuery(chatsQuery);
  return { isLoading: isFetching, error };
}

/** Why chats wait follows from the yard and has no event of its own, so busy ones are read again. */
export function useFreshWaitingReasons() {
  const yardRevision = useLive((live) => live.yardRevision);
  const { isLoading } = useChatsProgress();
  useQuery({
    queryKey: ["waiting-reasons", yardRevision],
    queryFn: ({ signal }) => fetchChats(signal, ["queued", "starting", "working"]).then(() => null),
    // Otherwise a slow page of the full list could bring an old reason back.
    enabled: !isLoading,
    gcTime: 0,
  });
}
