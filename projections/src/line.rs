use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yardarm_events::*;

/// More than one event can ever place: a full inbox, taken by one turn.
const LINES_PER_EVENT: u64 = 1024;
const _: () = assert!(limits::QUEUED_UPDATES + limits::QUEUED_MESSAGES < LINES_PER_EVENT as usize);

/// One item of a transcript.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    /// Never changes.
    pub id: u64,
    /// The order in the chat. It changes when a queued message moves to the turn that reads it.
    pub seq: u64,
    pub chat: ChatId,
    pub time: Timestamp,
    pub kind: LineKind,
    /// `owner`, `yard`, or the id of the agent's chat.
    pub from: Who,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
    /// Set on a message that tells of the end of the sender's turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub news: Option<News>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// Pairs a tool's result with its call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Message,
    Text,
    Thinking,
    Output,
    ToolCall,
    ToolResult,
    ToolError,
    Question,
    Summary,
    Notice,
    Error,
}

/// How far a message has come.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr, strum::EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Delivery {
    Queued,
    Read,
    Withdrawn,
}

impl From<EntryKind> for LineKind {
    fn from(kind: EntryKind) -> Self {
        match kind {
            EntryKind::Text => Self::Text,
            EntryKind::Thinking => Self::Thinking,
            EntryKind::Output => Self::Output,
            EntryKind::ToolCall => Self::ToolCall,
            EntryKind::ToolResult => Self::ToolResult,
            EntryKind::ToolError => Self::ToolError,
            EntryKind::Notice => Self::Notice,
        }
    }
}

impl Line {
    pub(crate) fn new(chat: ChatId, envelope: &Envelope, kind: LineKind, text: impl ToString) -> Self {
        let seq = Self::first_seq(envelope.position);
        let (time, from, text) = (envelope.time, envelope.who, text.to_string());
        Self { id: seq, seq, chat, time, kind, from, text, delivery: None, news: None, tool: None, call: None }
    }

    pub(crate) fn first_seq(position: Position) -> u64 {
        position * LINES_PER_EVENT
    }

    /// Of the event that last placed it.
    pub fn position(&self) -> Position {
        self.seq / LINES_PER_EVENT
    }
}
