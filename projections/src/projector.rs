//! Follows the log, and folds it into memory at once. Storing the result is [`crate::store`]'s job.

use std::sync::Arc;

use parking_lot::Mutex;
use sqlx::SqlitePool;
use tokio::sync::{Notify, watch};
use yardarm_events::log::{Head, Log, Reader};
use yardarm_events::{Envelope, Position};

use crate::Chat;
use crate::fold::Fold;
use crate::views::{Progress, read_chat};

/// How many events may be folded and not yet stored.
const UNSTORED_EVENTS: u64 = 50_000;

/// What the projector, the store and the readers have in common.
pub(crate) struct Shared {
    pub fold: Mutex<Fold>,
    /// Someone is waiting to read the file.
    pub hurry: Notify,
    pub pool: SqlitePool,
}

pub(crate) struct Projector {
    pub shared: Arc<Shared>,
    pub reader: Reader,
    pub folded: watch::Sender<Progress>,
    pub stored: watch::Receiver<Position>,
}

impl Projector {
    /// Runs until the log stops.
    pub async fn run(mut self, log: Log) {
        if let Err(error) = self.follow(&log).await {
            log.abandon(format!("could not update the views: {error}"));
        }
        self.shared.hurry.notify_one();
    }

    async fn follow(&mut self, log: &Log) -> sqlx::Result<()> {
        let mut commits = log.subscribe();
        let mut stopped = std::pin::pin!(log.stopped());
        self.catch_up(log.head().position, drop).await?;
        loop {
            let commit = tokio::select! {
                biased;
                commit = commits.recv() => commit,
                _ = &mut stopped => return Ok(()),
            };
            let position = self.folded.borrow().position;
            match commit {
                Ok(commit) if commit.head.position <= position => {}
                Ok(commit) if commit.envelopes[0].position == position + 1 => {
                    self.fold(&commit.envelopes, commit.head).await?
                }
                _ => self.catch_up(log.head().position, drop).await?,
            }
        }
    }

    /// Reads from the log what was not heard as it happened.
    pub async fn catch_up(&mut self, until: Position, mut reached: impl FnMut(Position)) -> sqlx::Result<()> {
        let mut position = self.folded.borrow().position;
        while position < until {
            let mut page = self.reader.after(position).await?;
            // What is stored must be a state that the yard passed through, so a page ends with an append.
            page.truncate(
                page.iter().rposition(|record| record.unfinished.is_some()).map_or(page.len(), |last| last + 1),
            );
            let last = page.last().ok_or(sqlx::Error::RowNotFound)?;
            let (head, mut envelopes) = (Head { position: last.position, hash: last.hash }, Vec::new());
            for record in page {
                match self.reader.decode(record).await? {
                    Ok(envelope) => envelopes.push(envelope),
                    Err(unreadable) => {
                        tracing::warn!("{unreadable}");
                        self.shared.fold.lock().unreadable.push(unreadable);
                    }
                }
            }
            self.fold(&envelopes, head).await?;
            position = head.position;
            reached(position);
        }
        Ok(())
    }

    /// Rows that are not in memory are read first, so that the whole of it is applied under one lock.
    async fn fold(&mut self, envelopes: &[Envelope], head: Head) -> sqlx::Result<()> {
        let mut read = Vec::new();
        let directory = loop {
            let missing = {
                let mut fold = self.shared.fold.lock();
                fold.hold(read.drain(..));
                let missing = fold.missing(envelopes);
                if missing.is_empty() {
                    break fold.apply_all(envelopes, head);
                }
                missing
            };
            for id in missing {
                read.push(read_chat(&self.shared.pool, id).await?.unwrap_or_else(|| Chat::empty(id)));
            }
        };
        self.folded.send_replace(Progress { position: head.position, directory });
        if head.position > *self.stored.borrow() + UNSTORED_EVENTS {
            self.shared.hurry.notify_one();
            self.stored.changed().await.map_err(|_| sqlx::Error::WorkerCrashed)?;
        }
        Ok(())
    }
}
