//! JetStream as the log's authority.
//!
//! Each commit is published under the stream's expected last sequence, which makes it atomic and
//! fences any other writer. The SQLite file mirrors the stream, so reading has one code path.

mod connect;
mod message;
mod mirror;
mod moves;

use async_nats::jetstream::Context;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::Stream as NatsStream;
use futures_util::StreamExt;

pub use self::connect::{JetStream, Nats};
pub use self::moves::{follow_until_leaderless, move_to_jetstream, move_to_sqlite};
use super::store::{Batch, Commit, MIRRORS, Store};
use super::{LogError, Reader, Record};
use crate::limits::{EVENTS_PER_READ, NATS_TIMEOUT};
use crate::{Event, Position, Stream};

fn nats_error(error: impl std::fmt::Display) -> LogError {
    LogError::Nats(error.to_string())
}

pub(super) struct Authority {
    context: Context,
    stream: NatsStream,
    commits: String,
    pings: String,
    /// Of the stream's last message, as far as this process knows.
    last_sequence: u64,
    /// Parts of a commit that was cut short. They are deleted once a later commit has made sure that it stays so.
    abandoned: Option<std::ops::RangeInclusive<u64>>,
    /// Tells standbys that there is a leader, for as long as this lives.
    _answering: Option<tokio::sync::oneshot::Sender<()>>,
}

impl Authority {
    /// Each has a connection of its own, so that nothing buffered for a dead one is sent late.
    async fn connect(jetstream: &JetStream) -> Result<Self, LogError> {
        let nats = &jetstream.nats;
        let context = nats.connect().await?;
        let (commits, pings) = (nats.subject("log"), nats.subject("leader"));
        let stream = nats.stream(&context, &nats.stream, &commits).await?;
        let config = &stream.cached_info().config;
        if config.max_messages > 0
            || config.max_bytes > 0
            || !config.max_age.is_zero()
            || config.storage != Default::default()
        {
            let reason =
                format!("Stream {} has limits or memory storage, so it would drop events; remove them", nats.stream);
            return Err(LogError::Refused(reason));
        }
        Ok(Self { context, stream, commits, pings, last_sequence: 0, abandoned: None, _answering: None })
    }

    /// Refuses any backend but the one that the log remembers. With JetStream, makes both copies whole.
    pub async fn for_leader(
        jetstream: Option<&JetStream>,
        store: &mut Store,
        reader: &Reader,
    ) -> Result<Option<Self>, LogError> {
        check_backend(jetstream, reader).await?;
        let Some(jetstream) = jetstream else { return Ok(None) };
        let mut authority = Self::connect(jetstream).await?;
        if !jetstream.has_led() && authority.has_leader().await {
            return Err(LogError::HasLeader);
        }
        store.set_fact(MIRRORS, Some(&jetstream.nats.stream)).await?;
        let gaps = authority.mirror(store, reader).await?;
        let leader =
            reader.last_of_kind(Stream::Log, "log.leader_changed").await?.and_then(|record| record.decode().ok());
        if jetstream.has_led()
            && leader.is_some_and(|it| it.event != Event::LeaderChanged { server: jetstream.server.clone() })
        {
            return Err(LogError::Fenced);
        }
        authority.put_back(gaps, store, reader).await?;
        authority.answer_pings().await?;
        Ok(Some(authority))
    }

    /// `sealed` are secrets that the mirror does not have yet. An error leaves unknown whether it was stored.
    pub async fn publish(
        &mut self,
        records: &[Record],
        sealed: &[(String, Vec<u8>)],
        reader: &Reader,
        replaces: Option<Batch>,
    ) -> Result<Batch, LogError> {
        let client = self.context.client();
        if client.connection_state() != async_nats::connection::State::Connected {
            return Err(nats_error("the server cannot be reached"));
        }
        let payload = message::encode(records, sealed, reader).await?;
        let (first, last) = (&records[0], &records[records.len() - 1]);
        let first_sequence = self.last_sequence + 1;
        for (headers, part) in message::split(&payload, client.server_info().max_payload, last, replaces) {
            let message = PublishMessage::build().headers(headers).payload(part.to_vec().into());
            let message = message
                .expected_last_sequence(self.last_sequence)
                .expected_stream(&self.stream.cached_info().config.name);
            let stored = async { self.context.send_publish(self.commits.clone(), message).await?.await };
            self.last_sequence = match stored.await {
                Ok(ack) => ack.sequence,
                Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => return Err(changed()),
                Err(error) if error.kind() == PublishErrorKind::TimedOut => {
                    return Err(nats_error("it did not answer, so this last change may or may not have been kept"));
                }
                Err(error) => return Err(nats_error(error)),
            };
        }
        if let Some(parts) = self.abandoned.take() {
            self.delete(parts).await?;
        }
        Ok(Batch {
            first_sequence,
            last_sequence: self.last_sequence,
            first_position: first.position,
            last_position: last.position,
        })
    }

    /// Fails unless the stream can be reached, and ends where this process left it.
    pub async fn check(&self) -> Result<(), LogError> {
        let info = self.stream.get_info().await.map_err(nats_error)?;
        if info.state.last_sequence == self.last_sequence { Ok(()) } else { Err(changed()) }
    }

