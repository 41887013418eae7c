//! Publishes public events to a stream of their own.

use async_nats::jetstream::Context;
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::LastRawMessageErrorKind;
use yardarm_events::Position;
use yardarm_events::limits::FENCE_CHECK;
use yardarm_events::log::jetstream::Nats;

use crate::history::public::{CloudEvent, Feed};
use crate::yard::Yard;

/// The stream itself says how far publishing has come, and each message names the one before it. So
/// there is no cursor to lose, and after any failure it goes on with no gap.
pub async fn publish(yard: &Yard, nats: &Nats, context: &Context) -> anyhow::Result<()> {
    let subjects = nats.subject("events.>");
    let stream = nats.stream(context, &format!("{}_EVENTS", nats.stream), &subjects).await?;
    let mut sequence = stream.cached_info().state.last_sequence;
    let after = match stream.get_last_raw_message_by_subject(&subjects).await {
        Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => 0,
        last => position_in_this_log(yard, &last?.payload).await?,
    };
    let mut feed = Feed::new(yard, after);
    loop {
        let Ok(events) = tokio::time::timeout(FENCE_CHECK * 5, feed.wait()).await else {
            // A NATS server that lost its last messages says nothing of it.
            anyhow::ensure!(stream.get_info().await?.state.last_sequence == sequence, "the event stream has changed");
            continue;
        };
        events?;
        let mut acks = Vec::new();
        for event in feed.next_page().await? {
            let message = PublishMessage::build()
                .payload(serde_json::to_vec(&event)?.into())
                .header("Content-Type", "application/cloudevents+json")
                .expected_last_sequence(sequence);
            acks.push(context.send_publish(nats.subject(&format!("events.{}", event.subject)), message).await?);
            sequence += 1;
        }
        for ack in acks {
            ack.await?;
        }
    }
}

/// 0 if that event is not one of this log's, as after a restore from an older backup.
async fn position_in_this_log(yard: &Yard, payload: &[u8]) -> anyhow::Result<Position> {
    let event: serde_json::Value = serde_json::from_slice(payload).unwrap_or_default();
    let position = event["position"].as_str().and_then(|position| position.parse().ok()).unwrap_or(0);
    let id = yard.log.reader().hash_at(position).await?.map(|hash| CloudEvent::id(position, hash));
    Ok(if id.as_deref() == event["id"].as_str() { position } else { 0 })
}
