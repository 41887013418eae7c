// One stream for all tabs, as a browser allows a host only six connections over HTTP/1.1.
import { Follower } from "./follower";

const follower = new Follower();

self.addEventListener("connect", (event) => {
  for (const port of (event as MessageEvent).ports) {
    // A tab's only message says that it is leaving.
    port.onmessage = follower.join((update) => port.postMessage(update));
  }
});
