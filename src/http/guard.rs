//! Runs before anything else reads a request: Host, then Origin, then who is calling.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, AsHeaderName};
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use yardarm_actors::{Cause, Rejection};

use super::{Refusal, Site, session};
use crate::operations::Caller;

/// None only if it is absent; one that is not text matches nothing.
pub fn header_text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub async fn guard(State(site): State<Arc<Site>>, mut request: Request, next: Next) -> Result<Response, Refusal> {
    if let Some(caller) = check(&site, &request)? {
        request.extensions_mut().insert(caller);
    }
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

/// None for what is open to anyone.
fn check(site: &Site, request: &Request) -> Result<Option<Caller>, Rejection> {
    const LIST_IT: &str = "If it is yours, add its origin to YARDARM_TRUSTED_ORIGINS and restart the yard.";
    let (headers, path) = (request.headers(), request.uri().path());
    let host = header_text(headers, header::HOST).unwrap_or_default();
    if !site.trust.allows_host(host) {
        return Err(Cause::UntrustedHost.because("This server does not go by that host name.", LIST_IT));
    }
    let origin = header_text(headers, header::ORIGIN);
    let foreign = || Cause::UntrustedOrigin.because("Requests from that origin are not allowed.", LIST_IT);
    if origin.is_some_and(|origin| !site.trust.allows_origin(origin, host)) {
        return Err(foreign());
    }
    // The web app's files and the way in hold nothing of the yard's.
    if !["/api", "/mcp", "/metrics"].iter().any(|private| path.starts_with(private)) || path == session::PATH {
        return Ok(None);
    }
    let caller = caller(site, headers)?;
    // A browser adds its cookie to other pages' requests too. Ours name their origin, or are plain reads.
    let is_cross_site = header_text(headers, "sec-fetch-site").is_some_and(|site| site.ends_with("-site"));
    if origin.is_none()
        && !headers.contains_key(header::AUTHORIZATION)
        && (is_cross_site || !request.method().is_safe())
    {
        return Err(foreign());
    }
    Ok(Some(caller))
}

pub fn caller(site: &Site, headers: &HeaderMap) -> Result<Caller, Rejection> {
    match header_text(headers, header::AUTHORIZATION) {
        None if session::is_signed_in(site, headers) => Ok(Caller::Owner),
        authorization => Caller::with_authorization(&site.yard(), authorization.unwrap_or_default()),
    }
}
