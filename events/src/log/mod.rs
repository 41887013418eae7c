//! The append-only log: one writer, one order, one fsync for whatever is waiting.
//!
//! Appending never waits. What must not be seen before an append is durable goes through
//! [`Log::hold`]. After a failed commit the log is closed for good, and its user starts over.

mod freeze;
mod reader;
mod record;
mod store;
mod texts;
mod writer;

use std::path::Path;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use sqlx::migrate::Migrator;
use tokio::sync::{Notify, broadcast, oneshot, watch};

pub use self::reader::Reader;
pub use self::record::{Hash, Record, Unreadable};
use crate::sqlite::Database;
use crate::{Envelope, Position, SecretId, Stream};

/// Why nothing more will be committed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Closed(pub Arc<str>);

/// The newest durable event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub position: Position,
    pub hash: Hash,
}

impl Head {
    pub const EMPTY: Self = Self { position: 0, hash: Hash::from_bytes([0; 32]) };
}

/// The events of one commit. Only the log makes these.
#[non_exhaustive]
pub struct Committed {
    pub envelopes: Vec<Envelope>,
    pub head: Head,
}

type Held = Box<dyn FnOnce(Result<Position, Closed>) + Send>;

/// Everything enqueued since the last commit began.
#[derive(Default)]
struct Waiting {
    envelopes: Vec<Envelope>,
    unfinished: Vec<(Stream, bool)>,
    secrets: Vec<(SecretId, Vec<u8>)>,
    held: Vec<Held>,
}

struct Queue {
    last_position: Position,
    waiting: Waiting,
    closed: Option<Closed>,
}

struct Shared {
    queue: Mutex<Queue>,
    wake_writer: Notify,
    head: watch::Sender<Head>,
    commits: broadcast::Sender<Arc<Committed>>,
    /// Set once the writer has let go of the file.
    stopped: watch::Sender<Option<Closed>>,
}

#[derive(Clone)]
pub struct Log {
    shared: Arc<Shared>,
    reader: Reader,
}

impl Log {
    pub async fn open(path: &Path, migrator: &Migrator) -> sqlx::Result<Self> {
        let Database { writer, readers } = Database::open_durable(path, migrator).await?;
        let reader = Reader::new(readers);
        let head = reader.head().await?;
        let shared = Arc::new(Shared {
            queue: Mutex::new(Queue { last_position: head.position, waiting: Waiting::default(), closed: None }),
            wake_writer: Notify::new(),
            head: watch::Sender::new(head),
            commits: broadcast::Sender::new(64),
            stopped: watch::Sender::new(None),
        });
        tokio::spawn(writer::run(shared.clone(), writer));
        Ok(Self { shared, reader })
    }

    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    pub fn head(&self) -> Head {
        *self.shared.head.borrow()
    }

    /// Commits as they happen. A subscriber that lags reads what it missed with the [`Reader`].
    pub fn subscribe(&self) -> broadcast::Receiver<Arc<Committed>> {
        self.shared.commits.subscribe()
    }

    /// Begins an append, which is committed whole or not at all. Others wait until it is enqueued.
    pub fn begin(&self) -> Append<'_> {
        Append { shared: &self.shared, queue: self.shared.queue.lock(), envelopes: Vec::new() }
    }

    /// Stores a sealed secret no later than any event enqueued after it.
    pub fn keep_secret(&self, id: SecretId, sealed: Vec<u8>) {
        self.shared.queue.lock().waiting.secrets.push((id, sealed));
    }

    /// Calls `release` once everything enqueued so far is durable, or lost. Calls keep their order.
    pub fn hold(&self, release: impl FnOnce(Result<Position, Closed>) + Send + 'static) {
        let mut queue = self.shared.queue.lock();
        if let Some(closed) = queue.closed.clone() {
            drop(queue);
            return release(Err(closed));
        }
        queue.waiting.held.push(Box::new(release));
        self.shared.wake_writer.notify_one();
    }

    /// Waits until everything enqueued so far is durable.
    pub async fn flush(&self) -> Result<Position, Closed> {
        let (sender, receiver) = oneshot::channel();
        self.hold(|outcome| drop(sender.send(outcome)));
        receiver.await.unwrap_or_else(|_| Err(Closed("the log is closed".into())))
    }

    /// Drops whatever is not yet being committed, and takes nothing more.
    pub fn abandon(&self, reason: impl Into<Arc<str>>) {
        self.shared.queue.lock().closed.get_or_insert(Closed(reason.into()));
        self.shared.wake_writer.notify_one();
    }

    /// Waits until the log has failed or been abandoned, and the writer has let go of the file.
    pub async fn stopped(&self) -> Closed {
        let mut stopped = self.shared.stopped.subscribe();
        let reason = stopped.wait_for(Option::is_some).await.expect("this handle keeps the sender");
        reason.clone().expect("waited for it")
    }
}

/// Dropping it appends nothing.
pub struct Append<'log> {
    shared: &'log Shared,
    queue: MutexGuard<'log, Queue>,
    envelopes: Vec<Envelope>,
}

impl Append<'_> {
    pub fn next_position(&self) -> Position {
        self.queue.last_position + self.envelopes.len() as u64 + 1
    }

    pub fn push(&mut self, envelope: Envelope) {
        assert_eq!(envelope.position, self.next_position());
        self.envelopes.push(envelope);
    }

    /// `unfinished` records whether start-up must load a stream's actor.
    pub fn enqueue(mut self, unfinished: Option<(Stream, bool)>) {
        if self.queue.closed.is_none() && !freeze::reached(self.queue.last_position) {
            self.queue.last_position += self.envelopes.len() as u64;
            self.queue.waiting.envelopes.append(&mut self.envelopes);
            self.queue.waiting.unfinished.extend(unfinished);
            self.shared.wake_writer.notify_one();
        }
    }
}
