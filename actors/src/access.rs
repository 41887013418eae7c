//! The owner's browser sessions and API tokens.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use yardarm_events::limits::SESSION_LIFETIME;
use yardarm_events::*;

use crate::Cause;
use crate::protocol::{Aggregate, Decided};

#[derive(Clone, Debug)]
pub enum Command {
    SignIn { digest: String },
    SignOut { digest: String },
    CreateToken(ApiToken),
    RevokeToken(TokenId),
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Access {
    sessions: BTreeSet<String>,
    tokens: BTreeMap<TokenId, String>,
}

impl Access {
    pub fn decide(&self, command: Command, now: Timestamp) -> Decided {
        Ok(match command {
            Command::SignIn { digest } => Event::SignedIn { digest, expires: now + SESSION_LIFETIME }.into(),
            Command::CreateToken(token) if self.tokens.values().any(|name| *name == token.name) => {
                let reason = format!("There is already a token named {}.", token.name);
                return Err(Cause::AlreadyExists.because(reason, "Revoke it, or choose another name."));
            }
            Command::CreateToken(token) => Event::TokenCreated { token }.into(),
            Command::RevokeToken(token) => {
                self.tokens.contains_key(&token).then_some(Event::TokenRevoked { token }).into()
            }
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
            Event::TokenCreated { token } => self.tokens.insert(token.id, token.name.clone()).is_none(),
            Event::TokenRevoked { token } => self.tokens.remove(token).is_some(),
            _ => false,
        };
    }
}
