//! Standing by, and moving a log between backends. No server may have the file open.

use std::path::Path;
use std::time::Instant;

use sqlx::migrate::Migrator;

use super::{Authority, JetStream, check_backend};
use crate::Stream;
use crate::limits::{LEADER_SILENCE, STANDBY_POLL};
use crate::log::store::{MIRRORS, Store};
use crate::log::{Head, LogError, Reader, verify};

/// Keeps the mirror level, and returns once the leader has been silent for long enough.
///
/// Silence counts only while the stream can be read, so that an outage of NATS unseats nobody.
pub async fn follow_until_leaderless(path: &Path, migrator: &Migrator, jetstream: &JetStream) -> Result<(), LogError> {
    let (mut store, reader) = Store::open(path, migrator).await?;
    check_backend(Some(jetstream), &reader).await?;
    let mut authority = Authority::connect(jetstream).await?;
    store.set_fact(MIRRORS, Some(&jetstream.nats.stream)).await?;
    let (mut last_heard, mut is_following) = (Instant::now(), false);
    loop {
        let begun = Instant::now();
        let is_level = authority.check().await.is_ok() && is_following;
        let outcome = if is_level { Ok(()) } else { authority.mirror(&mut store, &reader).await.map(drop) };
        store.scrub_if_rewritten(&reader).await?;
        match outcome {
            Ok(()) if !std::mem::replace(&mut is_following, true) => {
                tracing::info!("standing by at event {}", reader.head().await?.position);
                last_heard = Instant::now();
            }
            // Time spent reading is not time spent listening.
            Ok(()) => last_heard += begun.elapsed(),
            Err(error @ LogError::Nats(_)) => {
                if std::mem::take(&mut is_following) {
                    tracing::warn!("{error}");
                }
                authority = Authority::connect(jetstream).await.unwrap_or(authority);
            }
            Err(error) => return Err(error),
        }
        if !is_following || authority.has_leader().await {
            last_heard = Instant::now();
        } else if last_heard.elapsed() >= LEADER_SILENCE {
            reader.close().await;
            store.close().await;
            return Ok(());
        }
        tokio::time::sleep(STANDBY_POLL).await;
    }
}

/// Publishes the whole log, then reads it back into `scratch` and checks that. It can be run again if cut short.
pub async fn move_to_jetstream(
    path: &Path,
    scratch: &Path,
    migrator: &Migrator,
    jetstream: &JetStream,
) -> Result<Head, LogError> {
    let (mut store, reader) = Store::open(path, migrator).await?;
    if let Some(stream) = reader.mirrored_stream().await? {
        return Err(LogError::Refused(format!("This yard's log is already the JetStream stream {stream}")));
    }
    let head = verified(&reader).await?;
    let mut authority = leaderless(jetstream).await?;
    // The stream may hold the start of this log. Anything else there must not reach the real file.
    let (mut trial, trial_reader) = Store::open(scratch, migrator).await?;
    authority.mirror(&mut trial, &trial_reader).await?;
    let theirs = trial_reader.head().await?;
    let mut erased_at = 0;
    for kind in ["log.erased", "log.transcripts_expired"] {
        erased_at = erased_at.max(reader.last_of_kind(Stream::Log, kind).await?.map_or(0, |record| record.position));
    }
    // A copy from before an erasure has the same hashes, and still has the text.
    if theirs.position > 0
        && (erased_at > theirs.position || reader.hash_at(theirs.position).await? != Some(theirs.hash))
    {
        let stream = &jetstream.nats.stream;
        return Err(LogError::Refused(format!(
            "Stream {stream} holds another history, or text that has since been erased; choose a new YARDARM_NATS_STREAM"
        )));
    }
    store.forget_batches().await?;
    let gaps = authority.mirror(&mut store, &reader).await?;
    authority.put_back(gaps, &mut store, &reader).await?;

    authority.mirror(&mut trial, &trial_reader).await?;
    if verified(&trial_reader).await? != head {
        return Err(LogError::Nats("the stream does not end as the log does".into()));
    }
    store.set_fact(MIRRORS, Some(&jetstream.nats.stream)).await?;
    Ok(head)
}

/// Without `jetstream`, the mirror is taken as it is.
pub async fn move_to_sqlite(path: &Path, migrator: &Migrator, jetstream: Option<&JetStream>) -> Result<Head, LogError> {
    let (mut store, reader) = Store::open(path, migrator).await?;
    if reader.mirrored_stream().await?.is_none() && (jetstream.is_none() || reader.head().await?.position > 0) {
        return Err(LogError::Refused("This yard's log is already in SQLite".into()));
    }
    if let Some(jetstream) = jetstream {
        check_backend(Some(jetstream), &reader).await?;
        leaderless(jetstream).await?.mirror(&mut store, &reader).await?;
    }
    let head = verified(&reader).await?;
    store.set_fact(MIRRORS, None).await?;
    store.forget_batches().await?;
    Ok(head)
}

async fn leaderless(jetstream: &JetStream) -> Result<Authority, LogError> {
    let authority = Authority::connect(jetstream).await?;
    if authority.has_leader().await {
        Err(LogError::Refused("A server is using this stream; stop it first".into()))
    } else {
        Ok(authority)
    }
}

async fn verified(reader: &Reader) -> Result<Head, LogError> {
    verify::whole_log(reader, drop)
        .await?
        .map_err(|flaw| LogError::Refused(format!("{flaw}, so the log was not moved")))
}
