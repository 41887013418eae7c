import type { Line } from "../api/schema.gen";

/** The unbroken stretch of a transcript that is in memory, and any queued messages from outside it. */
export type Excerpt = {
  lines: Line[];
  /** Lines with a `seq` below this are not held. Null if the excerpt starts where the chat does. */
  olderBefore: number | null;
  /** Lines with a `seq` above this are not held. Null if the excerpt reaches the live end. */
  newerAfter: number | null;
};

export type Direction = "older" | "newer";

export const PAGE_LINES = 200;
export const MAX_LINES = 2000;
const MAX_CHARS = 2_000_000;
/** A longer text shows clipped, and must not push everything around it out. */
const MAX_CHARS_PER_LINE = 65_536;

export const EMPTY: Excerpt = { lines: [], olderBefore: null, newerAfter: null };

export const isQueued = (line: Line) => line.delivery === "queued";

/** A line only ever moves forward, so of two versions the one with the higher `seq` is the newer. */
export function mergeLines(excerpt: Excerpt, incoming: Line[]): Excerpt {
  const byId = new Map(excerpt.lines.map((line) => [line.id, line]));
  for (const line of incoming) {
    if (line.seq > (byId.get(line.id)?.seq ?? -1)) byId.set(line.id, line);
  }
  const [from, to] = [excerpt.olderBefore ?? 0, excerpt.newerAfter ?? Number.POSITIVE_INFINITY];
  const lines = [...byId.values()].filter((line) => isQueued(line) || (line.seq >= from && line.seq <= to));
  return { ...excerpt, lines: lines.sort((a, b) => a.seq - b.seq) };
}

/** The last of these lines that fits in a share of the budget, unless they all do. */
function lastToFit(lines: Line[], share: number) {
  let chars = 0;
  const overflow = lines.findIndex((line, index) => {
    chars += Math.min(line.text.length, MAX_CHARS_PER_LINE);
    return index >= MAX_LINES * share || chars > MAX_CHARS * share;
  });
  return lines[overflow - 1];
}

/** Keeps memory bounded by letting go of one end. */
export function trim(excerpt: Excerpt, drop: Direction): Excerpt {
  const placed = excerpt.lines.filter((line) => !isQueued(line));
  const edge = lastToFit(drop === "older" ? placed.reverse() : placed, 1);
  return edge ? mergeLines(withEdge(excerpt, drop, edge.seq), []) : excerpt;
}

/** `live` is what the stream brought while the page was on its way. */
export function addPage(excerpt: Excerpt, direction: Direction, page: Line[], live: Line[]): Excerpt {
  const outward = direction === "older" ? page.toReversed() : page;
  // A heavy page is taken in part, so that it cannot push out the lines being read.
  const edge = lastToFit(outward, 0.4) ?? outward[PAGE_LINES - 1];
  const grown = mergeLines(withEdge(excerpt, direction, edge?.seq ?? null), [...page, ...live]);
  return trim(grown, direction === "older" ? "newer" : "older");
}

export const edgeOf = (excerpt: Excerpt, side: Direction) =>
  side === "older" ? excerpt.olderBefore : excerpt.newerAfter;

const withEdge = (excerpt: Excerpt, side: Direction, seq: number | null): Excerpt =>
  side === "older" ? { ...excerpt, olderBefore: seq } : { ...excerpt, newerAfter: seq };
