//! Decides whose turn runs next.
//!
//! Every turn is granted here, so one brake holds them all. Only tasks count against the slots.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use yardarm_events::*;

use crate::protocol::{Aggregate, Decided};
use crate::{Ask, Pending, conversation};

#[derive(Clone, Debug)]
pub enum Command {
    Request { chat: ChatId, attempt: Attempt, agent: Option<Agent>, priority: Priority },
    Release { chat: ChatId, attempt: Attempt },
    Offer(Capacity),
    Pause { stop_turns: bool },
    Resume,
}

/// Requests that are held back by the same things, so only a lane's first need be looked at.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Lane {
    takes_slot: bool,
    agent: Option<Agent>,
}

/// By priority, then by arrival.
type Place = (Priority, Position);

#[derive(Serialize, Deserialize)]
struct Waiter {
    attempt: Attempt,
    lane: Lane,
    place: Place,
}

#[derive(Serialize, Deserialize)]
struct Holder {
    attempt: Attempt,
    granted: Trace,
    halted: Option<(Who, Trace)>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Scheduler {
    capacity: Capacity,
    paused: bool,
    waiters: HashMap<ChatId, Waiter>,
    lanes: BTreeMap<Lane, BTreeMap<Place, ChatId>>,
    holders: BTreeMap<ChatId, Holder>,
    slots_in_use: u32,
}

impl Scheduler {
    pub fn decide(&self, command: Command) -> Decided {
        Ok(match command {
            Command::Request { chat, attempt, agent, priority } => {
                let requested = Event::SlotRequested { chat, attempt, agent, priority };
                let same_place = self.waiters.get(&chat).is_none_or(|waiter| waiter.place.0 == priority);
                match self.attempt_of(chat) {
                    Some(known) if known > attempt || (known == attempt && same_place) => None.into(),
                    // A crash lost the release of its last attempt.
                    Some(known) if known < attempt => vec![Event::SlotReleased { chat }, requested].into(),
                    _ => requested.into(),
                }
            }
            Command::Release { chat, attempt } => {
                (self.attempt_of(chat) == Some(attempt)).then_some(Event::SlotReleased { chat }).into()
            }
            Command::Offer(capacity) => {
                (capacity != self.capacity).then_some(Event::CapacityChanged { capacity }).into()
            }
            Command::Pause { stop_turns } => {
                (stop_turns || !self.paused).then_some(Event::Paused { stop_turns }).into()
            }
            Command::Resume => self.paused.then_some(Event::Resumed {}).into(),
        })
    }

    fn attempt_of(&self, chat: ChatId) -> Option<Attempt> {
        let waiting = || self.waiters.get(&chat).map(|waiter| waiter.attempt);
        self.holders.get(&chat).map(|holder| holder.attempt).or_else(waiting)
    }

    fn is_open(&self, lane: Lane) -> bool {
        let blocked = lane.agent.is_some_and(|agent| self.capacity.blocked.contains(&agent));
        !self.paused && !blocked && (!lane.takes_slot || self.slots_in_use < self.capacity.slots)
    }

    fn dequeue(&mut self, chat: ChatId) -> Option<Waiter> {
        let waiter = self.waiters.remove(&chat)?;
        self.lanes.get_mut(&waiter.lane)?.remove(&waiter.place);
        Some(waiter)
    }
}

impl Aggregate for Scheduler {
    fn apply(&mut self, envelope: &Envelope) {
        match envelope.event {
            Event::SlotRequested { chat, attempt, agent, priority } => {
                // A change of priority keeps the time of arrival.
                let arrival = self.dequeue(chat).map_or(envelope.position, |waiter| waiter.place.1);
                let (lane, place) = (Lane { takes_slot: chat.is_task(), agent }, (priority, arrival));
                self.lanes.entry(lane).or_default().insert(place, chat);
                self.waiters.insert(chat, Waiter { attempt, lane, place });
            }
            Event::SlotGranted { chat } => {
                if let Some(Waiter { attempt, .. }) = self.dequeue(chat) {
                    self.holders.insert(chat, Holder { attempt, granted: envelope.as_cause(), halted: None });
                    self.slots_in_use += u32::from(chat.is_task());
                }
            }
            Event::SlotReleased { chat } => match self.holders.remove(&chat) {
                Some(_) => self.slots_in_use -= u32::from(chat.is_task()),
                None => drop(self.dequeue(chat)),
            },
            Event::CapacityChanged { ref capacity } => self.capacity = capacity.clone(),
            Event::Paused { stop_turns } => {
                self.paused = true;
                for holder in self.holders.values_mut().filter(|_| stop_turns) {
                    holder.halted = Some((envelope.who, envelope.as_cause()));
                }
            }
            Event::Resumed {} => self.paused = false,
            _ => {}
        }
    }

    fn follow_up(&self) -> Option<Event> {
        let open = self.lanes.iter().filter(|(lane, _)| self.is_open(**lane));
        let (_, &chat) = open.filter_map(|(_, queue)| queue.first_key_value()).min()?;
        Some(Event::SlotGranted { chat })
    }

    /// A grant stays pending until it is released, so after a crash every holder is asked again.
    fn pending(&self, keys: &mut Vec<Pending>) {
        for (&chat, holder) in &self.holders {
            keys.push(Pending::Grant(chat, holder.attempt));
            keys.extend(holder.halted.map(|_| Pending::Halt(chat, holder.attempt)));
        }
    }

    fn ask(&self, key: Pending) -> Ask {
        let (chat, command, (who, trace)) = match key {
            Pending::Grant(chat, attempt) => {
                (chat, conversation::Command::Admit(attempt), (Who::Yard, self.holders[&chat].granted))
            }
            Pending::Halt(chat, attempt) => {
                (chat, conversation::Command::Halt(attempt), self.holders[&chat].halted.expect("it is pending"))
            }
            _ => unreachable!("{key:?} is not the scheduler's"),
        };
        Ask::Actor(crate::Command::Chat(chat, command).by(who).traced(trace))
    }
}
