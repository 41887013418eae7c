use std::ops::Add;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{CommandId, Event, Stream, Who};

/// An event's place in the whole log, counted from 1.
pub type Position = u64;

/// Milliseconds since 1970.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn now() -> Self {
        Self(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64)
    }

    /// Zero if `later` is not later.
    pub fn until(self, later: Self) -> Duration {
        Duration::from_millis(later.0.saturating_sub(self.0).max(0) as u64)
    }
}

impl Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.as_millis() as i64))
    }
}

/// Why something happens: the event just before it, and the first event of its chain.
/// Both are 0 for a request from outside, which begins a chain.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trace {
    pub cause: Position,
    pub root: Position,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Envelope {
    pub position: Position,
    pub stream: Stream,
    /// Its place in its stream, counted from 1.
    pub version: u64,
    pub time: Timestamp,
    pub who: Who,
    pub trace: Trace,
    /// Set on the first event of a command that may be retried.
    pub command: Option<CommandId>,
    pub event: Event,
    /// Set on the last event of an append: whether its actor then awaits something.
    pub unfinished: Option<bool>,
}

impl Envelope {
    /// The trace of anything that this event leads to.
    pub fn as_cause(&self) -> Trace {
        Trace { cause: self.position, root: self.trace.root }
    }
}
