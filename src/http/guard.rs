//! Runs before anything else reads a request: Host, then Origin, then who is calling.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, AsHeaderName};
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::Response;
use yardarm_actors::{Cause, Rejection};

use super::{Refusal, Site, session};
use crate::access::same_secret;

/// None only if it is absent; one that is not text matches nothing.
pub fn header_text(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

pub async fn guard(State(site): State<Arc<Site>>, request: Request, next: Next) -> Result<Response, Refusal> {
    check(&site, &request)?;
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

fn check(site: &Site, request: &Request) -> Result<(), Rejection> {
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
    if !(path.starts_with("/api") || path.starts_with("/mcp")) || path == session::PATH {
        return Ok(());
    }
    let is_owner = match header_text(headers, header::AUTHORIZATION).and_then(|value| value.split_once(' ')) {
        Some((scheme, token)) => {
            scheme.eq_ignore_ascii_case("bearer") && same_secret(token.trim(), &site.yard().home.owner_token)
        }
        None if !session::is_signed_in(site, headers) => false,
        // A browser adds its cookie to other pages' requests too. Ours name their origin, or are plain reads.
        None if origin.is_none() && !request.method().is_safe() => return Err(foreign()),
        None if origin.is_none() && header_text(headers, "sec-fetch-site").is_some_and(|it| it.ends_with("-site")) => {
            return Err(foreign());
        }
        None => true,
    };
    let fix = "Send the token in the data folder's owner.token as a Bearer token, or sign in with `yardarm open`.";
    is_owner.then_some(()).ok_or_else(|| Cause::Unauthenticated.because("You are not signed in.", fix))
}
