//! Brings the SQLite file level with the stream.

use async_nats::jetstream::consumer::{DeliverPolicy, pull};
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::RawMessageErrorKind;
use futures_util::StreamExt;

use super::message::{self, Assembler, Received};
use super::{Authority, nats_error};
use crate::Position;
use crate::limits::{EVENTS_PER_READ, NATS_TIMEOUT};
use crate::log::store::{Commit, DISORDERED, REWRITTEN, Store};
use crate::log::{Head, LogError, Reader, verify};

/// A fact: the whole stream is being read, and until that ends the list of batches says nothing of what it lacks.
const RESCAN: &str = "rescan";
/// A fact: the stream lacked events when it was last looked at.
const GAPS: &str = "gaps";

impl Authority {
    /// Stores what only the stream has, and returns the ranges that only the mirror has.
    pub(super) async fn mirror(
        &mut self,
        store: &mut Store,
        reader: &Reader,
    ) -> Result<Vec<(Position, Position)>, LogError> {
        let state = self.stream.get_info().await.map_err(nats_error)?.state;
        let known = match store.last_batch().await? {
            Some(last) if reader.fact(RESCAN).await?.is_none() => {
                let stored =
                    self.message_at(last.last_sequence).await?.and_then(|message| message::head_of(&message.headers));
                let is_there = stored.is_some() && stored == reader.hash_at(last.last_position).await?;
                is_there.then_some(last.last_sequence)
            }
            _ => None,
        };
        if known.is_none() {
            store.set_fact(RESCAN, Some("")).await?;
            store.forget_batches().await?;
        }
        if state.messages > 0 && state.last_sequence > known.unwrap_or(0) {
            self.read_stream(known.unwrap_or(0) + 1, state.last_sequence, store, reader).await?;
        }
        self.last_sequence = state.last_sequence;

        if reader.fact(DISORDERED).await?.is_some() {
            if let Err(flaw) = verify::whole_log(reader, drop).await? {
                // A batch that was erased during this read lies beyond where it ended.
                self.check().await?;
                return Err(LogError::Refused(format!("{flaw} in the JetStream stream; restore it from a backup")));
            }
            store.recount_unfinished().await?;
            store.set_fact(DISORDERED, None).await?;
        }
        let head = reader.head().await?.position;
        let last = store.last_batch().await?;
        let is_level = known.is_some()
            && last.is_some_and(|last| last.last_position == head)
            && reader.fact(GAPS).await?.is_none();
        let gaps = if is_level { Vec::new() } else { store.gaps(head).await? };
        store.set_fact(GAPS, (!gaps.is_empty()).then_some("")).await?;
        let first_unused = last.map_or(0, |last| last.last_sequence + 1).max(state.first_sequence);
        self.abandoned = (state.messages > 0).then_some(first_unused..=state.last_sequence);
        store.set_fact(RESCAN, None).await?;
        Ok(gaps)
    }

    pub(super) async fn message_at(&self, sequence: u64) -> Result<Option<StreamMessage>, LogError> {
        match self.stream.get_raw_message(sequence).await {
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
            found => found.map(Some).map_err(nats_error),
        }
    }

    async fn read_stream(&self, first: u64, last: u64, store: &mut Store, reader: &Reader) -> Result<(), LogError> {
        let deliver_policy = DeliverPolicy::ByStartSequence { start_sequence: first };
        let consumer = self.stream.create_consumer(pull::OrderedConfig { deliver_policy, ..Default::default() }).await;
        let consumer = consumer.map_err(nats_error)?;
        let name = consumer.cached_info().name.clone();
        let mut messages = consumer.messages().await.map_err(nats_error)?;
        let (mut assembler, mut commit, mut head) = (Assembler::default(), Commit::default(), reader.head().await?);
        loop {
            let message = tokio::time::timeout(NATS_TIMEOUT, messages.next()).await.ok().flatten();
            let message = message.ok_or_else(|| nats_error("the stream stopped delivering"))?.map_err(nats_error)?;
            let (sequence, pending) =
                message.info().map(|info| (info.stream_sequence, info.pending)).map_err(nats_error)?;
            if let Some(received) =
                assembler.take(sequence, message.headers.as_ref(), &message.payload)?.filter(|_| sequence <= last)
            {
                if received.batch.first_position <= head.position && !commit.records.is_empty() {
                    store.write(&std::mem::take(&mut commit)).await?;
                }
                self.absorb(received, &mut head, &mut commit, reader).await?;
            }
            let is_done = sequence >= last || pending == 0;
            if is_done
                || commit.records.len() + commit.replacements.len() + commit.batches.len() >= EVENTS_PER_READ as usize
            {
                store.write(&std::mem::take(&mut commit)).await?;
            }
            if is_done {
                let _ = self.stream.delete_consumer(&name).await;
                let is_short = sequence < last && self.message_at(last).await?.is_some();
                return if is_short { Err(nats_error("the stream was read from a replica that lags")) } else { Ok(()) };
            }
        }
    }

    async fn absorb(
        &self,
        received: Received,
        head: &mut Head,
        commit: &mut Commit,
        reader: &Reader,
    ) -> Result<(), LogError> {
        let Received { batch, records, secrets, replaces } = received;
        let known = reader.range(batch.first_position - 1, batch.last_position.min(head.position)).await?;
        for record in records {
            if record.position > head.position {
                match verify::follow(head, &record) {
                    Ok(()) => {}
                    // An erased batch comes later in the stream than its place in the log.
                    Err(verify::Flaw::Missing(_)) => {
                        *head = Head { position: record.position, hash: record.hash };
                        commit.facts.push(DISORDERED);
                    }
                    Err(_) => return Err(LogError::Diverged(record.position)),
                }
                commit.records.push(record);
                continue;
            }
            match known.binary_search_by_key(&record.position, |known| known.position).map(|index| &known[index]) {
                Ok(known) if known.hash != record.hash => return Err(LogError::Diverged(record.position)),
                Ok(known) if known.erased_texts() >= record.erased_texts() => {}
                found => {
                    commit.facts.push(if found.is_ok() { REWRITTEN } else { DISORDERED });
                    commit.replacements.push(record);
                }
            }
        }
        commit.facts.dedup();
        commit.secrets.extend(secrets);
        commit.batches.push(batch);
        if let Some(old) = replaces {
            // Whoever published this may have died before deleting the original.
            commit.dropped_batches.push(*old.end());
            self.delete(old).await?;
        }
        Ok(())
    }
}
