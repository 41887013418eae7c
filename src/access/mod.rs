//! Who may reach the server: addresses, the password, and sign-in links.

pub mod password;
mod throttle;
mod trust;

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;
use yardarm_events::limits::SIGN_IN_LINK_LIFETIME;

pub use self::throttle::Throttle;
pub use self::trust::Trust;

/// Codes that each sign one browser in. They are kept only in memory, and only as hashes.
#[derive(Default)]
pub struct SignInLinks(Mutex<HashMap<blake3::Hash, Instant>>);

impl SignInLinks {
    /// The path and query of a new link.
    pub fn make(&self) -> String {
        let code = &crate::data_dir::random_token()[..32];
        let mut links = self.0.lock();
        links.retain(|_, made| made.elapsed() < SIGN_IN_LINK_LIFETIME);
        links.insert(blake3::hash(code.as_bytes()), Instant::now());
        format!("/sign-in?code={code}")
    }

    pub fn redeem(&self, code: &str) -> bool {
        self.0.lock().remove(&blake3::hash(code.as_bytes())).is_some_and(|made| made.elapsed() < SIGN_IN_LINK_LIFETIME)
    }
}

/// Takes the same time wherever the two differ, because hashes compare in constant time.
pub fn same_secret(given: &str, known: &str) -> bool {
    blake3::hash(given.as_bytes()) == blake3::hash(known.as_bytes())
}
