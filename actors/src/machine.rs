//! Runs a request through a state machine: decide, apply, append, then ask.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use yardarm_events::limits::REMEMBERED_COMMANDS;
use yardarm_events::*;

use crate::access::Access;
use crate::boxes::LocalBox;
use crate::captain::Captain;
use crate::conversation::Conversation;
use crate::protocol::{Aggregate, Decided, Decision};
use crate::registry::Registry;
use crate::scheduler::Scheduler;
use crate::task::Task;
use crate::{Ask, Command, Pending, Rejection, Request};

#[derive(Serialize, Deserialize)]
enum Machine {
    Registry(Registry),
    Access(Access),
    Scheduler(Scheduler),
    LocalBox(LocalBox),
    /// The Coordinator is a conversation and nothing more.
    Coordinator(Conversation),
    Captain(Captain),
    Task(Task),
}

macro_rules! on_any {
    ($machine:expr, $state:ident => $body:expr) => {
        match $machine {
            Machine::Registry($state) => $body,
            Machine::Access($state) => $body,
            Machine::Scheduler($state) => $body,
            Machine::LocalBox($state) => $body,
            Machine::Coordinator($state) => $body,
            Machine::Captain($state) => $body,
            Machine::Task($state) => $body,
        }
    };
}

impl Machine {
    fn new(stream: Stream) -> Self {
        match stream {
            Stream::Log => unreachable!("the log writes its own stream"),
            Stream::Registry => Self::Registry(Registry::default()),
            Stream::Access => Self::Access(Access::default()),
            Stream::Scheduler => Self::Scheduler(Scheduler::default()),
            Stream::LocalBox => Self::LocalBox(LocalBox::default()),
            Stream::Chat(chat) | Stream::Transcript(chat) => match chat {
                ChatId::Coordinator => Self::Coordinator(Conversation::new(chat)),
                ChatId::Captain(project) => Self::Captain(Captain::new(project)),
                ChatId::Task(task) => Self::Task(Task::new(task)),
            },
        }
    }

    fn decide(&self, command: Command, now: Timestamp) -> Decided {
        match (self, command) {
            (_, Command::Wake(_)) => Ok(Decision::nothing()),
            (Self::Registry(registry), Command::Registry(command)) => registry.decide(command),
            (Self::Access(access), Command::Access(command)) => access.decide(command, now),
            (Self::Scheduler(scheduler), Command::Scheduler(command)) => scheduler.decide(command),
            (Self::LocalBox(local), Command::LocalBox(command)) => local.decide(command),
            (Self::Coordinator(conversation), Command::Chat(_, command)) => conversation.decide(command),
            (Self::Captain(captain), Command::Chat(_, command)) => captain.conversation.decide(command),
            (Self::Captain(captain), Command::Captain(_, command)) => captain.decide(command),
            (Self::Task(task), Command::Chat(_, command)) => task.converse(command),
            (Self::Task(task), Command::Task(_, command)) => task.decide(command),
            (_, command) => unreachable!("{command:?} is routed by its own stream"),
        }
    }
}

/// Where an instance puts its events: the log, or a test's list.
pub trait Appender {
    fn next_position(&self) -> Position;
    fn push(&mut self, envelope: Envelope);
    /// Ends the append, and says whether the actor now awaits something.
    fn enqueue(self, unfinished: bool);
}

#[derive(Debug)]
pub struct Handled {
    pub outcome: Result<(), Rejection>,
    pub asks: Vec<Ask>,
}

/// One stream's machine, with the bookkeeping that all machines share.
#[derive(Serialize, Deserialize)]
pub struct Instance {
    stream: Stream,
    machine: Machine,
    version: u64,
    transcript_version: u64,
    /// What its latest event leads to.
    latest: Trace,
    commands: [IndexSet<CommandId>; 2],
    /// What has been asked for since loading and is still pending, sorted.
    #[serde(skip)]
    asked: Vec<Pending>,
}

