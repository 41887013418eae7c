use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The one shape of every error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{reason}")]
pub struct Rejection {
    pub cause: Cause,
    /// What is wrong.
    pub reason: String,
    /// What to do about it.
    pub fix: String,
}

/// A stable code for programs to branch on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    InvalidInput,
    TooLarge,
    NotFound,
    AlreadyExists,
    WrongState,
    Unauthenticated,
    Forbidden,
    UntrustedHost,
    UntrustedOrigin,
    TooManyAttempts,
    Busy,
    Unavailable,
    Unreadable,
    Timeout,
    Internal,
}

impl Cause {
    pub fn because(self, reason: impl Into<String>, fix: impl Into<String>) -> Rejection {
        Rejection { cause: self, reason: reason.into(), fix: fix.into() }
    }
}

impl From<yardarm_events::log::Closed> for Rejection {
    fn from(closed: yardarm_events::log::Closed) -> Self {
        Cause::Unavailable.because(
            format!("The yard cannot record anything right now: {closed}."),
            "Check the server's output, its disk and NATS if it is used, then try again. Running agents carry on.",
        )
    }
}
