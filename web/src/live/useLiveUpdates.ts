import { useEffect } from "react";
import { noteSignedOut, SESSION_KEY } from "../api/client";
import { queryClient } from "../api/queryClient";
import type { Line } from "../api/schema.gen";
import { receiveLines } from "../transcript/cache";
import { type AnyChat, rememberChats } from "./chats";
import type { Update } from "./follower";
import { useLive } from "./store";
import { subscribe } from "./subscribe";
import { advanceWriting } from "./writing";

const yardQueries = { predicate: (query: { queryKey: readonly unknown[] }) => query.queryKey[0] !== SESSION_KEY[0] };

function apply({ connection, events }: Update) {
  if (connection === "signed_out") return noteSignedOut();
  let { yard, yardRevision, writing } = useLive.getState();
  let chats: AnyChat[] = [];
  let lines: Line[] = [];
  for (const event of events) {
    writing = advanceWriting(writing, event);
    if (event.type === "line") lines.push(event.line);
    else if (event.type === "task") chats.push(event.task);
    else if (event.type === "manager") chats.push(event.chat);
    else if (event.type === "yard") [yard, yardRevision] = [event.yard, yardRevision + 1];
    else if (event.type === "reset") {
      [chats, lines] = [[], []];
      void queryClient.resetQueries(yardQueries);
    }
  }
  rememberChats(chats);
  receiveLines(lines);
  // Deltas are not sent again, so text from before a break would have a hole in it.
  useLive.setState({ connection, yard, yardRevision, writing: connection === "live" ? writing : {} });
}

/** Keeps the caches current while mounted, and leaves nothing of the yard behind on signing out. */
export function useLiveUpdates() {
  useEffect(() => {
    const unsubscribe = subscribe(apply);
    return () => {
      unsubscribe();
      queryClient.removeQueries(yardQueries);
      useLive.setState(useLive.getInitialState(), true);
    };
  }, []);
}