impl Instance {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream,
            machine: Machine::new(stream),
            version: 0,
            transcript_version: 0,
            latest: Trace::default(),
            commands: Default::default(),
            asked: Vec::new(),
        }
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn position(&self) -> Position {
        self.latest.cause
    }

    pub fn latest(&self) -> Trace {
        self.latest
    }

    pub fn is_unfinished(&self) -> bool {
        !self.asked.is_empty()
    }

    /// Takes every event of the stream, and of a chat's transcript at least the last.
    pub fn apply(&mut self, envelope: &Envelope) {
        match envelope.stream {
            Stream::Transcript(_) => self.transcript_version = envelope.version,
            _ => self.version = envelope.version,
        }
        if envelope.position > self.position() {
            self.latest = envelope.as_cause();
        }
        if let Some(id) = envelope.command {
            // Two generations, so that forgetting the oldest ids costs nothing per command.
            if self.commands[0].len() == REMEMBERED_COMMANDS {
                self.commands.swap(0, 1);
                self.commands[0].clear();
            }
            self.commands[0].insert(id);
        }
        on_any!(&mut self.machine, state => state.apply(envelope));
    }

    /// What is pending and has not been asked for since loading. Start-up and normal running share this.
    pub fn take_asks(&mut self) -> Vec<Ask> {
        let mut pending = Vec::with_capacity(self.asked.len() + 1);
        on_any!(&self.machine, state => state.pending(&mut pending));
        pending.sort_unstable();
        let mut asked = self.asked.iter().peekable();
        let new = pending.iter().filter(|key| {
            while asked.next_if(|earlier| earlier < key).is_some() {}
            asked.peek() != Some(key)
        });
        let asks = new.map(|key| on_any!(&self.machine, state => state.ask(*key))).collect();
        self.asked = pending;
        asks
    }

    /// `begin` is called only if there is something to append.
    pub fn handle<A: Appender>(&mut self, request: Request, now: Timestamp, begin: impl FnOnce() -> A) -> Handled {
        let Request { command, who, trace, id, confirm } = request;
        let repeated = id.is_some_and(|id| self.commands.iter().any(|seen| seen.contains(&id)));
        let decision = if repeated { Ok(Decision::nothing()) } else { self.machine.decide(command, now) };
        let decision = match decision {
            Ok(decision) => decision,
            Err(rejection) => return Handled { outcome: Err(rejection), asks: Vec::new() },
        };

        let mut trace = decision.trace.unwrap_or(trace);
        let mut asks = Vec::new();
        if !decision.events.is_empty() {
            let mut append = begin();
            if trace.root == 0 {
                trace.root = append.next_position();
            }
            let (mut events, mut command) = (decision.events.into_iter(), id);
            while let Some(event) = events.next().or_else(|| on_any!(&self.machine, state => state.follow_up())) {
                let (stream, version) = match (self.stream, &event) {
                    (Stream::Chat(chat), Event::EntryAdded { .. }) => {
                        (Stream::Transcript(chat), self.transcript_version + 1)
                    }
                    _ => (self.stream, self.version + 1),
                };
                let (position, command) = (append.next_position(), command.take());
                let envelope =
                    Envelope { position, stream, version, time: now, who, trace, command, event, unfinished: None };
                self.apply(&envelope);
                append.push(envelope);
            }
            trace = self.latest;
            asks = self.take_asks();
            append.enqueue(self.is_unfinished());
        }
        // Answers go first: a slot is given back before the next one is asked for.
        let answers = decision.answer.into_iter().chain(confirm.map(|command| *command));
        asks.splice(..0, answers.map(|command| Ask::Actor(command.by(Who::Yard).traced(trace))));
        Handled { outcome: Ok(()), asks }
    }

    /// What an actor that cannot be read owes another: a slot granted to it must go back.
    pub(crate) fn answer_as_absent(request: Request, now: Timestamp) -> Option<Request> {
        let decision = Machine::new(request.command.stream()).decide(request.command, now).ok()?;
        Some(decision.answer?.by(Who::Yard).traced(request.trace))
    }
}
