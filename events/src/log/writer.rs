//! The one task that commits.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use super::jetstream::Authority;
use super::store::{Commit, REWRITTEN, Store};
use super::{Closed, Committed, Head, LogError, Reader, Record, Shared, Waiting};
use crate::Position;
use crate::limits::{COMMIT_PATIENCE, FENCE_CHECK};

struct Writer {
    shared: Arc<Shared>,
    store: Store,
    reader: Reader,
    authority: Option<Authority>,
}

pub(super) async fn run(shared: Arc<Shared>, store: Store, reader: Reader, authority: Option<Authority>) {
    let mut writer = Writer { shared: shared.clone(), store, reader, authority };
    let reason = loop {
        writer.await_work().await;
        let settled = shared.settled.notified();
        if shared.coming.load(SeqCst) > 0 {
            let _ = tokio::time::timeout(COMMIT_PATIENCE, settled).await;
        }
        let (mut waiting, closed) = {
            let mut queue = shared.queue.lock();
            (std::mem::take(&mut queue.waiting), queue.closed.clone())
        };
        let held = std::mem::take(&mut waiting.held);
        let outcome = match closed {
            Some(closed) => Err(closed),
            None => {
                writer.commit(waiting).await.map_err(|error| Closed(format!("could not write the log: {error}").into()))
            }
        };
        if let Err(closed) = &outcome {
            shared.queue.lock().closed.get_or_insert(closed.clone());
        }
        held.into_iter().for_each(|release| release(outcome.clone()));
        if let Err(closed) = outcome {
            break closed;
        }
    };
    let late = std::mem::take(&mut shared.queue.lock().waiting.held);
    late.into_iter().for_each(|release| release(Err(reason.clone())));
    writer.store.close().await;
    drop(writer.authority);
    shared.stopped.send_replace(Some(reason));
}

impl Writer {
    /// An idle leader would otherwise learn that it has been replaced only at its next commit.
    async fn await_work(&self) {
        let Some(authority) = &self.authority else { return self.shared.wake_writer.notified().await };
        let watch = async {
            loop {
                tokio::time::sleep(FENCE_CHECK).await;
                if let Err(error) = authority.check().await {
                    self.shared.queue.lock().closed.get_or_insert(Closed(error.to_string().into()));
                    return;
                }
            }
        };
        tokio::select! {
            () = self.shared.wake_writer.notified() => {}
            () = watch => {}
        }
    }

    async fn commit(&mut self, waiting: Waiting) -> Result<Position, LogError> {
        if waiting.must_scrub {
            self.store.set_fact(REWRITTEN, Some("")).await?;
        }
        if !waiting.rewrites.is_empty() {
            self.rewrite(waiting.rewrites).await?;
        }
        let (begun, mut head) = (Instant::now(), *self.shared.head.borrow());
        let secrets = waiting.secrets.into_iter().map(|(id, sealed)| (id.to_string(), sealed));
        let mut commit = Commit { secrets: secrets.collect(), ..Commit::default() };
        if waiting.envelopes.is_empty() {
            // JetStream gets a secret with the event that names it.
            return Ok(if commit.secrets.is_empty() {
                head.position
            } else {
                self.store.write(&commit).await.map(|()| head.position)?
            });
        }
        for envelope in &waiting.envelopes {
            let record = Record::encode(envelope, &head.hash);
            head = Head { position: record.position, hash: record.hash };
            commit.records.push(record);
        }
        let has_expired =
            |envelope: &crate::Envelope| matches!(envelope.event, crate::Event::TranscriptsExpired { .. });
        if waiting.envelopes.iter().any(has_expired) {
            self.store.drop_unused_blobs().await?;
        }
        if let Some(authority) = &mut self.authority {
            commit.batches.push(authority.publish(&commit.records, &commit.secrets, &self.reader, None).await?);
        }
        self.store.write(&commit).await?;
        super::freeze::if_reached(head.position).await;

        let mut stats = self.shared.stats.lock();
        stats.commits += 1;
        stats.events += commit.records.len() as u64;
        stats.committing += begun.elapsed();
        self.shared.head.send_replace(head);
        let _ = self.shared.commits.send(Arc::new(Committed { envelopes: waiting.envelopes, head }));
        Ok(head.position)
    }

    async fn rewrite(&mut self, records: Vec<Record>) -> Result<(), LogError> {
        match &mut self.authority {
            Some(authority) => authority.rewrite(records, &mut self.store, &self.reader).await,
            None => Ok(self.store.write(&Commit { replacements: records, ..Commit::default() }).await?),
        }
    }
}
