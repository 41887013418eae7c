//! A project's Captain: a conversation, and the batches of tasks that the project has ordered.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use yardarm_events::*;

use crate::conversation::Conversation;
use crate::protocol::{Aggregate, Decided};
use crate::{Ask, Pending, task};

#[derive(Clone, Debug)]
pub enum Command {
    /// All or none: one event holds them all, and each task is created from it.
    Order(Vec<NewTask>),
    OrderFilled(TaskId),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Captain {
    project: ProjectId,
    pub conversation: Conversation,
    orders: BTreeMap<TaskId, (NewTask, Trace)>,
}

impl Captain {
    pub fn new(project: ProjectId) -> Self {
        Self { project, conversation: Conversation::new(ChatId::Captain(project)), orders: BTreeMap::new() }
    }

    pub fn decide(&self, command: Command) -> Decided {
        Ok(match command {
            Command::Order(tasks) => Event::TasksOrdered { tasks }.into(),
            Command::OrderFilled(task) => self.orders.contains_key(&task).then_some(Event::OrderFilled { task }).into(),
        })
    }
}

impl Aggregate for Captain {
    fn apply(&mut self, envelope: &Envelope) {
        match &envelope.event {
            Event::TasksOrdered { tasks } => {
                self.orders.extend(tasks.iter().map(|task| (task.id, (task.clone(), envelope.as_cause()))));
            }
            Event::OrderFilled { task } => drop(self.orders.remove(task)),
            _ => self.conversation.apply(envelope),
        }
    }

    fn follow_up(&self) -> Option<Event> {
        self.conversation.follow_up()
    }

    /// One order at a time, so that tasks join the queue in the order in which they were listed.
    fn pending(&self, keys: &mut Vec<Pending>) {
        self.conversation.pending(keys);
        keys.extend(self.orders.keys().next().copied().map(Pending::Order));
    }

    fn ask(&self, key: Pending) -> Ask {
        let Pending::Order(id) = key else { return self.conversation.ask(key) };
        let (task, trace) = &self.orders[&id];
        let create = crate::Command::Task(id, task::Command::Create(task.spec.clone(), task.prompt.clone()));
        let filled = crate::Command::Captain(self.project, Command::OrderFilled(id));
        Ask::Actor(create.by(task.prompt.from).traced(*trace).confirmed_by(filled))
    }
}
