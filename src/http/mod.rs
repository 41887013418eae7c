//! HTTP: REST, the event stream, MCP and the web app, behind one guard.

mod guard;
mod metrics;
pub mod openapi;
mod rest;
mod session;
mod stream;
mod web;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Extension, Router};
use futures_util::FutureExt;
use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::sync::watch;
use tower_http::compression::CompressionLayer;
use yardarm_actors::{Cause, Rejection};
use yardarm_events::limits::REQUEST_BYTES;

use crate::access::{Throttle, Trust};
use crate::mcp::ToolServer;
use crate::operations::{self, Call, Caller, wire};
use crate::yard::Yard;

pub struct Site {
    /// Replaced when start-up runs again.
    pub yard: watch::Receiver<Arc<Yard>>,
    pub trust: Trust,
    pub password: Option<String>,
    pub throttle: Mutex<Throttle>,
}

impl Site {
    fn yard(&self) -> Arc<Yard> {
        self.yard.borrow().clone()
    }
}

pub fn router(site: Arc<Site>) -> Router {
    rest::routes()
        .merge(session::routes())
        .route("/api/stream", get(stream::stream))
        .route("/api/openapi.json", get(async || axum::Json(openapi::document())))
        .route("/healthz", get(health))
        .route("/metrics", get(metrics::metrics))
        .route("/mcp", any(mcp))
        .fallback(web::serve.layer(CompressionLayer::new()))
        .method_not_allowed_fallback(async || {
            let refusal = Cause::InvalidInput.because("This path does not take that method.", "See /api/openapi.json.");
            (StatusCode::METHOD_NOT_ALLOWED, Refusal(refusal))
        })
        .layer(axum::middleware::from_fn_with_state(site.clone(), guard::guard))
        .with_state(site)
}

async fn health(site: State<Arc<Site>>) -> Result<&'static str, Refusal> {
    site.yard().log.flush().await.map(|_| "ok\n").map_err(|_| {
        Refusal(Cause::Unavailable.because("The yard cannot record anything right now.", "See the server's output."))
    })
}

/// For the owner and API tokens. Agents reach their tools through their runners.
async fn mcp(State(site): State<Arc<Site>>, Extension(caller): Extension<Caller>, request: Request) -> Response {
    let call = Arc::new(move |name: String, arguments| {
        let call = Call::new(site.yard(), caller, None);
        async move { operations::call_tool(call, &name, arguments).await }.boxed()
    });
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(REQUEST_BYTES)
        // The guard has checked the host already.
        .disable_allowed_hosts();
    let server = move || Ok(ToolServer { tools: operations::tools_for(&caller).into(), call: call.clone() });
    StreamableHttpService::new(server, Arc::<NeverSessionManager>::default(), config)
        .handle(request)
        .await
        .into_response()
}

pub struct Refusal(Rejection);

impl From<Rejection> for Refusal {
    fn from(rejection: Rejection) -> Self {
        Self(rejection)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self.0.cause {
            Cause::InvalidInput => StatusCode::BAD_REQUEST,
            Cause::Unauthenticated => StatusCode::UNAUTHORIZED,
            Cause::Forbidden | Cause::UntrustedHost | Cause::UntrustedOrigin => StatusCode::FORBIDDEN,
            Cause::NotFound => StatusCode::NOT_FOUND,
            Cause::AlreadyExists | Cause::WrongState | Cause::Unreadable => StatusCode::CONFLICT,
            Cause::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Cause::TooManyAttempts | Cause::Busy => StatusCode::TOO_MANY_REQUESTS,
            Cause::Unavailable | Cause::Timeout => StatusCode::SERVICE_UNAVAILABLE,
            Cause::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let challenge = (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, axum::Json(wire::ErrorBody { error: self.0 })).into_response()
    }
}
