//! Carries out conversations' turns.

pub(crate) mod availability;
mod connection;
mod launch;
mod link;
mod prompt;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use yardarm_actors::conversation::TurnEffect;
use yardarm_events::ChatId;

use self::link::{Link, LinkOrder};
use crate::runner::protocol::{Order, SERVER_SOCKET, to_line};
use crate::yard::Yard;

/// Where turns run.
pub trait Boxes: Send + Sync {
    /// Must not wait. The same effect may come again after a restart.
    fn carry_out(&self, yard: &Arc<Yard>, effect: TurnEffect);

    /// Ends a resting chat's agent and whatever it has left running.
    fn retire(&self, _yard: &Yard, _chat: ChatId) {}
}

/// Runs each conversation under a runner on this computer.
#[derive(Default)]
pub struct ThisComputer(Arc<Mutex<Links>>);

#[derive(Default)]
struct Links {
    orders: HashMap<ChatId, mpsc::UnboundedSender<LinkOrder>>,
    /// Chats whose agents are warm and idle, the longest idle first.
    resting: VecDeque<ChatId>,
}

impl Boxes for ThisComputer {
    fn carry_out(&self, yard: &Arc<Yard>, effect: TurnEffect) {
        let (chat, mut links) = (effect.chat, self.0.lock());
        links.resting.retain(|resting| *resting != chat);
        let orders = links.orders.entry(chat).or_insert_with(|| {
            let (sender, orders) = mpsc::unbounded_channel();
            yard.spawn(Link::new(yard.clone(), chat, self.0.clone()).run(orders));
            sender
        });
        let _ = orders.send(LinkOrder::Turn(Box::new(effect)));
    }

    fn retire(&self, yard: &Yard, chat: ChatId) {
        if let Some(orders) = self.0.lock().orders.get(&chat) {
            let _ = orders.send(LinkOrder::Retire);
        } else {
            retire_runner(&yard.home.data.chat(chat));
        }
    }
}

/// For a runner that no server is attached to, if the folder has one.
pub(crate) fn retire_runner(folder: &std::path::Path) {
    if let Ok(mut runner) = crate::runner::connect(folder, SERVER_SOCKET) {
        let _ = std::io::Write::write_all(&mut runner, &to_line(&Order::Retire));
    }
}

impl Links {
    /// A warm agent holds hundreds of megabytes, so only so many are kept.
    fn note_resting(&mut self, chat: ChatId, keep: usize) {
        self.resting.push_back(chat);
        while self.resting.len() > keep {
            let oldest = self.resting.pop_front().and_then(|oldest| self.orders.get(&oldest));
            oldest.map(|orders| orders.send(LinkOrder::Retire));
        }
    }
}
