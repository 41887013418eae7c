//! The web app's files, which are built into the binary.

use axum::http::{Method, Uri, header};
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};
use yardarm_actors::Cause;

use super::Refusal;

static FILES: Dir = include_dir!("$YARDARM_WEB_FILES");

/// Agents' text is shown here, so nothing may load from, or be sent to, anywhere else.
const POLICY: &str = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; \
                      form-action 'self'; frame-ancestors 'none'";

pub async fn serve(method: Method, uri: Uri) -> Result<Response, Refusal> {
    let path = uri.path().trim_start_matches('/');
    // The app has URLs of its own, and they all load its page.
    let is_page = !["api", "mcp", "assets", ".well-known"].iter().any(|reserved| path.starts_with(reserved));
    let file = FILES.get_file(path).or_else(|| FILES.get_file("index.html").filter(|_| is_page));
    let missing = || Cause::NotFound.because("There is nothing at this path.", "See /api/openapi.json.");
    let file = file.filter(|_| method.is_safe()).ok_or_else(missing)?;
    let media_type = mime_guess::from_path(file.path()).first_or_octet_stream();
    // Assets are named by their contents.
    let caching = if path.starts_with("assets/") { "public, max-age=31536000, immutable" } else { "no-cache" };
    let headers = [
        (header::CONTENT_TYPE, media_type.as_ref()),
        (header::CACHE_CONTROL, caching),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    Ok((headers, file.contents()).into_response())
}
