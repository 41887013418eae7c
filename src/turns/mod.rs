//! Carries out conversations' turns.

pub(crate) mod availability;
mod connection;
mod launch;
mod link;
mod prompt;
pub(crate) mod push;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use yardarm_actors::conversation::{TurnEffect, TurnOrder};
use yardarm_events::{Attempt, ChatId};

use self::link::{Link, LinkOrder};
use crate::runner::protocol::{Order, SERVER_SOCKET, to_line};
use crate::yard::Yard;

/// Where turns run.
pub trait Boxes: Send + Sync {
    /// Must not wait. The same effect may come again after a restart.
    fn carry_out(&self, yard: &Arc<Yard>, effect: TurnEffect);

    /// At start-up: takes charge of the runners that an earlier server left between turns.
    fn adopt(&self, _yard: &Arc<Yard>) {}

    /// Chats that have processes though no turn is running: a warm agent, a dev server.
    fn lingering(&self) -> Vec<ChatId> {
        Vec::new()
    }

    /// Ends a chat's agent and whatever it has left running, once its turn is over. With no chat, every chat's.
    fn retire(&self, _chat: Option<ChatId>) {}
}

/// Runs each conversation under a runner on this computer.
#[derive(Default)]
pub struct ThisComputer(Arc<Mutex<Links>>);

#[derive(Default)]
struct Links {
    handles: HashMap<ChatId, LinkHandle>,
    /// The longest idle first.
    lingering: VecDeque<ChatId>,
}

struct LinkHandle {
    orders: mpsc::UnboundedSender<LinkOrder>,
    /// The last attempt to be stopped. It reaches a link that is too busy to read orders.
    stopped: watch::Sender<Attempt>,
}

impl ThisComputer {
    fn tell(&self, yard: &Arc<Yard>, chat: ChatId, order: LinkOrder) {
        let mut links = self.0.lock();
        links.lingering.retain(|lingering| *lingering != chat);
        let handle = links.handles.entry(chat).or_insert_with(|| {
            let ((orders, inbox), stopped) = (mpsc::unbounded_channel(), watch::Sender::new(0));
            yard.spawn(Link::new(yard.clone(), chat, self.0.clone(), stopped.subscribe()).run(inbox));
            LinkHandle { orders, stopped }
        });
        if let LinkOrder::Turn(effect) = &order
            && matches!(effect.order, TurnOrder::Stop)
        {
            handle.stopped.send_replace(effect.attempt);
        }
        let _ = handle.orders.send(order);
    }
}

impl Boxes for ThisComputer {
    fn carry_out(&self, yard: &Arc<Yard>, effect: TurnEffect) {
        // A turn on another host is out of reach, not dead. It is never started again here unless it is stopped.
        if yard.views.directory().other_host_at(effect.trace.cause).is_none() || matches!(effect.order, TurnOrder::Stop)
        {
            self.tell(yard, effect.chat, LinkOrder::Turn(Box::new(effect)));
        }
    }

    fn adopt(&self, yard: &Arc<Yard>) {
        let marks = std::fs::read_dir(yard.workspace.runners()).into_iter().flatten().flatten();
        for chat in marks.filter_map(|mark| mark.file_name().to_str()?.parse().ok()) {
            self.tell(yard, chat, LinkOrder::Adopt);
        }
    }

    fn lingering(&self) -> Vec<ChatId> {
        self.0.lock().lingering.iter().copied().collect()
    }

    fn retire(&self, chat: Option<ChatId>) {
        let mut links = self.0.lock();
        links.lingering.retain(|lingering| chat.is_some_and(|chat| chat != *lingering));
        for (_, handle) in links.handles.iter().filter(|(linked, _)| chat.is_none_or(|chat| chat == **linked)) {
            let _ = handle.orders.send(LinkOrder::Retire);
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
    fn note_lingering(&mut self, chat: ChatId, keep: usize) {
        self.lingering.retain(|lingering| *lingering != chat);
        self.lingering.push_back(chat);
        while self.lingering.len() > keep {
            let oldest = self.lingering.pop_front().and_then(|oldest| self.handles.get(&oldest));
            oldest.map(|handle| handle.orders.send(LinkOrder::Retire));
        }
    }
}
