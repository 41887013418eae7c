//! Signing a browser in and out.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{ConnectInfo, RawQuery, Request, State};
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use cookie::{Cookie, SameSite};
use schemars::JsonSchema;
use serde::Serialize;
use yardarm_actors::{Cause, Command, access};
use yardarm_events::limits::SESSION_LIFETIME;
use yardarm_events::{Timestamp, Who};

use super::guard::header_text;
use super::{Refusal, Site, rest};
use crate::access::same_secret;
use crate::data_dir::random_token;

pub const PATH: &str = "/api/session";

pub fn routes() -> Router<Arc<Site>> {
    Router::new().route("/sign-in", get(by_link)).route(PATH, get(show).post(by_password).delete(sign_out))
}

#[derive(Serialize, JsonSchema)]
pub struct Session {
    signed_in: bool,
    /// Whether a password can sign in. If not, only a link can.
    has_password: bool,
}

pub fn is_signed_in(site: &Site, headers: &HeaderMap) -> bool {
    let directory = site.yard().views.directory();
    digests(site, headers)
        .iter()
        .any(|digest| directory.sessions.get(digest).is_some_and(|end| *end > Timestamp::now()))
}

async fn show(State(site): State<Arc<Site>>, headers: HeaderMap) -> axum::Json<Session> {
    axum::Json(Session { signed_in: is_signed_in(&site, &headers), has_password: site.password.is_some() })
}

async fn by_link(
    State(site): State<Arc<Site>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let code = query.as_deref().and_then(|query| query.strip_prefix("code=")).unwrap_or_default();
    if site.yard().home.sign_in_links.redeem(code) {
        return Ok((sign_in(&site, &headers).await?, Redirect::to("/")).into_response());
    }
    Ok(Redirect::to(if is_signed_in(&site, &headers) { "/" } else { "/?link=expired" }).into_response())
}

async fn by_password(
    State(site): State<Arc<Site>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
) -> Result<Response, Refusal> {
    let no_password =
        || Cause::Forbidden.because("This yard has no password.", "Run `yardarm open` for a sign-in link.");
    let known = site.password.as_deref().ok_or_else(no_password)?;
    let (request, body) = request.into_parts();
    let body = crate::operations::json_object(&rest::read_body(body).await?)?;
    let given = body.get("password").and_then(|password| password.as_str());
    let given =
        given.ok_or_else(|| Cause::InvalidInput.because("There is no password.", "Send {\"password\": \"…\"}."))?;
    let attempt = site.throttle.lock().attempt(peer.ip(), Instant::now(), || same_secret(given, known));
    match attempt {
        Ok(true) => {
            let session = axum::Json(Session { signed_in: true, has_password: true });
            Ok((sign_in(&site, &request.headers).await?, session).into_response())
        }
        Ok(false) => {
            tracing::warn!("wrong password from {}", peer.ip());
            Err(Cause::Unauthenticated.because("That is not the password.", "Try again.").into())
        }
        Err(wait) => {
            let seconds = wait.as_secs() + 1;
            let when = if seconds > 90 { format!("{} minutes", seconds.div_ceil(60)) } else { format!("{seconds} s") };
            let refusal =
                Refusal(Cause::TooManyAttempts.because("Too many attempts.", format!("Try again in {when}.")));
            Ok(([(header::RETRY_AFTER, seconds)], refusal).into_response())
        }
    }
}

async fn sign_in(site: &Site, headers: &HeaderMap) -> Result<[(header::HeaderName, String); 1], Refusal> {
    let token = random_token();
    site.yard()
        .execute(Command::Access(access::Command::SignIn { digest: digest(site, &token) }).by(Who::Owner))
        .await?;
    let host = header_text(headers, header::HOST).unwrap_or_default();
    let cookie = Cookie::build((cookie_name(site), token))
        .path("/")
        .http_only(true)
        .same_site(SameSite::Lax)
        .secure(site.trust.is_https(header_text(headers, header::ORIGIN), host))
        .max_age(SESSION_LIFETIME.try_into().expect("it is months long"));
    Ok([(header::SET_COOKIE, cookie.to_string())])
}

async fn sign_out(State(site): State<Arc<Site>>, headers: HeaderMap) -> Result<Response, Refusal> {
    for digest in digests(&site, &headers) {
        site.yard().execute(Command::Access(access::Command::SignOut { digest }).by(Who::Owner)).await?;
    }
    let removal = Cookie::build(cookie_name(&site)).path("/").removal().to_string();
    let session = axum::Json(Session { signed_in: false, has_password: site.password.is_some() });
    Ok(([(header::SET_COOKIE, removal)], session).into_response())
}

/// Cookies ignore ports, so each yard on a computer needs a name of its own.
fn cookie_name(site: &Site) -> String {
    let tag = blake3::Hash::from_bytes(site.yard().home.key.derive("yardarm cookie name"));
    format!("yardarm-{}", &tag.to_hex()[..8])
}

/// The password is part of it, so changing that signs every browser out.
fn digest(site: &Site, token: &str) -> String {
    let key = site.yard().home.key.derive("yardarm sessions");
    blake3::keyed_hash(&key, format!("{token}\n{}", site.password.as_deref().unwrap_or_default()).as_bytes())
        .to_string()
}

fn digests(site: &Site, headers: &HeaderMap) -> Vec<String> {
    // Other apps on localhost set cookies too, and theirs need not be text.
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let (name, cookies) = (cookie_name(site), lines.flat_map(Cookie::split_parse).flatten());
    cookies.filter(|cookie| cookie.name() == name).map(|cookie| digest(site, cookie.value())).collect()
}
