//! Serves operations by request and reply.

use std::sync::Arc;

use async_nats::{Client, HeaderMap, Message};
use futures_util::StreamExt;
use serde_json::json;
use yardarm_actors::{Cause, Rejection};
use yardarm_events::CommandId;
use yardarm_events::limits::NATS_REQUESTS_IN_FLIGHT;
use yardarm_events::log::jetstream::Nats;

use crate::operations::{self, Call, Caller, wire};
use crate::yard::Yard;

/// Room for the reply's headers.
const HEADER_BYTES: usize = 256;

pub async fn answer(yard: &Arc<Yard>, nats: &Nats, client: Client) -> anyhow::Result<()> {
    let requests = client.subscribe(nats.subject("ops.*")).await?;
    let reply = async |request: Message| {
        let too_large =
            || Cause::TooLarge.because("The reply is larger than NATS allows.", "Ask for less, or use REST.");
        let fits = |output: String| {
            (output.len() + HEADER_BYTES <= client.server_info().max_payload).then_some(output).ok_or_else(too_large)
        };
        let mut headers = HeaderMap::new();
        let payload = call(yard, &request).await.and_then(fits).unwrap_or_else(|error| {
            headers.insert("Yardarm-Error", json!(error.cause).as_str().unwrap_or_default());
            json!(wire::ErrorBody { error }).to_string()
        });
        if let Some(subject) = request.reply {
            let _ = client.publish_with_headers(subject, headers, payload.into()).await;
        }
    };
    requests.for_each_concurrent(NATS_REQUESTS_IN_FLIGHT, reply).await;
    anyhow::bail!("the connection has closed")
}

async fn call(yard: &Arc<Yard>, request: &Message) -> Result<String, Rejection> {
    let header = |wanted: &str| {
        let mut headers = request.headers.iter().flat_map(HeaderMap::iter);
        headers.find(|(name, _)| name.to_string().eq_ignore_ascii_case(wanted))?.1.first().map(|value| value.as_str())
    };
    let caller = Caller::with_authorization(yard, header("authorization").unwrap_or_default())?;
    let name = request.subject.rsplit('.').next().unwrap_or_default();
    let id =
        header("idempotency-key").map(|key| CommandId::derived(&[key.as_bytes(), name.as_bytes(), &request.payload]));
    let input = operations::json_object(&request.payload)?;
    operations::named(name)?.invoke(Call::new(yard.clone(), caller, id), input.into()).await
}
