import { expect, test } from "vitest";
import { addPage, EMPTY, type Excerpt, MAX_LINES, mergeLines, PAGE_LINES, trim } from "./excerpt";
import { line, lines } from "./testLines";

const seqs = (excerpt: Excerpt) => excerpt.lines.map(({ seq }) => seq);
const queued = line(1, { kind: "message", delivery: "queued" });
const read = { ...queued, seq: 9, delivery: "read" } as const;

test("a moved message replaces itself, whichever version comes first", () => {
  expect(mergeLines(EMPTY, [queued, line(5), read]).lines).toEqual([line(5), read]);
  expect(mergeLines(EMPTY, [read, line(5), queued, line(5)]).lines).toEqual([line(5), read]);
});

test("a line from outside the excerpt makes no gap in it", () => {
  const middle = { lines: lines(5, 6), olderBefore: 5, newerAfter: 6 };
  expect(seqs(mergeLines(middle, [line(2), line(8)]))).toEqual([5, 6]);
  expect(seqs(mergeLines(middle, [queued]))).toEqual([1, 5, 6]);
  expect(seqs(mergeLines(middle, [queued, read]))).toEqual([5, 6]);
});

test("100,000 streamed lines leave a bounded tail, and the queued message", () => {
  let excerpt = mergeLines(EMPTY, [queued]);
  for (let from = 2; from < 100_000; from += 500) excerpt = trim(mergeLines(excerpt, lines(from, from + 499)), "older");
  expect(excerpt.lines).toHaveLength(MAX_LINES + 1);
  expect(excerpt.lines[0]).toEqual(queued);
  expect(excerpt).toMatchObject({ olderBefore: 100_002 - MAX_LINES, newerAfter: null });
});

test("for a reader who is further up, the newer end gives way", () => {
  expect(trim(mergeLines(EMPTY, lines(1, MAX_LINES + 50)), "newer")).toMatchObject({
    olderBefore: null,
    newerAfter: MAX_LINES,
  });
});

test("only a full page means that there may be more", () => {
  expect(addPage(EMPTY, "older", lines(11, 10 + PAGE_LINES), []).olderBefore).toBe(11);
  expect(addPage(EMPTY, "older", lines(11, 20), []).olderBefore).toBeNull();
});

test("the last page joins the lines that streamed in while it was fetched", () => {
  const behind = { lines: lines(1, 2), olderBefore: null, newerAfter: 2 };
  expect(addPage(behind, "newer", lines(3, 4), lines(4, 5))).toEqual({ ...EMPTY, lines: lines(1, 5) });
});

test("a heavy page does not push out the lines being read", () => {
  const tail = { lines: lines(101, 110), olderBefore: 101, newerAfter: null };
  const paged = addPage(tail, "older", lines(1, 100, { text: "x".repeat(60_000) }), []);
  expect(paged).toMatchObject({ olderBefore: paged.lines[0]?.seq, newerAfter: null });
  expect(paged.olderBefore).toBeGreaterThan(1);
});
