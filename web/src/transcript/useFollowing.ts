import {
  type DOMAttributes,
  type RefObject,
  useEffect,
  useEffectEvent,
  useLayoutEffect,
  useRef,
  useState,
} from "react";

const NEAR_END_PX = 24;

export const distanceFromEnd = (element: Element) => element.scrollHeight - element.clientHeight - element.scrollTop;

/** Keeps a list at its end for as long as the reader leaves it there. */
export function useFollowing(scroller: RefObject<HTMLElement | null>, contentHeight: number, reachesLiveEnd: boolean) {
  const [isFollowing, setFollowing] = useState(true);
  // Handlers and renders must agree at once, or a render would undo a scroll that has just begun.
  const follows = useRef(true);
  const last = useRef({ top: 0, contentHeight });

  const set = (value: boolean) => {
    follows.current = value;
    setFollowing(value);
  };

  const settle = useEffectEvent(() => {
    const element = scroller.current;
    if (!element) return;
    if (follows.current) {
      element.scrollTop = element.scrollHeight;
      last.current.top = element.scrollTop;
    } else if (contentHeight !== last.current.contentHeight && reachesLiveEnd && distanceFromEnd(element) < 1) {
      // Folding something away has brought the end into sight, with no scroll to tell of it.
      set(true);
    }
    last.current.contentHeight = contentHeight;
  });

  useLayoutEffect(() => settle());

  useEffect(() => {
    const observer = new ResizeObserver(() => settle());
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, [scroller]);

  const handlers: DOMAttributes<HTMLElement> = {
    // Content that grows never moves the list up, so a move up is the reader's.
    onScroll: ({ currentTarget: element }) => {
      const moved = element.scrollTop - last.current.top;
      const isNearEnd = distanceFromEnd(element) <= NEAR_END_PX;
      if (moved < 0 && !isNearEnd) set(false);
      else if (moved > 0 && isNearEnd && reachesLiveEnd) set(true);
      last.current.top = element.scrollTop;
    },
    onWheel: ({ currentTarget, deltaX, deltaY }) => {
      if (deltaY < -Math.abs(deltaX) && currentTarget.scrollTop > 0) set(false);
    },
    // What the reader unfolds must stay in sight, however long it is.
    onClickCapture: ({ target }) => {
      if ((target as Element).closest("[aria-expanded=false]")) set(false);
    },
  };

  return { isFollowing, follow: () => set(true), handlers };
}
