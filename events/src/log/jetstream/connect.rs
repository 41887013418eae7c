//! How to reach NATS.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use async_nats::jetstream::stream::{Config, Stream};
use async_nats::jetstream::{self, Context};
use async_nats::{ConnectOptions, ServerAddr};

use super::nats_error;
use crate::limits::NATS_TIMEOUT;
use crate::log::LogError;

#[derive(Clone)]
pub struct Nats {
    pub servers: Vec<ServerAddr>,
    /// The log's. In lower case it also begins every subject.
    pub stream: String,
    pub replicas: usize,
    pub user: Option<(String, String)>,
    pub token: Option<String>,
    pub credentials_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
    /// A certificate and its key.
    pub client_certificate: Option<(PathBuf, PathBuf)>,
}

/// One process's claim on a JetStream log. It outlives each opening, so that a process which has been
/// replaced as leader never takes the lead back.
pub struct JetStream {
    pub nats: Nats,
    pub(in crate::log) server: String,
    has_led: AtomicBool,
}

impl JetStream {
    pub fn new(nats: Nats) -> Self {
        Self { nats, server: format!("{:016x}", rand::random::<u64>()), has_led: AtomicBool::new(false) }
    }

    pub(super) fn has_led(&self) -> bool {
        self.has_led.load(SeqCst)
    }

    pub(in crate::log) fn note_leading(&self) {
        self.has_led.store(true, SeqCst);
    }
}

impl Nats {
    pub fn subject(&self, rest: &str) -> String {
        format!("{}.{rest}", self.stream.to_lowercase())
    }

    pub async fn connect(&self) -> Result<Context, LogError> {
        let mut options = ConnectOptions::new().name("yardarm").connection_timeout(NATS_TIMEOUT);
        if let Some((user, password)) = self.user.clone() {
            options = options.user_and_password(user, password);
        }
        if let Some(token) = self.token.clone() {
            options = options.token(token);
        }
        if let Some(file) = &self.credentials_file {
            let unusable = |error| LogError::Refused(format!("{} cannot be used: {error}", file.display()));
            options = options.credentials_file(file).await.map_err(unusable)?;
        }
        if let Some(file) = self.ca_file.clone() {
            options = options.add_root_certificates(file).require_tls(true);
        }
        if let Some((certificate, key)) = self.client_certificate.clone() {
            options = options.add_client_certificate(certificate, key).require_tls(true);
        }
        let places =
            Vec::from_iter(self.servers.iter().map(|server| format!("{}:{}", server.host(), server.port()))).join(", ");
        let connecting = tokio::time::timeout(2 * NATS_TIMEOUT, options.connect(self.servers.clone())).await;
        let client =
            connecting.map_err(|_| "it did not answer".to_owned()).and_then(|it| it.map_err(|error| error.to_string()));
        let client = client.map_err(|error| nats_error(format!("could not connect to {places}: {error}")))?;
        Ok(jetstream::ContextBuilder::new().timeout(NATS_TIMEOUT).build(client))
    }

    /// Made if it is not there.
    pub async fn stream(&self, context: &Context, name: &str, subject: &str) -> Result<Stream, LogError> {
        let config = Config {
            name: name.into(),
            subjects: vec![subject.into()],
            num_replicas: self.replicas,
            ..Config::default()
        };
        context
            .get_or_create_stream(config)
            .await
            .map_err(|error| nats_error(format!("could not open stream {name}: {error}")))
    }
}
