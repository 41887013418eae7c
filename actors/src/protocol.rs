//! What passes between actors, and from actors to the world.

use yardarm_events::*;

use crate::conversation::TurnEffect;
use crate::{access, boxes, captain, conversation, registry, scheduler, task};

#[derive(Clone, Debug)]
pub enum Command {
    Registry(registry::Command),
    Access(access::Command),
    Scheduler(scheduler::Command),
    LocalBox(boxes::Command),
    /// What the Coordinator, a Captain and a task all take.
    Chat(ChatId, conversation::Command),
    Captain(ProjectId, captain::Command),
    Task(TaskId, task::Command),
    /// Only loads the actor, which then takes up its unfinished work.
    Wake(Stream),
}

impl Command {
    pub fn stream(&self) -> Stream {
        match *self {
            Self::Registry(_) => Stream::Registry,
            Self::Access(_) => Stream::Access,
            Self::Scheduler(_) => Stream::Scheduler,
            Self::LocalBox(_) => Stream::LocalBox,
            Self::Chat(chat, _) => Stream::Chat(chat),
            Self::Captain(project, _) => Stream::Chat(ChatId::Captain(project)),
            Self::Task(task, _) => Stream::Chat(ChatId::Task(task)),
            Self::Wake(stream) => stream,
        }
    }

    pub fn by(self, who: Who) -> Request {
        Request { command: self, who, trace: Trace::default(), id: None, confirm: None }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub command: Command,
    pub who: Who,
    pub trace: Trace,
    /// A second request with the same id succeeds and changes nothing.
    pub id: Option<CommandId>,
    /// Sent on once the command has been carried out, now or earlier.
    pub confirm: Option<Box<Command>>,
}

impl Request {
    pub fn traced(self, trace: Trace) -> Self {
        Self { trace, ..self }
    }

    pub fn once(self, id: CommandId) -> Self {
        Self { id: Some(id), ..self }
    }

    pub(crate) fn confirmed_by(self, command: Command) -> Self {
        Self { confirm: Some(Box::new(command)), ..self }
    }
}

/// Work for the world outside the actors. It may be asked for more than once.
#[derive(Clone, Debug)]
pub enum Effect {
    Turn(Box<TurnEffect>),
    /// Unblock this agent when its trouble may have passed.
    WatchAgent {
        agent: Agent,
        block: Block,
    },
}

/// The key of something that an actor has asked for and not yet seen confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pending {
    Delivery(MessageId),
    Slot(Attempt, Priority),
    Run(Attempt),
    Steer(Attempt, MessageId),
    Stop(Attempt),
    Order(TaskId),
    Grant(ChatId, Attempt),
    Halt(ChatId, Attempt),
    Offer(u64),
    Watch(Agent, Position),
}

#[derive(Clone, Debug)]
pub enum Ask {
    /// Goes at once.
    Actor(Request),
    /// Waits for the commit.
    World(Effect),
}

#[derive(Debug, Default)]
pub(crate) struct Decision {
    pub events: Vec<Event>,
    /// An answer to another actor's pending ask. If a crash loses it, that actor asks again.
    pub answer: Option<Command>,
    /// Set when the events belong to another chain than the command's.
    pub trace: Option<Trace>,
}

impl Decision {
    pub fn nothing() -> Self {
        Self::default()
    }
}

impl From<Event> for Decision {
    fn from(event: Event) -> Self {
        vec![event].into()
    }
}

impl From<Vec<Event>> for Decision {
    fn from(events: Vec<Event>) -> Self {
        Self { events, ..Self::default() }
    }
}

impl From<Option<Event>> for Decision {
    fn from(event: Option<Event>) -> Self {
        Vec::from_iter(event).into()
    }
}

pub(crate) type Decided = Result<Decision, crate::Rejection>;

/// A state machine whose state is a fold of its stream. Each also has a `decide` for its commands.
pub(crate) trait Aggregate {
    fn apply(&mut self, envelope: &Envelope);

    /// An event that the state itself calls for. It joins the append that led to this state.
    fn follow_up(&self) -> Option<Event> {
        None
    }

    fn pending(&self, _keys: &mut Vec<Pending>) {}

    /// The request or effect behind one of the keys from `pending`.
    fn ask(&self, key: Pending) -> Ask {
        unreachable!("{key:?} is not pending")
    }
}
