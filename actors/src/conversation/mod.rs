//! The conversation machine that the Coordinator, the Captains and the tasks share:
//! an inbox, one turn at a time, and an update for the manager above when a turn ends.

mod apply;
mod decide;
mod effect;
mod update;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use yardarm_events::*;

pub use self::effect::{Preface, RunOrder, TurnEffect, TurnOrder};

#[derive(Clone, Debug)]
pub enum Command {
    /// With `steer` it goes into the running turn, if there is one and the agent can take it.
    Receive {
        message: Message,
        steer: bool,
    },
    /// The running turn has learnt what these queued updates say, so they need start no other.
    ReadUpdates {
        attempt: Attempt,
        updates: Vec<MessageId>,
    },
    Stop,
    Retry,
    Admit(Attempt),
    /// The yard's brake.
    Halt(Attempt),
    Record(Vec<Reported>),
    /// Ends an attempt that no runner can report on.
    Abort {
        attempt: Attempt,
        outcome: Outcome,
        text: Text,
    },
    Delivered(MessageId),
}

#[derive(Clone, Debug)]
pub struct Reported {
    pub number: ReportNumber,
    pub attempt: Attempt,
    pub report: Report,
}

/// What any agent can tell the yard.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Started,
    Session(String),
    Entry(Entry),
    Usage(Usage),
    Steered(MessageId),
    Ended { outcome: Outcome, text: Text },
}

#[derive(Clone, Serialize, Deserialize)]
struct Queued {
    message: Message,
    trace: Trace,
    steer: bool,
}

#[derive(Serialize, Deserialize)]
struct Running {
    started: Trace,
    stopping: bool,
    agent_started: bool,
}

/// The running turn, or the last one.
#[derive(Default, Serialize, Deserialize)]
struct Turn {
    number: u32,
    /// Dropped once it completes.
    messages: Vec<Message>,
    trace: Trace,
    interruptions: u32,
    question: Option<Text>,
    summary: Option<Text>,
}

#[derive(Serialize, Deserialize)]
struct Outgoing {
    to: ChatId,
    message: Message,
    trace: Trace,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Conversation {
    id: ChatId,
    manager: Option<ChatId>,
    /// A task's agent. A manager's comes from the settings, and is known only while it is unavailable.
    agent: Option<Agent>,
    priority: Priority,
    inbox: VecDeque<Queued>,
    /// The one that is running, or else the next.
    attempt: Attempt,
    running: Option<Running>,
    turn: Turn,
    last_outcome: Option<Outcome>,
    /// The last turn is to run again.
    repeat: bool,
    session: Option<String>,
    session_total: Micros,
    last_report: ReportNumber,
    outbox: Vec<Outgoing>,
}

impl Conversation {
    pub fn new(id: ChatId) -> Self {
        Self {
            id,
            manager: matches!(id, ChatId::Captain(_)).then_some(ChatId::Coordinator),
            agent: None,
            priority: Priority::Normal,
            inbox: VecDeque::new(),
            attempt: 1,
            running: None,
            turn: Turn::default(),
            last_outcome: None,
            repeat: false,
            session: None,
            session_total: 0,
            last_report: 0,
            outbox: Vec::new(),
        }
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn is_busy(&self) -> bool {
        self.is_running() || self.wish_to_run().is_some()
    }

    pub fn is_new(&self, report: ReportNumber) -> bool {
        report > self.last_report
    }

    /// The trace of whatever calls for a turn, while none is running.
    fn wish_to_run(&self) -> Option<Trace> {
        match (&self.running, self.repeat) {
            (Some(_), _) => None,
            (None, true) => Some(self.turn.trace),
            (None, false) => self.inbox.iter().find(|queued| queued.message.wakes).map(|queued| queued.trace),
        }
    }

    fn converses(&self) -> bool {
        self.agent.is_none_or(Agent::converses)
    }

    fn queued_ids(&self, wanted: impl Fn(&Message) -> bool) -> Vec<MessageId> {
        self.inbox.iter().map(|queued| &queued.message).filter(|message| wanted(message)).map(|m| m.id).collect()
    }
}
