//! Folds events into rows, and keeps those that are not yet stored.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::mem::take;
use std::sync::Arc;

use yardarm_events::log::{Head, Unreadable};
use yardarm_events::*;

use crate::chat::LineChange;
use crate::{Chat, Delivery, Directory, Line};

#[derive(Default)]
pub(crate) struct Fold {
    pub head: Head,
    pub directory: Arc<Directory>,
    /// Every chat that is newer here than in the file, and the busy ones, which soon will be.
    pub chats: HashMap<ChatId, Chat>,
    /// To be noted with the next events.
    pub unreadable: Vec<Unreadable>,
    changed: HashSet<ChatId>,
    new_lines: BTreeMap<u64, Line>,
    moved_lines: Vec<(u64, u64, Delivery)>,
    expired_lines: Option<u64>,
}

/// What one commit of the views stores.
pub(crate) struct Unstored {
    pub head: Head,
    pub directory: Arc<Directory>,
    pub chats: Vec<Chat>,
    pub lines: BTreeMap<u64, Line>,
    /// Stored lines that move: from, to, and their new delivery.
    pub moves: Vec<(u64, u64, Delivery)>,
    /// Agents' lines before this `seq` are to go.
    pub expired_lines: Option<u64>,
}

impl Fold {
    pub fn resume(head: Head, directory: Arc<Directory>) -> Self {
        Self { head, directory, ..Self::default() }
    }

    /// The stored chats that these events change and that are not in memory.
    pub fn missing(&self, envelopes: &[Envelope]) -> Vec<ChatId> {
        let mut seen = HashSet::new();
        let absent = |envelope: &Envelope| {
            let chat = Self::row_of(envelope).filter(|chat| !self.chats.contains_key(chat) && seen.insert(*chat));
            chat.filter(|_| envelope.version > 1 || !matches!(envelope.stream, Stream::Chat(_)))
        };
        envelopes.iter().filter_map(absent).collect()
    }

    pub fn hold(&mut self, chats: impl Iterator<Item = Chat>) {
        self.chats.extend(chats.map(|chat| (chat.id, chat)));
    }

    pub fn apply_all(&mut self, envelopes: &[Envelope], head: Head) -> Arc<Directory> {
        envelopes.iter().for_each(|envelope| self.apply(envelope));
        take(&mut self.unreadable).iter().for_each(|unreadable| Arc::make_mut(&mut self.directory).note(unreadable));
        self.head = head;
        self.directory.clone()
    }

    pub fn take_unstored(&mut self) -> Unstored {
        Unstored {
            head: self.head,
            directory: self.directory.clone(),
            chats: self.changed.drain().map(|id| self.chats[&id].clone()).collect(),
            lines: take(&mut self.new_lines),
            moves: take(&mut self.moved_lines),
            expired_lines: self.expired_lines.take(),
        }
    }

    /// Forgets those of these that are at rest and have not changed again, now that the file has them.
    pub fn release(&mut self, stored: &[Chat]) {
        for chat in stored.iter().filter(|chat| !chat.status().is_busy() && !self.changed.contains(&chat.id)) {
            self.chats.remove(&chat.id);
        }
    }

    fn apply(&mut self, envelope: &Envelope) {
        if let Some(chat) = Self::row_of(envelope) {
            let mut changes = Vec::new();
            self.changed.insert(chat);
            self.chats.entry(chat).or_insert_with(|| Chat::empty(chat)).apply(envelope, &mut changes);
            changes.into_iter().for_each(|change| self.change_line(change));
        } else if let (Stream::Transcript(chat), Event::EntryAdded { entry, .. }) = (envelope.stream, &envelope.event) {
            let line = Line::new(chat, envelope, entry.kind.into(), &entry.text);
            self.new_lines.insert(line.seq, Line { tool: entry.tool.clone(), call: entry.call.clone(), ..line });
        } else if let Event::TranscriptsExpired { through } = envelope.event {
            self.expired_lines = Some(Line::first_seq(through + 1));
        } else if Directory::follows(envelope) {
            Arc::make_mut(&mut self.directory).apply(envelope);
        }
    }

    /// The chat whose row this event changes.
    fn row_of(envelope: &Envelope) -> Option<ChatId> {
        match (envelope.stream, &envelope.event) {
            // Receipts between actors change nothing that a reader sees.
            (_, Event::MessageDelivered { .. } | Event::TasksOrdered { .. } | Event::OrderFilled { .. }) => None,
            (Stream::Chat(chat), _) | (_, &Event::SlotRequested { chat, .. } | &Event::SlotGranted { chat }) => {
                Some(chat)
            }
            _ => None,
        }
    }

    fn change_line(&mut self, change: LineChange) {
        let line = match change {
            LineChange::Add(line) => line,
            LineChange::Move { from, to, delivery } => match self.new_lines.remove(&from) {
                Some(line) => Line { seq: to, delivery: Some(delivery), ..line },
                None => return self.moved_lines.push((from, to, delivery)),
            },
        };
        self.new_lines.insert(line.seq, line);
    }
}

/// The board as it stood at some point, folded in memory and stored nowhere.
#[derive(Default)]
pub struct Board(Fold);

impl Board {
    pub fn apply(&mut self, envelope: &Envelope) {
        self.0.apply(envelope);
        self.0.new_lines.clear();
        self.0.moved_lines.clear();
    }

    pub fn directory(&self) -> &Directory {
        &self.0.directory
    }

    /// Newest first.
    pub fn chats(&self) -> Vec<&Chat> {
        let mut chats = Vec::from_iter(self.0.chats.values());
        chats.sort_by_key(|chat| std::cmp::Reverse(chat.created));
        chats
    }
}
