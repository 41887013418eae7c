//! Serves each operation at its route. Path, query and body together make its input.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::rejection::RawPathParamsRejection;
use axum::extract::{RawPathParams, Request, State};
use axum::http::{HeaderName, HeaderValue, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use rmcp::model::JsonObject;
use serde_json::Value;
use yardarm_actors::{Cause, Rejection};
use yardarm_events::CommandId;
use yardarm_events::limits::REQUEST_BYTES;

use super::{Refusal, Site};
use crate::operations::{Call, Caller, OPERATIONS, Operation, json_object};

const POSITION: HeaderName = HeaderName::from_static("yardarm-position");

pub fn routes() -> Router<Arc<Site>> {
    let routed = OPERATIONS.iter().filter_map(|operation| Some((operation, operation.route.clone()?)));
    routed.fold(Router::new(), |router, (operation, (method, path))| {
        let method = MethodFilter::try_from(method).expect("operations use ordinary methods");
        router
            .route(&format!("/api{path}"), on(method, move |site, path, request| serve(operation, site, path, request)))
    })
}

async fn serve(
    operation: &Operation,
    State(site): State<Arc<Site>>,
    path: Result<RawPathParams, RawPathParamsRejection>,
    request: Request,
) -> Result<Response, Refusal> {
    let path =
        path.map_err(|_| Cause::InvalidInput.because("The path is not valid UTF-8.", "Percent-encode it as UTF-8."))?;
    let (mut request, body) = request.into_parts();
    let caller = request.extensions.remove::<Caller>().expect("the guard says who is calling");
    let body = read_body(body).await?;
    let mut input = json_object(&body)?;
    if let Some(query) = request.uri.query() {
        add_query(operation, query, &mut input);
    }
    input.extend(path.iter().map(|(name, value)| (name.to_owned(), value.into())));

    // The same key on another request names another command, so a careless key can lose nothing.
    let key = request.headers.get("idempotency-key").map(HeaderValue::as_bytes);
    let id =
        key.map(|key| CommandId::derived(&[key, operation.name.as_bytes(), request.uri.to_string().as_bytes(), &body]));
    let yard = site.yard();
    let output = operation.invoke(Call::new(yard.clone(), caller, id), input.into()).await?;
    let headers = [
        (header::CONTENT_TYPE, HeaderValue::from_static("application/json")),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
        (POSITION, yard.views.position().into()),
    ];
    Ok((headers, output).into_response())
}

pub async fn read_body(body: Body) -> Result<Bytes, Rejection> {
    axum::body::to_bytes(body, REQUEST_BYTES).await.map_err(|_| {
        Cause::TooLarge
            .because(format!("The request is larger than {} MiB.", REQUEST_BYTES >> 20), "Send less at once.")
    })
}

/// A query holds only strings, so the schema says which of them are numbers.
fn add_query(operation: &Operation, query: &str, input: &mut JsonObject) {
    let schema = Value::from(operation.input_schema());
    for (name, text) in url::form_urlencoded::parse(query.as_bytes()) {
        let is_number = schema["properties"][&*name]["type"].to_string().contains("integer");
        let value = text.parse::<u64>().ok().filter(|_| is_number).map_or_else(|| text.into(), Value::from);
        input.insert(name.into(), value);
    }
}
