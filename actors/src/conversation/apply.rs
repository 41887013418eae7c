use yardarm_events::limits::QUEUED_UPDATES;
use yardarm_events::*;

use super::{Command, Conversation, Queued, Running, Turn};
use crate::protocol::Aggregate;
use crate::{Ask, Pending, scheduler};

impl Aggregate for Conversation {
    fn apply(&mut self, envelope: &Envelope) {
        self.last_report = self.last_report.max(envelope.event.report().unwrap_or(0));
        match &envelope.event {
            Event::TaskCreated { spec } => {
                self.manager = Some(ChatId::Captain(spec.project));
                self.agent = Some(spec.agent);
                self.priority = spec.route.priority;
            }
            Event::TaskRouted { route } => self.priority = route.priority,
            Event::MessageReceived { message, steer } => {
                self.inbox.push_back(Queued { message: message.clone(), trace: envelope.as_cause(), steer: *steer });
                if message.answers_question(self.is_running()) {
                    self.turn.question = None;
                }
            }
            Event::MessagesJoined { messages, .. } => {
                let joined = self.take(messages);
                self.turn.messages.extend(joined);
            }
            Event::MessagesWithdrawn { messages } => drop(self.take(messages)),
            Event::MessageDelivered { message } => self.outbox.retain(|outgoing| outgoing.message.id != *message),
            Event::TurnStarted { turn, messages, .. } => {
                if !std::mem::take(&mut self.repeat) {
                    self.turn = Turn { number: *turn, ..Turn::default() };
                }
                let taken = self.take(messages);
                self.turn.messages.extend(taken);
                self.running = Some(Running { started: envelope.as_cause(), stopping: false, agent_started: false });
            }
            Event::AgentStarted { .. } => self.running.iter_mut().for_each(|running| running.agent_started = true),
            Event::StopRequested {} => self.running.iter_mut().for_each(|running| running.stopping = true),
            Event::SessionOpened { session, .. } => (self.session, self.session_total) = (Some(session.clone()), 0),
            Event::Charged { usage, .. } => self.session_total = usage.total,
            Event::Asked { question, .. } => self.turn.question = Some(question.clone()),
            Event::Summarized { summary, .. } => {
                (self.turn.summary, self.turn.question) = (Some(summary.clone()), None)
            }
            Event::TurnEnded { outcome, text, .. } => self.ended(*outcome, text, envelope.as_cause()),
            Event::RetryRequested {} => {
                self.repeat = true;
                self.turn.interruptions = 0;
                self.turn.trace = envelope.as_cause();
            }
            _ => {}
        }
    }

    fn follow_up(&self) -> Option<Event> {
        if self.inbox.len() <= QUEUED_UPDATES {
            return None;
        }
        // Making room for many at once keeps this rare.
        let mut messages = self.queued_ids(|message| message.news.is_some());
        messages.truncate(QUEUED_UPDATES / 5);
        (!messages.is_empty()).then_some(Event::MessagesWithdrawn { messages })
    }

    fn pending(&self, keys: &mut Vec<Pending>) {
        keys.extend(self.outbox.iter().map(|outgoing| Pending::Delivery(outgoing.message.id)));
        if self.is_stopping() {
            keys.push(Pending::Stop(self.attempt));
        } else if self.is_running() {
            keys.push(Pending::Run(self.attempt));
            let steers = self.inbox.iter().filter(|queued| queued.steer);
            keys.extend(steers.map(|queued| Pending::Steer(self.attempt, queued.message.id)));
        } else if self.is_busy() {
            keys.push(Pending::Slot(self.attempt, self.priority));
        }
    }

    fn ask(&self, key: Pending) -> Ask {
        match key {
            Pending::Slot(attempt, priority) => {
                let request = scheduler::Command::Request { chat: self.id, attempt, agent: self.agent, priority };
                let trace = self.wish_to_run().unwrap_or_default();
                Ask::Actor(crate::Command::Scheduler(request).by(Who::Yard).traced(trace))
            }
            Pending::Delivery(id) => {
                let outgoing = self.outbox.iter().find(|outgoing| outgoing.message.id == id).expect("it is pending");
                let receive = Command::Receive { message: outgoing.message.clone(), steer: false };
                let request = crate::Command::Chat(outgoing.to, receive).by(outgoing.message.from);
                let delivered = crate::Command::Chat(self.id, Command::Delivered(id));
                Ask::Actor(request.traced(outgoing.trace).once(CommandId::from_bits(id.bits())).confirmed_by(delivered))
            }
            _ => Ask::World(crate::Effect::Turn(self.turn_effect(key).into())),
        }
    }
}

impl Conversation {
    fn take(&mut self, ids: &[MessageId]) -> Vec<Message> {
        let index_of = |inbox: &std::collections::VecDeque<Queued>, id| inbox.iter().position(|q| q.message.id == id);
        ids.iter().filter_map(|id| Some(self.inbox.remove(index_of(&self.inbox, *id)?)?.message)).collect()
    }

    fn ended(&mut self, outcome: Outcome, text: &Text, trace: Trace) {
        self.queue_update(outcome, text, trace);
        self.running = None;
        self.attempt += 1;
        self.turn.trace = trace;
        self.last_outcome = Some(outcome);
        self.repeat = outcome.runs_again();
        // A steer that the agent never confirmed goes with the next turn.
        self.inbox.iter_mut().for_each(|queued| queued.steer = false);
        if !self.id.is_task() {
            self.agent = if let Outcome::Unavailable(agent) = outcome { Some(agent) } else { None };
        }
        match outcome {
            Outcome::Completed => self.turn.messages = Vec::new(),
            Outcome::Interrupted => self.turn.interruptions += 1,
            Outcome::SessionLost => {
                self.turn.interruptions += 1;
                self.session = None;
            }
            Outcome::Stopped | Outcome::Failed(_) | Outcome::Unavailable(_) => {}
        }
    }
}
