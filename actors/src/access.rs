//! The owner's browser sessions.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use yardarm_events::limits::SESSION_LIFETIME;
use yardarm_events::*;

use crate::protocol::{Aggregate, Decided};

#[derive(Clone, Debug)]
pub enum Command {
    SignIn { digest: String },
    SignOut { digest: String },
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Access {
    sessions: BTreeSet<String>,
}

impl Access {
    pub fn decide(&self, command: Command, now: Timestamp) -> Decided {
        Ok(match command {
            Command::SignIn { digest } => Event::SignedIn { digest, expires: now + SESSION_LIFETIME }.into(),
            Command::SignOut { digest } => {
                self.sessions.contains(&digest).then_some(Event::SignedOut { digest }).into()
            }
        })
    }
}

impl Aggregate for Access {
    fn apply(&mut self, envelope: &Envelope) {
        match &envelope.event {
            Event::SignedIn { digest, .. } => self.sessions.insert(digest.clone()),
            Event::SignedOut { digest } => self.sessions.remove(digest),
            _ => false,
        };
    }
}