    /// A stream cannot be edited. So each batch that holds one of these is published again, and then deleted.
    pub async fn rewrite(&mut self, records: Vec<Record>, store: &mut Store, reader: &Reader) -> Result<(), LogError> {
        let positions = || records.iter().map(|record| record.position);
        let batches = store.batches_over(positions().min().unwrap_or(0), positions().max().unwrap_or(0)).await?;
        for old in
            batches.into_iter().filter(|it| positions().any(|at| (it.first_position..=it.last_position).contains(&at)))
        {
            let mut replacements = whole_records(reader, old.first_position, old.last_position, usize::MAX).await?;
            for new in &records {
                if let Ok(index) = replacements.binary_search_by_key(&new.position, |stored| stored.position) {
                    replacements[index] = new.clone();
                }
            }
            let new = self.publish(&replacements, &[], reader, Some(old)).await?;
            self.delete(old.first_sequence..=old.last_sequence).await?;
            let (batches, dropped_batches) = (vec![new], vec![old.last_sequence]);
            store.write(&Commit { replacements, batches, dropped_batches, ..Commit::default() }).await?;
        }
        Ok(())
    }

    /// NATS overwrites what it deletes. One that is gone already counts as deleted.
    async fn delete(&self, sequences: std::ops::RangeInclusive<u64>) -> Result<(), LogError> {
        for sequence in sequences {
            if let Err(error) = self.stream.delete_message(sequence).await
                && self.message_at(sequence).await?.is_some()
            {
                return Err(nats_error(error));
            }
        }
        Ok(())
    }

    /// Publishes what the mirror has and the stream lacks.
    async fn put_back(
        &mut self,
        gaps: Vec<(Position, Position)>,
        store: &mut Store,
        reader: &Reader,
    ) -> Result<(), LogError> {
        for (mut first, last) in gaps {
            tracing::warn!("putting events {first} to {last} into the stream, which does not have them");
            while first <= last {
                let records = whole_records(reader, first, last, message::PUT_BACK_BYTES).await?;
                let batch = self.publish(&records, &[], reader, None).await?;
                store.write(&Commit { batches: vec![batch], ..Commit::default() }).await?;
                first = batch.last_position + 1;
            }
        }
        Ok(())
    }

    async fn has_leader(&self) -> bool {
        let ping = async_nats::Request::new().timeout(Some(NATS_TIMEOUT / 3));
        self.context.client().send_request(self.pings.clone(), ping).await.is_ok()
    }

    async fn answer_pings(&mut self) -> Result<(), LogError> {
        let (client, (answering, dropped)) = (self.context.client(), tokio::sync::oneshot::channel());
        let mut pings = Box::pin(client.subscribe(self.pings.clone()).await.map_err(nats_error)?.take_until(dropped));
        self._answering = Some(answering);
        tokio::spawn(async move {
            while let Some(ping) = pings.next().await {
                if let Some(reply) = ping.reply {
                    let _ = client.publish(reply, "leading".into()).await;
                }
            }
        });
        Ok(())
    }
}

fn changed() -> LogError {
    nats_error("the stream is not as this server left it")
}

async fn check_backend(wanted: Option<&JetStream>, reader: &Reader) -> Result<(), LogError> {
    let reason = match (reader.mirrored_stream().await?, wanted.map(|jetstream| &jetstream.nats.stream)) {
        (Some(stream), None) => format!(
            "This yard's log is the JetStream stream {stream}. Give --nats or NATS_URL, or move it with \
             `yardarm log migrate --to sqlite`"
        ),
        (Some(stream), Some(other)) if stream != *other => {
            format!("This yard's log is the JetStream stream {stream}, not {other}")
        }
        (None, Some(_)) if reader.head().await?.position > 0 => {
            "This yard's log is in SQLite. To move it, run `yardarm log migrate --to jetstream` with the same --nats"
                .into()
        }
        _ => return Ok(()),
    };
    Err(LogError::Refused(reason))
}

/// Records from `first` on with their texts inline, up to `last` or to the end of the append that passes `bytes`.
async fn whole_records(
    reader: &Reader,
    first: Position,
    last: Position,
    bytes: usize,
) -> Result<Vec<Record>, LogError> {
    let (mut records, mut size) = (Vec::<Record>::new(), 0);
    loop {
        let after = first - 1 + records.len() as u64;
        let page = reader.range(after, last.min(after + u64::from(EVENTS_PER_READ))).await?;
        if page.first().is_none_or(|record| record.position != after + 1) {
            return Err(LogError::Refused(format!("Event {} is in neither the stream nor the local log", after + 1)));
        }
        for record in page {
            let record =
                reader.with_blobs(record).await?.map_err(|unreadable| LogError::Refused(unreadable.to_string()))?;
            size += record.data.len() + 256;
            let is_last = record.position == last || (size >= bytes && record.unfinished.is_some());
            records.push(record);
            if is_last {
                return Ok(records);
            }
        }
    }
}
