//! The box that is this computer: how many tasks it takes, and which agents can run in it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use yardarm_events::*;

use crate::protocol::{Aggregate, Decided};
use crate::{Ask, Effect, Pending, scheduler};

#[derive(Clone, Debug)]
pub enum Command {
    Configure {
        place: Place,
        slots: u32,
    },
    Block {
        agent: Agent,
        block: Block,
    },
    Unblock {
        agent: Agent,
    },
    /// Lets every agent that waits on an install or a login try again, and perhaps the rate-limited ones.
    Recheck {
        timed_too: bool,
    },
    OfferTaken {
        revision: u64,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LocalBox {
    place: Place,
    slots: u32,
    /// Each with the position of its event.
    blocked: BTreeMap<Agent, (Block, Position)>,
    revision: u64,
    taken_revision: u64,
    trace: Trace,
}

impl LocalBox {
    pub fn decide(&self, command: Command) -> Decided {
        Ok(match command {
            Command::Configure { place, slots } => {
                (place != self.place || slots != self.slots).then_some(Event::BoxConfigured { place, slots }).into()
            }
            Command::Block { agent, block } => {
                let known = self.blocked.get(&agent).is_some_and(|(known, _)| *known == block);
                (!known).then_some(Event::AgentBlocked { agent, block }).into()
            }
            Command::Unblock { agent } => {
                self.blocked.contains_key(&agent).then_some(Event::AgentUnblocked { agent }).into()
            }
            Command::Recheck { timed_too } => {
                let freed = self.blocked.iter().filter(|(_, (block, _))| timed_too || block.until.is_none());
                Vec::from_iter(freed.map(|(&agent, _)| Event::AgentUnblocked { agent })).into()
            }
            Command::OfferTaken { revision } => {
                (revision > self.taken_revision).then_some(Event::OfferTaken { revision }).into()
            }
        })
    }
}

impl Aggregate for LocalBox {
    fn apply(&mut self, envelope: &Envelope) {
        match &envelope.event {
            Event::BoxConfigured { place, slots } => (self.place, self.slots) = (place.clone(), *slots),
            Event::AgentBlocked { agent, block } => {
                drop(self.blocked.insert(*agent, (block.clone(), envelope.position)))
            }
            Event::AgentUnblocked { agent } => drop(self.blocked.remove(agent)),
            Event::OfferTaken { revision } => return self.taken_revision = *revision,
            _ => return,
        }
        self.revision = envelope.version;
        self.trace = envelope.as_cause();
    }

    fn pending(&self, keys: &mut Vec<Pending>) {
        keys.extend((self.revision > self.taken_revision).then_some(Pending::Offer(self.revision)));
        keys.extend(self.blocked.iter().map(|(agent, (_, since))| Pending::Watch(*agent, *since)));
    }

    fn ask(&self, key: Pending) -> Ask {
        if let Pending::Watch(agent, _) = key {
            return Ask::World(Effect::WatchAgent { agent, block: self.blocked[&agent].0.clone() });
        }
        let capacity = Capacity { slots: self.slots, blocked: self.blocked.keys().copied().collect() };
        let offer = crate::Command::Scheduler(scheduler::Command::Offer(capacity));
        let taken = crate::Command::LocalBox(Command::OfferTaken { revision: self.revision });
        Ask::Actor(offer.by(Who::Yard).traced(self.trace).confirmed_by(taken))
    }
}
