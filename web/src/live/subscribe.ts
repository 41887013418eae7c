import { Follower, type Update } from "./follower";

const canShare = typeof SharedWorker !== "undefined";

function join(listener: (update: Update) => void) {
  if (!canShare) return new Follower().join(listener);
  const { port } = new SharedWorker(new URL("./worker.ts", import.meta.url), { type: "module" });
  port.onmessage = (message) => listener(message.data);
  return () => {
    port.postMessage("leave");
    port.close();
  };
}

/** Listens while this tab is awake: a sleeping one would pile up updates, or hold a connection for nothing. */
export function subscribe(listener: (update: Update) => void) {
  let leave: (() => void) | undefined;
  const sleep = () => {
    leave?.();
    leave = undefined;
  };
  const review = () => {
    if (canShare || !document.hidden) leave ??= join(listener);
    else sleep();
  };
  const watching = new AbortController();
  window.addEventListener("pagehide", sleep, watching);
  window.addEventListener("pageshow", review, watching);
  document.addEventListener("freeze", sleep, watching);
  document.addEventListener("resume", review, watching);
  if (!canShare) document.addEventListener("visibilitychange", review, watching);
  review();
  return () => {
    watching.abort();
    sleep();
  };
}
