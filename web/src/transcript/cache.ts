import { queryOptions } from "@tanstack/react-query";
import { api, unwrap } from "../api/client";
import { queryClient } from "../api/queryClient";
import type { Line } from "../api/schema.gen";
import {
  addPage,
  type Direction,
  EMPTY,
  type Excerpt,
  edgeOf,
  isQueued,
  mergeLines,
  PAGE_LINES,
  trim,
} from "./excerpt";

const keyOf = (chat: string) => ["transcript", chat];
const cached = (chat: string) => queryClient.getQueryData<Excerpt>(keyOf(chat));

/** Chats whose reader has scrolled up. New lines must not push out the ones being read. */
export const readingBack = new Set<string>();

const fetchesUnderWay = new Set<{ chat: string; live: Line[] }>();

/** Also returns what the stream brought meanwhile, which the page may be too old to have. */
async function fetchPage(chat: string, cursor: { before?: number; after?: number }, signal?: AbortSignal) {
  const underWay = { chat, live: [] as Line[] };
  fetchesUnderWay.add(underWay);
  try {
    const params = { path: { chat }, query: { ...cursor, limit: PAGE_LINES } };
    return { page: await unwrap(api.GET("/api/chats/{chat}/lines", { params, signal })), live: underWay.live };
  } finally {
    fetchesUnderWay.delete(underWay);
  }
}

/** Fetching it again goes back to the tail. */
export const transcriptQuery = (chat: string) =>
  queryOptions({
    queryKey: keyOf(chat),
    queryFn: async ({ signal }) => {
      const { page, live } = await fetchPage(chat, {}, signal);
      const queued = cached(chat)?.lines.filter(isQueued) ?? [];
      return trim(mergeLines(addPage({ ...EMPTY, lines: queued }, "older", page, []), live), "older");
    },
    structuralSharing: false,
    gcTime: 60_000,
  });

export async function loadMore(chat: string, direction: Direction) {
  const edge = edgeOf(cached(chat) ?? EMPTY, direction);
  if (edge === null) return;
  const { page, live } = await fetchPage(chat, direction === "older" ? { before: edge } : { after: edge });
  const excerpt = cached(chat);
  // If the edge has moved meanwhile, the page no longer joins on.
  if (excerpt && edgeOf(excerpt, direction) === edge) {
    queryClient.setQueryData(keyOf(chat), addPage(excerpt, direction, page, live));
  }
}

export function receiveLines(lines: Line[]) {
  for (const chat of new Set(lines.map((line) => line.chat))) {
    const own = lines.filter((line) => line.chat === chat);
    for (const underWay of fetchesUnderWay) {
      if (underWay.chat === chat) underWay.live = underWay.live.concat(own);
    }
    const excerpt = cached(chat);
    if (!excerpt) continue;
    queryClient.setQueryData(keyOf(chat), trim(mergeLines(excerpt, own), readingBack.has(chat) ? "newer" : "older"));
  }
}
