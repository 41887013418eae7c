//! The append-only log: one writer, one order, one fsync for whatever is waiting.
//!
//! Appending never waits. What must not be seen before an append is durable goes through
//! [`Log::hold`]. After a failed commit the log is closed for good, and its user starts over.

pub mod copy;
mod freeze;
pub mod jetstream;
mod reader;
mod record;
mod store;
mod texts;
pub mod verify;
mod writer;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};

use parking_lot::{Mutex, MutexGuard};
use sqlx::migrate::Migrator;
use tokio::sync::{Notify, broadcast, oneshot, watch};

use self::jetstream::{Authority, JetStream};
pub use self::reader::Reader;
pub use self::record::{Hash, Record, Unreadable};
use self::store::Store;
use crate::{Envelope, Event, Position, SecretId, Stream, Timestamp, Trace, Who};

/// A file that appears when text has been erased from a log. Whoever keeps copies of the log's text,
/// such as views, discards them and then removes it.
pub fn stale_copies_mark(log: &Path) -> std::path::PathBuf {
    log.with_extension("erased")
}

/// Why nothing more will be committed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Closed(pub Arc<str>);

/// Why a log could not be opened, or written.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    #[error("{0}")]
    Disk(#[from] sqlx::Error),
    #[error("NATS: {0}")]
    Nats(String),
    #[error("Another server has taken over this yard, so this one stops")]
    Fenced,
    #[error("Another server leads this yard; stop it, or start this one with --standby")]
    HasLeader,
    #[error(
        "The JetStream stream and the local log differ from event {0} on. Nothing was changed. If the stream is this \
         yard's and is the one to keep, move log.db aside; to keep the local log, use an empty stream"
    )]
    Diverged(Position),
    /// Trying again will not help.
    #[error("{0}")]
    Refused(String),
}

impl LogError {
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Disk(_) | Self::Nats(_))
    }
}

/// Since the log was opened.
#[derive(Clone, Copy, Default)]
pub struct Stats {
    pub commits: u64,
    pub events: u64,
    pub committing: std::time::Duration,
}

/// The newest durable event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Head {
    pub position: Position,
    pub hash: Hash,
}

impl Head {
    pub const EMPTY: Self = Self { position: 0, hash: Hash::from_bytes([0; 32]) };
}

impl Default for Head {
    fn default() -> Self {
        Self::EMPTY
    }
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
    rewrites: Vec<Record>,
    /// Some of them held text that must leave no trace.
    must_scrub: bool,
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
    /// How many [`Coming`]s there are, and a signal for when there is none.
    coming: AtomicUsize,
    settled: Notify,
    head: watch::Sender<Head>,
    stats: Mutex<Stats>,
    /// Of the log's own stream.
    own_version: AtomicU64,
    commits: broadcast::Sender<Arc<Committed>>,
    /// Set once the writer has let go of the file.
    stopped: watch::Sender<Option<Closed>>,
}

#[derive(Clone)]
pub struct Log {
    shared: Arc<Shared>,
    reader: Reader,
    epoch: Position,
}

impl Log {
    /// With `jetstream`, that is the authority and the file its mirror, and this process becomes the leader.
    pub async fn open(path: &Path, migrator: &Migrator, jetstream: Option<&JetStream>) -> Result<Self, LogError> {
        let (mut store, reader) = Store::open(path, migrator).await?;
        let authority = match Authority::for_leader(jetstream, &mut store, &reader).await {
            Ok(authority) => authority,
            Err(error) => {
                store.close().await;
                reader.close().await;
                return Err(error);
            }
        };
        store.scrub_if_rewritten(&reader).await?;
        let (head, own) = (reader.head().await?, reader.last_of(Stream::Log).await?);
        let shared = Arc::new(Shared {
            queue: Mutex::new(Queue { last_position: head.position, waiting: Waiting::default(), closed: None }),
            wake_writer: Notify::new(),
            coming: AtomicUsize::new(0),
            settled: Notify::new(),
            head: watch::Sender::new(head),
            stats: Mutex::default(),
            own_version: own.map_or(0, |record| record.version).into(),
            commits: broadcast::Sender::new(64),
            stopped: watch::Sender::new(None),
        });
        tokio::spawn(writer::run(shared.clone(), store, reader.clone(), authority));
        let mut log = Self { shared, reader, epoch: head.position };
        if let Some(jetstream) = jetstream {
            let led = log.note(Event::LeaderChanged { server: jetstream.server.clone() }, Who::Yard).await;
            log.epoch = led.map_err(|closed| LogError::Nats(closed.to_string()))?;
            jetstream.note_leading();
        }
        Ok(log)
    }

    /// Higher for each later leader.
    pub fn epoch(&self) -> Position {
        self.epoch
    }

    pub fn stats(&self) -> Stats {
        *self.shared.stats.lock()
    }

    /// Appends to the log's own stream, and waits for the commit.
    pub async fn note(&self, event: Event, who: Who) -> Result<Position, Closed> {
        let position = {
            let mut append = self.begin();
            let version = self.shared.own_version.fetch_add(1, SeqCst) + 1;
            let (position, stream, time) = (append.next_position(), Stream::Log, Timestamp::now());
            let trace = Trace { cause: 0, root: position };
            append.push(Envelope {
                position,
                stream,
                version,
                time,
                who,
                trace,
                command: None,
                event,
                unfinished: None,
            });
            append.enqueue(false);
            position
        };
        self.flush().await.map(|_| position)
    }

    /// Stores these in place of the records at their positions. Each must have its texts inline or
    /// erased, and so its old hash. With `must_scrub`, the next opening removes every trace of what they said.
    pub async fn rewrite(&self, records: Vec<Record>, must_scrub: bool) -> Result<(), Closed> {
        {
            let waiting = &mut self.shared.queue.lock().waiting;
            waiting.rewrites.extend(records);
            waiting.must_scrub |= must_scrub;
        }
        self.flush().await.map(drop)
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

    /// Says that an append may be about to come. While any is, the writer waits a moment before it commits.
    pub fn expect(&self) -> Coming {
        self.shared.coming.fetch_add(1, SeqCst);
        Coming(self.shared.clone())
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

    pub fn is_open(&self) -> bool {
        self.shared.queue.lock().closed.is_none()
    }

    /// Lets go of the file altogether, so that not even reads work any more.
    pub async fn close(&self) {
        self.abandon("the log is closed");
        self.stopped().await;
        self.reader.close().await;
    }

    /// Waits until the log has failed or been abandoned, and the writer has let go of the file.
    pub async fn stopped(&self) -> Closed {
        let mut stopped = self.shared.stopped.subscribe();
        let reason = stopped.wait_for(Option::is_some).await.expect("this handle keeps the sender");
        reason.clone().expect("waited for it")
    }
}

/// Lets all that one request sets off among the actors share one fsync.
pub struct Coming(Arc<Shared>);

impl Drop for Coming {
    fn drop(&mut self) {
        if self.0.coming.fetch_sub(1, SeqCst) == 1 {
            self.0.settled.notify_waiters();
        }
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

    /// `unfinished` records whether start-up must load the actor that wrote it.
    pub fn enqueue(mut self, unfinished: bool) {
        self.envelopes.last_mut().expect("an append has an event").unfinished = Some(unfinished);
        if self.queue.closed.is_none() && !freeze::reached(self.queue.last_position) {
            self.queue.last_position += self.envelopes.len() as u64;
            self.queue.waiting.envelopes.append(&mut self.envelopes);
            self.shared.wake_writer.notify_one();
        }
    }
}
