//! What a conversation asks of its runner.

use yardarm_events::*;

use super::Conversation;
use crate::Pending;
use crate::task::Work;

#[derive(Clone, Debug)]
pub struct TurnEffect {
    pub chat: ChatId,
    pub attempt: Attempt,
    pub order: TurnOrder,
    /// The runner's journal is read from here on.
    pub last_report: ReportNumber,
    /// These two pass to whatever the agent does through its tools.
    pub trace: Trace,
    pub hops: u32,
    pub work: Option<Work>,
}

#[derive(Clone, Debug)]
pub enum TurnOrder {
    Run(RunOrder),
    Steer(Message),
    Stop,
}

#[derive(Clone, Debug)]
pub struct RunOrder {
    pub messages: Vec<Message>,
    pub session: Option<String>,
    pub preface: Option<Preface>,
    /// A runner already has this attempt, so there is only its journal to read.
    pub under_way: bool,
}

/// What the agent must know of its last turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preface {
    Interrupted,
    Stopped,
    Failed,
}

impl Conversation {
    pub(super) fn turn_effect(&self, key: Pending) -> TurnEffect {
        let running = self.running.as_ref().expect("only a running turn asks for effects");
        let order = match key {
            Pending::Stop(_) => TurnOrder::Stop,
            Pending::Steer(_, id) => {
                let queued = self.inbox.iter().find(|queued| queued.message.id == id).expect("it is pending");
                TurnOrder::Steer(queued.message.clone())
            }
            _ => TurnOrder::Run(RunOrder {
                messages: self.turn.messages.clone(),
                session: self.session.clone(),
                preface: match self.last_outcome {
                    None | Some(Outcome::Completed | Outcome::SessionLost) => None,
                    Some(Outcome::Interrupted | Outcome::Unavailable(_)) => Some(Preface::Interrupted),
                    Some(Outcome::Stopped) => Some(Preface::Stopped),
                    Some(Outcome::Failed(_)) => Some(Preface::Failed),
                },
                under_way: running.agent_started,
            }),
        };
        TurnEffect {
            chat: self.id,
            attempt: self.attempt,
            order,
            last_report: self.last_report,
            trace: running.started,
            hops: self.hops(),
            work: None,
        }
    }
}
