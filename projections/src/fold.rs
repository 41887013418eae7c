//! Folds events into the changes that one commit of the views stores.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use yardarm_events::*;

use crate::chat::LineChange;
use crate::{Chat, Delivery, Directory, Line};

#[derive(Default)]
pub(crate) struct Fold {
    pub directory: Arc<Directory>,
    /// The chats changed since the last commit, and the busy ones, which soon will be.
    pub chats: HashMap<ChatId, Chat>,
    pub new_lines: BTreeMap<u64, Line>,
    /// Stored lines that move: from, to, and their new delivery.
    pub moved_lines: Vec<(u64, u64, Delivery)>,
    /// Agents' lines before this `seq` are to go.
    pub expired_lines: Option<u64>,
}

impl Fold {
    /// The chat that must be put in `chats` before this event is applied, if it has been stored.
    pub fn needs(&self, envelope: &Envelope) -> Option<ChatId> {
        let is_first = envelope.version == 1 && matches!(envelope.stream, Stream::Chat(_));
        Self::row_of(envelope).filter(|chat| !is_first && !self.chats.contains_key(chat))
    }

    pub fn apply(&mut self, envelope: &Envelope) {
        if let Some(chat) = Self::row_of(envelope) {
            let mut changes = Vec::new();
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
