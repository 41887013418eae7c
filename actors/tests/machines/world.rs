//! All of a yard's machines on an in-memory log, stepped by hand.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use yardarm_actors::conversation::{self, Report, Reported};
use yardarm_actors::{Appender, Ask, Command, Effect, Instance, Rejection, Request, boxes, task};
use yardarm_events::*;

/// The log can end only between these.
type Append = Vec<Envelope>;

#[derive(Default)]
pub struct World {
    pub log: Vec<Append>,
    instances: BTreeMap<Stream, Instance>,
    pub mailboxes: BTreeMap<Stream, VecDeque<Request>>,
    /// Effects that wait for the commit.
    pub held: VecDeque<Effect>,
}

struct Appending<'a>(&'a mut Vec<Append>, Vec<Envelope>);

impl Appender for Appending<'_> {
    fn next_position(&self) -> Position {
        let last = self.1.last().or(self.0.last().and_then(|append| append.last()));
        last.map_or(1, |envelope| envelope.position + 1)
    }

    fn push(&mut self, envelope: Envelope) {
        self.1.push(envelope);
    }

    fn enqueue(mut self, unfinished: bool) {
        self.1.last_mut().unwrap().unfinished = Some(unfinished);
        self.0.push(self.1);
    }
}

impl World {
    pub fn with_slots(slots: u32) -> Self {
        let mut world = Self::default();
        world.run(Command::LocalBox(boxes::Command::Configure { place: Place::default(), slots })).unwrap();
        world
    }

    pub fn envelopes(&self) -> impl DoubleEndedIterator<Item = &Envelope> {
        self.log.iter().flatten()
    }

    pub fn post(&mut self, request: Request) {
        self.mailboxes.entry(request.command.stream()).or_default().push_back(request);
    }

    /// Handles the first request in this stream's mailbox.
    pub fn step(&mut self, stream: Stream) -> (Option<CommandId>, Result<(), Rejection>) {
        let mailbox = self.mailboxes.get_mut(&stream).unwrap();
        let request = mailbox.pop_front().unwrap();
        if mailbox.is_empty() {
            self.mailboxes.remove(&stream);
        }
        if !self.instances.contains_key(&stream) {
            self.load(stream);
        }
        let (id, log) = (request.id, &mut self.log);
        let handled =
            self.instances.get_mut(&stream).unwrap().handle(request, Timestamp(0), || Appending(log, Vec::new()));
        self.dispatch(handled.asks);
        (id, handled.outcome)
    }

    /// Runs an owner's command and all that follows from it.
    pub fn run(&mut self, command: Command) -> Result<(), Rejection> {
        let stream = command.stream();
        self.post(command.by(Who::Owner));
        let (_, outcome) = self.step(stream);
        while let Some(&stream) = self.mailboxes.keys().next() {
            self.step(stream).1.unwrap();
        }
        outcome
    }

    pub fn unload_resting(&mut self) {
        self.instances.retain(|_, instance| instance.is_unfinished());
    }

    /// Keeps only this many appends, forgets everything else, and runs start-up.
    pub fn crash(&mut self, kept: usize) {
        *self = Self { log: self.log[..kept].to_vec(), ..Self::default() };
        self.unfinished().into_iter().for_each(|stream| self.load(stream));
    }

    pub fn unfinished(&self) -> BTreeSet<Stream> {
        let actor = |stream| if let Stream::Transcript(chat) = stream { Stream::Chat(chat) } else { stream };
        let flags = BTreeMap::from_iter(self.envelopes().filter_map(|it| Some((actor(it.stream), it.unfinished?))));
        flags.into_iter().filter_map(|(stream, unfinished)| unfinished.then_some(stream)).collect()
    }

    fn load(&mut self, stream: Stream) {
        let mut instance = Instance::new(stream);
        self.envelopes().filter(|envelope| envelope.stream == stream).for_each(|envelope| instance.apply(envelope));
        let is_own_transcript =
            |it: &&Envelope| matches!(it.stream, Stream::Transcript(chat) if Stream::Chat(chat) == stream);
        self.envelopes().rfind(is_own_transcript).into_iter().for_each(|envelope| instance.apply(envelope));
        let asks = instance.take_asks();
        self.instances.insert(stream, instance);
        self.dispatch(asks);
    }

    fn dispatch(&mut self, asks: Vec<Ask>) {
        for ask in asks {
            match ask {
                Ask::Actor(request) => self.post(request),
                Ask::World(effect) => self.held.push_back(effect),
            }
        }
    }
}

pub fn message(number: u64, from: Who, hops: u32) -> Message {
    Message { id: MessageId::from_bits(number), from, text: "text".into(), news: None, wakes: true, hops }
}

pub fn new_task(number: u64, project: u64, agent: Agent, priority: Priority) -> NewTask {
    let route = Route { priority, ..Route::default() };
    let spec = TaskSpec { project: ProjectId::from_bits(project), title: "title".into(), agent, route };
    NewTask { id: TaskId::from_bits(number), spec, prompt: message(number, Who::Owner, 0) }
}

pub fn create(NewTask { id, spec, prompt }: NewTask) -> Command {
    Command::Task(id, task::Command::Create(spec, prompt))
}

pub fn receive(chat: ChatId, message: Message, steer: bool) -> Command {
    Command::Chat(chat, conversation::Command::Receive { message, steer })
}

pub fn ended(number: ReportNumber, attempt: Attempt, outcome: Outcome) -> Reported {
    Reported { number, attempt, report: Report::Ended { outcome, text: "reply".into() } }
}

pub fn record(chat: ChatId, reports: impl Into<Vec<Reported>>) -> Command {
    Command::Chat(chat, conversation::Command::Record(reports.into()))
}
