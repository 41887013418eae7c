import { type RefObject, useEffect, useLayoutEffect, useRef, useState } from "react";

const NEAR_END_PX = 24;

/** Keeps a list at its end for as long as the reader leaves it there. */
export function useFollowing(scroller: RefObject<HTMLElement | null>, reachesLiveEnd: boolean) {
  const [isFollowing, setFollowing] = useState(true);
  // Handlers and renders must agree at once, or a render would undo a scroll that has just begun.
  const follows = useRef(true);
  const lastTop = useRef(0);

  const set = (value: boolean) => {
    follows.current = value;
    setFollowing(value);
  };

  /** Content that grows never moves the list up, so a move up is the reader's. */
  const review = (element: HTMLElement) => {
    const fromEnd = element.scrollHeight - element.clientHeight - element.scrollTop;
    const moved = element.scrollTop - lastTop.current;
    if (moved < 0 && fromEnd > NEAR_END_PX) set(false);
    else if (moved > 0 && fromEnd <= NEAR_END_PX && reachesLiveEnd) set(true);
    lastTop.current = element.scrollTop;
  };

  const pin = useRef(() => {
    const element = scroller.current;
    if (!element || !follows.current) return;
    element.scrollTop = element.scrollHeight;
    lastTop.current = element.scrollTop;
  }).current;

  useLayoutEffect(pin);

  useEffect(() => {
    const observer = new ResizeObserver(pin);
    if (scroller.current) observer.observe(scroller.current);
    return () => observer.disconnect();
  }, [scroller, pin]);

  const letGo = () => {
    const element = scroller.current;
    if (element && element.scrollTop > 0) set(false);
  };

  return {
    isFollowing,
    follow: () => set(true),
    letGo,
    handlers: {
      onScroll: (event: React.UIEvent<HTMLElement>) => review(event.currentTarget),
      onWheel: (event: React.WheelEvent) => {
        if (event.deltaY < -Math.abs(event.deltaX)) letGo();
      },
    },
  };
}
