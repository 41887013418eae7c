//! Rebuilds an actor's state from its snapshot and its stream.

use yardarm_events::Stream;
use yardarm_events::limits::EVENTS_PER_READ;
use yardarm_events::log::Record;

use super::Engine;
use crate::Instance;

pub(super) fn encode(instance: &Instance) -> Vec<u8> {
    bincode::serde::encode_to_vec(instance, bincode::config::standard()).expect("state always encodes")
}

fn decode(bytes: &[u8]) -> Option<Instance> {
    bincode::serde::decode_from_slice(bytes, bincode::config::standard()).ok().map(|(instance, _)| instance)
}

/// The state and the version of its snapshot, or why the stream is set aside.
pub(super) async fn load(engine: &Engine, stream: Stream) -> sqlx::Result<Result<(Instance, u64), String>> {
    if let Some(reason) = engine.set_aside.lock().get(&stream) {
        return Ok(Err(reason.clone()));
    }
    let reader = engine.log.reader();
    let snapshot = engine.snapshots.load(stream).await;
    let mut instance = snapshot.as_deref().and_then(decode).unwrap_or_else(|| Instance::new(stream));
    let snapshot_version = instance.version();
    loop {
        let mut records: Vec<Record> = reader.stream_after(stream, instance.version()).await?;
        let is_last_page = records.len() < EVENTS_PER_READ as usize;
        if let (Stream::Chat(chat), true) = (stream, is_last_page) {
            // A transcript is not replayed. Its last entry says how far the runner's journal was read.
            records.extend(reader.last_of(Stream::Transcript(chat)).await?);
        }
        for record in records {
            match reader.decode(record).await? {
                Ok(envelope) => instance.apply(&envelope),
                Err(unreadable) => {
                    tracing::error!("setting {stream} aside: {unreadable}");
                    engine.set_aside.lock().insert(stream, unreadable.to_string());
                    return Ok(Err(unreadable.to_string()));
                }
            }
        }
        if is_last_page {
            return Ok(Ok((instance, snapshot_version)));
        }
    }
}
