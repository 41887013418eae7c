import type { Session, StreamEvent } from "../api/schema.gen";

export type Connection = "connecting" | "live" | "reconnecting" | "signed_out";
export type Update = { connection: Connection; events: StreamEvent[] };
type Listener = (update: Update) => void;

/** Twenty busy agents cost one render per batch, not one per event. */
const BATCH_MS = 30;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 4000;

/**
 * Follows the yard's stream for any number of listeners, and resumes it where it broke.
 *
 * A listener first hears `reset` and `yard`, and only once the stream has a position. Whatever it fetches
 * from then on is at least as new as that position, so nothing falls between a fetch and the stream.
 */
export class Follower {
  private readonly listeners = new Set<Listener>();
  private connection: Connection = "connecting";
  private source?: EventSource;
  private position?: string;
  private yard?: StreamEvent;
  private batch: StreamEvent[] = [];
  private batchTimer?: ReturnType<typeof setTimeout>;
  private retryTimer?: ReturnType<typeof setTimeout>;
  private failures = 0;

  /** Returns the way to leave. */
  join(listener: Listener) {
    this.flush();
    this.listeners.add(listener);
    if (!this.source) this.open();
    listener({ connection: this.connection, events: this.yard ? [{ type: "reset" }, this.yard] : [] });
    return () => {
      if (this.listeners.delete(listener) && this.listeners.size === 0) this.stop();
    };
  }

  private open() {
    const source = new EventSource(this.position ? `/api/stream?after=${this.position}` : "/api/stream");
    source.onmessage = (message) => this.receive(message);
    source.onerror = () => this.recover(source);
    this.source = source;
  }

  private receive(message: MessageEvent<string>) {
    const event: StreamEvent = JSON.parse(message.data);
    if (event.type === "yard") {
      if (!this.yard) this.batch.push({ type: "reset" });
      this.yard = event;
    }
    this.position = message.lastEventId || this.position;
    this.connection = "live";
    this.failures = 0;
    this.batch.push(event);
    this.batchTimer ??= setTimeout(() => this.flush(), BATCH_MS);
  }

  /** EventSource gives up on an HTTP error and hides its status, so both are handled here. */
  private async recover(source: EventSource) {
    source.close();
    this.connection = "reconnecting";
    this.flush();
    const session: Session | undefined = await fetch("/api/session", { signal: AbortSignal.timeout(LONGEST_RETRY_MS) })
      .then((response) => response.json())
      .catch(() => undefined);
    if (source !== this.source) return;
    if (session?.signed_in === false) {
      this.connection = "signed_out";
      this.flush();
      this.stop();
    } else {
      const delay = Math.min(FIRST_RETRY_MS * 2 ** this.failures++, LONGEST_RETRY_MS);
      this.retryTimer = setTimeout(() => this.open(), delay);
    }
  }

  private flush() {
    clearTimeout(this.batchTimer);
    this.batchTimer = undefined;
    const update = { connection: this.connection, events: this.batch.splice(0) };
    for (const listener of this.listeners) listener(update);
  }

  private stop() {
    this.source?.close();
    clearTimeout(this.retryTimer);
    this.listeners.clear();
    this.source = this.position = this.yard = undefined;
    this.connection = "connecting";
    this.batch = [];
  }
}
