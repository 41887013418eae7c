//! NATS for outside automation: public events going out, and operations coming in.

mod events;
mod requests;

use std::sync::Arc;

use anyhow::{Context, ensure};
use async_nats::ServerAddr;
use yardarm_events::limits::RESTART_BACKOFF;
use yardarm_events::log::jetstream::Nats;

use crate::Environment;
use crate::yard::Yard;

/// Keeps the log in JetStream, and serves automation there.
pub const LOG_URL: &str = "NATS_URL";
/// Serves automation only, from a yard whose log is in SQLite.
pub const AUTOMATION_URL: &str = "YARDARM_AUTOMATION_NATS_URL";

/// The settings for the servers that this variable names, if it is set.
pub fn settings(variable: &str, environment: &Environment) -> anyhow::Result<Option<Nats>> {
    let Some(urls) = environment.get(variable) else { return Ok(None) };
    // A URL may hold a password, so it is never repeated.
    let servers = urls.split(',').map(|url| url.trim().parse::<ServerAddr>().ok()).collect::<Option<Vec<_>>>();
    let servers =
        servers.with_context(|| format!("{variable} must be URLs such as nats://host:4222, separated by commas"))?;
    let setting = |name: &str| environment.get(&format!("YARDARM_NATS_{name}")).cloned();
    let stream = setting("STREAM").unwrap_or("YARDARM".into());
    let is_name = stream.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    ensure!(is_name, "YARDARM_NATS_STREAM may have only letters, digits, - and _");
    let replicas =
        setting("REPLICAS").map_or(Some(1), |count| count.parse().ok()).filter(|count| (1..=5).contains(count));
    let (name, password) = (servers[0].username().map(unescaped), servers[0].password().map(unescaped));
    let (certificate, key) = (setting("CERT"), setting("KEY_FILE"));
    ensure!(certificate.is_some() == key.is_some(), "YARDARM_NATS_CERT and YARDARM_NATS_KEY_FILE go together");
    Ok(Some(Nats {
        token: setting("TOKEN").or(name.clone().filter(|_| password.is_none())),
        user: setting("USER").zip(setting("PASSWORD")).or(name.zip(password)),
        credentials_file: setting("CREDS").map(Into::into),
        ca_file: setting("CA").map(Into::into),
        client_certificate: certificate.map(Into::into).zip(key.map(Into::into)),
        replicas: replicas.context("YARDARM_NATS_REPLICAS must be a number from 1 to 5")?,
        servers,
        stream,
    }))
}

fn unescaped(part: &str) -> String {
    percent_encoding::percent_decode_str(part).decode_utf8_lossy().into()
}

/// Runs for as long as the yard does. An outage of NATS only delays it.
pub async fn serve(yard: Arc<Yard>, nats: Nats) {
    let mut last_problem = String::new();
    loop {
        let run = async {
            let context = nats.connect().await?;
            tokio::try_join!(events::publish(&yard, &nats, &context), requests::answer(&yard, &nats, context.client()))
        };
        let problem = run.await.err().map(|error| format!("{error:#}")).unwrap_or_default();
        if problem != last_problem {
            tracing::warn!("automation over NATS is held up: {problem}");
        }
        last_problem = problem;
        tokio::time::sleep(RESTART_BACKOFF).await;
    }
}
