//! Projects' variables: sealed in the log's file, open only in memory, and hidden in any text.

mod redactor;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use chacha20poly1305::aead::Aead;
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use parking_lot::{RwLock, RwLockUpgradableReadGuard};
use yardarm_events::log::Log;
use yardarm_events::{Project, SecretId};

pub use self::redactor::{Redactor, Secret};

/// The key in `secrets.key`. Each use derives its own.
pub struct MasterKey(pub String);

impl MasterKey {
    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(purpose, self.0.as_bytes())
    }
}

pub struct Secrets {
    cipher: XChaCha20Poly1305,
    marker_key: [u8; 32],
    log: Log,
    /// Keys and tokens from outside the log.
    ambient: Vec<Secret>,
    variables: RwLock<BTreeMap<SecretId, Secret>>,
    redactor: RwLock<Arc<Redactor>>,
}

impl Secrets {
    pub async fn open(
        key: &MasterKey,
        log: Log,
        ambient: Vec<Secret>,
        projects: impl Iterator<Item = &Project>,
    ) -> anyhow::Result<Self> {
        let cipher = XChaCha20Poly1305::new(&key.derive("yardarm sealed secrets").into());
        let secrets = Self {
            cipher,
            marker_key: key.derive("yardarm secret markers"),
            log,
            ambient,
            variables: RwLock::default(),
            redactor: RwLock::default(),
        };
        for (name, id) in projects.flat_map(|project| &project.variables) {
            match secrets.log.reader().secret(*id).await?.and_then(|sealed| secrets.unseal(&sealed)) {
                Some(value) => drop(secrets.variables.write().insert(*id, Secret { name: name.clone(), value })),
                None => tracing::warn!("variable {name} was sealed under another secrets.key and must be set again"),
            }
        }
        secrets.refresh_redactor();
        Ok(secrets)
    }

    /// Each value is stored no later than the event that names its id.
    pub fn keep(&self, secrets: Vec<Secret>) -> BTreeMap<String, SecretId> {
        let seal = |secret: Secret| {
            let (id, nonce) = (SecretId::fresh(), rand::random::<[u8; 24]>());
            let sealed =
                self.cipher.encrypt(&nonce.into(), secret.value.as_bytes()).expect("values are limited in size");
            self.log.keep_secret(id, [&nonce[..], &sealed].concat());
            let name = secret.name.clone();
            self.variables.write().insert(id, secret);
            (name, id)
        };
        let ids: BTreeMap<_, _> = secrets.into_iter().map(seal).collect();
        if !ids.is_empty() {
            self.refresh_redactor();
        }
        ids
    }

    /// For values whose command was refused.
    pub fn forget(&self, ids: &BTreeMap<String, SecretId>) {
        self.variables.write().retain(|id, _| !ids.values().any(|forgotten| forgotten == id));
        self.refresh_redactor();
    }

    pub fn conceal(&self, message: &str) -> String {
        self.redactor().conceal(message, &self.marker_key)
    }

    pub fn restore(&self, message: &str) -> String {
        self.redactor().restore(message, &self.marker_key)
    }

    /// A project's variables by name.
    pub fn of(&self, project: &Project) -> anyhow::Result<BTreeMap<String, Secret>> {
        let variables = self.variables.read();
        let open = |(name, id): (&String, &SecretId)| {
            let lost =
                || format!("Variable {name} was sealed under another secrets.key. Restore that key, or set it again.");
            Ok((name.clone(), variables.get(id).with_context(lost)?.clone()))
        };
        project.variables.iter().map(open).collect()
    }

    pub fn redactor(&self) -> Arc<Redactor> {
        self.redactor.read().clone()
    }

    fn unseal(&self, sealed: &[u8]) -> Option<String> {
        let (nonce, sealed) = sealed.split_first_chunk::<24>()?;
        String::from_utf8(self.cipher.decrypt(nonce.into(), sealed).ok()?).ok()
    }

    fn refresh_redactor(&self) {
        // Readers go on with the old one while the new one is built.
        let current = self.redactor.upgradable_read();
        let redactor = Redactor::new(self.ambient.iter().chain(self.variables.read().values()));
        *RwLockUpgradableReadGuard::upgrade(current) = Arc::new(redactor);
    }
}
