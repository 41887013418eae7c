import "./transcript.css";
import { useMutation, useQuery } from "@tanstack/react-query";
import { useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown } from "lucide-react";
import { type ReactNode, type Ref, useCallback, useEffect, useImperativeHandle, useMemo, useRef } from "react";
import { isTransient } from "../api/errors";
import type { Chat } from "../api/schema.gen";
import { isRunning } from "../tasks/status";
import { ErrorNote } from "../ui/Note";
import { loadMore, readingBack, transcriptQuery } from "./cache";
import { type Direction, EMPTY, isQueued } from "./excerpt";
import { RowView } from "./RowView";
import { type Row, toRows } from "./rows";
import { distanceFromEnd, useFollowing } from "./useFollowing";

export type TranscriptHandle = { showLatest: () => void };

const LOAD_WITHIN_PX = 800;

function estimateHeight(row: Row | undefined) {
  if (row?.type === "output") return 19 * Math.ceil(row.text.length / 60);
  return row?.type === "tool" ? 28 : 64;
}

type Props = { id: string; chat?: Chat; empty: ReactNode; ref: Ref<TranscriptHandle> };

export function Transcript({ id, chat, empty, ref }: Props) {
  const { data: excerpt = EMPTY, isSuccess, isFetching, error, refetch } = useQuery(transcriptQuery(id));
  const paging = useMutation({
    mutationFn: (direction: Direction) => loadMore(id, direction),
    retry: (_failures, failure) => isTransient(failure),
    retryDelay: 1000,
  });
  const reachesLiveEnd = excerpt.newerAfter === null;
  const isActive = reachesLiveEnd && isSuccess && chat !== undefined && isRunning(chat.status) && !chat.waiting;
  const rows = useMemo(() => toRows(excerpt.lines, isActive), [excerpt.lines, isActive]);

  const scroller = useRef<HTMLDivElement>(null);
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((index: number) => rows[index]?.key ?? index, [rows]),
    estimateSize: (index) => estimateHeight(rows[index]),
    // Measuring a row can mount others, which a ResizeObserver's own callback may not do.
    useAnimationFrameWithResizeObserver: true,
    // The list keeps the reader's place as rows come and go. Keeping to the end is left to `useFollowing`.
    anchorTo: "end",
    scrollEndThreshold: -1,
    overscan: 6,
    paddingStart: 16,
    paddingEnd: 16,
  });
  const { isFollowing, follow, handlers } = useFollowing(scroller, list.getTotalSize(), reachesLiveEnd);
  useImperativeHandle(ref, () => ({ showLatest: follow }));

  useEffect(() => {
    if (!isFollowing) readingBack.add(id);
    return () => void readingBack.delete(id);
  }, [id, isFollowing]);

  // The list renders as it scrolls, so each render is the time to see whether an edge is near.
  useEffect(() => {
    const element = scroller.current;
    if (!element || isFetching || error || paging.isPending || paging.isError) return;
    if (isFollowing && !reachesLiveEnd) void refetch();
    else if (excerpt.olderBefore !== null && element.scrollTop < LOAD_WITHIN_PX) paging.mutate("older");
    else if (!reachesLiveEnd && distanceFromEnd(element) < LOAD_WITHIN_PX) paging.mutate("newer");
  });

  const unseenQueued = (chat?.queued_messages ?? 0) - excerpt.lines.filter(isQueued).length;

  return (
    <div className="transcript">
      <div
        ref={scroller}
        className="transcript-scroller"
        role="log"
        aria-label="Transcript"
        // Rows come and go as it scrolls, and a screen reader would read out each one.
        aria-live="off"
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
        tabIndex={0}
        {...handlers}
      >
        {isSuccess && rows.length === 0 && empty}
        <div className="transcript-rows column" style={{ height: rows.length && list.getTotalSize() }}>
          {list.getVirtualItems().map(({ key, index, start }) => {
            const row = rows[index];
            return (
              <div
                key={key}
                ref={list.measureElement}
                data-index={index}
                className="transcript-row"
                style={{ top: start }}
              >
                {row && <RowView row={row} chat={id} />}
              </div>
            );
          })}
        </div>
      </div>
      {!isFollowing && (
        <button type="button" className="button transcript-jump" onClick={follow}>
          <ArrowDown /> Jump to latest
        </button>
      )}
      <div className="column">
        {excerpt.olderBefore !== null && unseenQueued > 0 && (
          <p className="hint">{unseenQueued} queued earlier in this chat</p>
        )}
        <ErrorNote error={error ?? paging.error} onRetry={error ? refetch : paging.reset} />
      </div>
    </div>
  );
}
