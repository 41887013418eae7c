use yardarm_events::limits::{INTERRUPTED_TURN_RETRIES, QUEUED_MESSAGES};
use yardarm_events::*;

use super::{Command, Conversation, Report, Reported};
use crate::protocol::{Decided, Decision};
use crate::{Cause, scheduler};

impl Conversation {
    pub fn decide(&self, command: Command) -> Decided {
        Ok(match command {
            Command::Receive { message, steer } => self.receive(message, steer)?,
            Command::ReadUpdates { attempt, updates } => {
                let messages = self.queued_ids(|message| updates.contains(&message.id));
                let joined = self.runs(attempt) && !self.is_stopping() && !messages.is_empty();
                joined.then_some(Event::MessagesJoined { messages, report: None }).into()
            }
            Command::Stop => self.stop()?,
            Command::Retry => self.retry()?,
            Command::Admit(attempt) => self.admit(attempt),
            Command::Halt(attempt) => {
                let stoppable = self.runs(attempt) && !self.is_stopping();
                stoppable.then_some(Event::StopRequested {}).into()
            }
            Command::Record(reports) => self.record(reports),
            Command::Abort { attempt, outcome, text } if self.runs(attempt) => Decision {
                events: vec![self.end(outcome, text, None)],
                answer: Some(self.release(attempt)),
                trace: self.running.as_ref().map(|running| running.started),
            },
            Command::Abort { .. } => Decision::nothing(),
            Command::Delivered(message) => {
                let awaited = self.outbox.iter().any(|outgoing| outgoing.message.id == message);
                awaited.then_some(Event::MessageDelivered { message }).into()
            }
        })
    }

    fn receive(&self, message: Message, steer: bool) -> Decided {
        // Updates are never refused: `follow_up` makes room for them.
        let is_request = |message: &Message| message.news.is_none();
        if is_request(&message) && self.inbox.iter().filter(|q| is_request(&q.message)).count() >= QUEUED_MESSAGES {
            let reason = format!("{QUEUED_MESSAGES} messages are already queued here.");
            return Err(Cause::Busy.because(reason, "Wait until the agent has read them."));
        }
        let steer = steer && self.is_running() && !self.is_stopping() && self.converses();
        Ok(Event::MessageReceived { message, steer }.into())
    }

    fn stop(&self) -> Decided {
        if self.is_running() {
            return Ok((!self.is_stopping()).then_some(Event::StopRequested {}).into());
        }
        if !self.is_busy() {
            return Err(Cause::WrongState.because("Nothing is running or queued here.", "There is no need to stop it."));
        }
        // The queued turn begins and ends at once, so its messages stay in the chat and can be retried.
        let (taken, rest) = self.next_messages();
        let mut events = Vec::from_iter((!rest.is_empty()).then_some(Event::MessagesWithdrawn { messages: rest }));
        let ended = Event::TurnEnded { outcome: Outcome::Stopped, text: Text::default(), report: None };
        events.extend([self.start(taken), Event::StopRequested {}, ended]);
        Ok(Decision { events, answer: Some(self.release(self.attempt)), trace: None })
    }

    fn retry(&self) -> Decided {
        if !self.is_busy() && matches!(self.last_outcome, Some(Outcome::Failed(_) | Outcome::Stopped)) {
            return Ok(Event::RetryRequested {}.into());
        }
        Err(Cause::WrongState
            .because("Only a turn that failed or was stopped can be retried.", "Send a message instead."))
    }

    fn admit(&self, attempt: Attempt) -> Decision {
        match self.wish_to_run() {
            Some(trace) if attempt == self.attempt => {
                Decision { events: vec![self.start(self.next_messages().0)], answer: None, trace: Some(trace) }
            }
            _ if self.runs(attempt) => Decision::nothing(),
            _ => Decision { answer: Some(self.release(attempt)), ..Decision::nothing() },
        }
    }

    /// Those that the next turn takes, and those that it leaves.
    fn next_messages(&self) -> (Vec<MessageId>, Vec<MessageId>) {
        let mut taken = self.queued_ids(|_| true);
        let rest =
            if self.converses() { Vec::new() } else { taken.split_off(taken.len().min(usize::from(!self.repeat))) };
        (taken, rest)
    }

    fn start(&self, messages: Vec<MessageId>) -> Event {
        Event::TurnStarted { attempt: self.attempt, turn: self.turn.number + u32::from(!self.repeat), messages }
    }

    /// Words and spend count whenever they come. Anything else counts only for the running attempt.
    fn record(&self, reports: Vec<Reported>) -> Decision {
        let trace = self.running.as_ref().map_or(self.turn.trace, |running| running.started);
        let mut decision = Decision { trace: Some(trace), ..Decision::nothing() };
        let (mut last, mut session, mut total) = (self.last_report, self.session.clone(), self.session_total);
        let mut steers =
            Vec::from_iter(self.inbox.iter().filter(|queued| queued.steer).map(|queued| queued.message.id));
        for Reported { number, attempt, report } in reports {
            if number <= last {
                continue;
            }
            last = number;
            let is_current = self.runs(attempt) && decision.answer.is_none();
            decision.events.push(match report {
                Report::Entry(entry) => Event::EntryAdded { entry, report: number },
                Report::Usage(usage) => {
                    let cost = step_cost(&usage, std::mem::replace(&mut total, usage.total));
                    Event::Charged { cost, usage, report: number }
                }
                Report::Started if is_current => Event::AgentStarted { report: number },
                Report::Session(opened) if is_current && session.as_ref() != Some(&opened) => {
                    (session, total) = (Some(opened.clone()), 0);
                    Event::SessionOpened { session: opened, report: number }
                }
                Report::Steered(id) if is_current && steers.contains(&id) => {
                    steers.retain(|steer| *steer != id);
                    Event::MessagesJoined { messages: vec![id], report: Some(number) }
                }
                Report::Ended { outcome, text } if is_current => {
                    decision.answer = Some(self.release(attempt));
                    self.end(outcome, text, Some(number))
                }
                _ => continue,
            });
        }
        decision
    }

    fn end(&self, outcome: Outcome, text: Text, report: Option<ReportNumber>) -> Event {
        let outcome = match outcome {
            Outcome::Completed => outcome,
            _ if self.is_stopping() => Outcome::Stopped,
            Outcome::Interrupted | Outcome::SessionLost if self.turn.interruptions >= INTERRUPTED_TURN_RETRIES => {
                Outcome::Failed(Failure::Interrupted)
            }
            _ => outcome,
        };
        Event::TurnEnded { outcome, text, report }
    }

    fn release(&self, attempt: Attempt) -> crate::Command {
        crate::Command::Scheduler(scheduler::Command::Release { chat: self.id, attempt })
    }

    fn runs(&self, attempt: Attempt) -> bool {
        self.is_running() && attempt == self.attempt
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.stopping)
    }
}

/// A total below the last one comes from a counter that was reset, so all of it is new.
fn step_cost(usage: &Usage, last_total: Micros) -> Micros {
    match &usage.steps {
        Some(steps) => steps.values().fold(0, |sum, step| sum.saturating_add(step.cost)),
        None => usage.total.checked_sub(last_total).unwrap_or(usage.total),
    }
}
