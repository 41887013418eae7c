//! A task: a conversation with a checkout, which the owner ends by marking it done.

use serde::{Deserialize, Serialize};
use yardarm_events::*;

use crate::conversation::{self, Conversation, TurnOrder};
use crate::protocol::{Aggregate, Decided, Decision};
use crate::{Ask, Cause, Effect, Pending};

#[derive(Clone, Debug)]
pub enum Command {
    Create(TaskSpec, Message),
    /// Changes only what is given.
    Reroute {
        priority: Option<Priority>,
        model: Option<String>,
        effort: Option<Effort>,
    },
    CheckedOut(Checkout),
    Pushed {
        head: String,
        problem: Option<Text>,
        report: Option<ReportNumber>,
    },
    Ask {
        question: Text,
        options: Vec<Text>,
    },
    Summarize {
        summary: Text,
        noop: bool,
    },
    MarkDone,
    Reopen,
}

/// What running a task's turn needs beyond its messages.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Work {
    pub spec: TaskSpec,
    pub checkout: Option<Checkout>,
    /// The newest commit that has reached the project's repo.
    pub pushed: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    id: TaskId,
    conversation: Conversation,
    /// None until it is created.
    work: Option<Work>,
    done: bool,
}

impl Task {
    pub fn new(id: TaskId) -> Self {
        Self { id, conversation: Conversation::new(ChatId::Task(id)), work: None, done: false }
    }

    pub fn decide(&self, command: Command) -> Decided {
        let id = self.id;
        let Some(work) = &self.work else {
            let Command::Create(spec, message) = command else { return Err(self.missing()) };
            return Ok(vec![Event::TaskCreated { spec }, Event::MessageReceived { message, steer: false }].into());
        };
        Ok(match command {
            Command::Create(..) => Decision::nothing(),
            Command::Reroute { priority, model, effort } => {
                let old = &work.spec.route;
                let route = Route {
                    priority: priority.unwrap_or(old.priority),
                    model: model.or_else(|| old.model.clone()),
                    effort: effort.or(old.effort),
                };
                (route != *old).then_some(Event::TaskRouted { route }).into()
            }
            Command::CheckedOut(checkout) => work.checkout.is_none().then_some(Event::CheckedOut { checkout }).into(),
            Command::Pushed { head, problem, report } => report
                .is_none_or(|report| self.conversation.is_new(report))
                .then_some(Event::Pushed { head, problem, report })
                .into(),
            Command::Ask { question, options } => self.in_turn(Event::Asked { question, options })?,
            Command::Summarize { summary, noop } => self.in_turn(Event::Summarized { summary, noop })?,
            Command::MarkDone if self.conversation.is_busy() => {
                let reason = format!("Task {id} is still queued or running.");
                return Err(Cause::WrongState.because(reason, "Stop it first, or wait for its turn to end."));
            }
            Command::MarkDone if self.done => {
                return Err(Cause::WrongState.because(format!("Task {id} is already done."), "Reopen it to go on."));
            }
            Command::MarkDone => Event::MarkedDone {}.into(),
            Command::Reopen if self.done => Event::Reopened {}.into(),
            Command::Reopen => {
                return Err(Cause::WrongState.because(format!("Task {id} is not done."), "Send it a message to go on."));
            }
        })
    }

    pub fn converse(&self, command: conversation::Command) -> Decided {
        use conversation::Command::{Receive, Retry};
        let restarts = matches!(command, Receive { .. } | Retry);
        if restarts && self.work.is_none() {
            return Err(self.missing());
        }
        let mut decision = self.conversation.decide(command)?;
        if restarts && self.done {
            decision.events.insert(0, Event::Reopened {});
        }
        Ok(decision)
    }

    fn in_turn(&self, event: Event) -> Decided {
        if self.conversation.is_running() {
            return Ok(event.into());
        }
        Err(Cause::WrongState.because("This turn has already ended.", "Say it in your reply instead."))
    }

    fn missing(&self) -> crate::Rejection {
        Cause::NotFound.because(format!("There is no task {}.", self.id), "List the tasks.")
    }
}

impl Aggregate for Task {
    fn apply(&mut self, envelope: &Envelope) {
        self.conversation.apply(envelope);
        match (&envelope.event, &mut self.work) {
            (Event::TaskCreated { spec }, work) => {
                *work = Some(Work { spec: spec.clone(), checkout: None, pushed: None })
            }
            (Event::TaskRouted { route }, Some(work)) => work.spec.route = route.clone(),
            (Event::CheckedOut { checkout }, Some(work)) => work.checkout = Some(checkout.clone()),
            (Event::Pushed { head, problem: None, .. }, Some(work)) => work.pushed = Some(head.clone()),
            (Event::MarkedDone {}, _) => self.done = true,
            (Event::Reopened {}, _) => self.done = false,
            _ => {}
        }
    }

    fn follow_up(&self) -> Option<Event> {
        self.conversation.follow_up()
    }

    fn pending(&self, keys: &mut Vec<Pending>) {
        self.conversation.pending(keys);
    }

    fn ask(&self, key: Pending) -> Ask {
        let mut ask = self.conversation.ask(key);
        if let Ask::World(Effect::Turn(effect)) = &mut ask
            && !matches!(effect.order, TurnOrder::Steer(_))
        {
            effect.work = self.work.clone();
        }
        ask
    }
}
