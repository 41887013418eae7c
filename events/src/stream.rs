//! Names of the parties in a yard and of the streams that they write.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use crate::ids::written_as_string;
use crate::{BadId, ProjectId, TaskId, TokenId};

/// A conversation with an agent. A Captain's goes by its project's id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ChatId {
    Coordinator,
    Captain(ProjectId),
    Task(TaskId),
}

impl ChatId {
    pub fn is_task(self) -> bool {
        matches!(self, Self::Task(_))
    }
}

impl fmt::Display for ChatId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Coordinator => out.write_str("coordinator"),
            Self::Captain(project) => project.fmt(out),
            Self::Task(task) => task.fmt(out),
        }
    }
}

impl FromStr for ChatId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        match text {
            "coordinator" => Ok(Self::Coordinator),
            _ => text.parse().map(Self::Task).or_else(|_| text.parse().map(Self::Captain)).or(Err(BadId("chat id"))),
        }
    }
}

written_as_string!(ChatId);

/// Who caused an event or wrote a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Who {
    Owner,
    /// Yardarm itself.
    Yard,
    Agent(ChatId),
    /// A program with one of the owner's API tokens.
    Token(TokenId),
}

impl fmt::Display for Who {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Owner => out.write_str("owner"),
            Self::Yard => out.write_str("yard"),
            Self::Agent(chat) => chat.fmt(out),
            Self::Token(token) => token.fmt(out),
        }
    }
}

impl FromStr for Who {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        match text {
            "owner" => Ok(Self::Owner),
            "yard" => Ok(Self::Yard),
            _ => text.parse().map(Self::Token).or_else(|_| text.parse().map(Self::Agent)),
        }
    }
}

written_as_string!(Who);

/// One actor's events, or one chat's transcript.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stream {
    /// What has happened to the log itself. No actor writes it.
    Log,
    Registry,
    Access,
    Scheduler,
    /// The computer that the server runs on.
    LocalBox,
    Chat(ChatId),
    Transcript(ChatId),
}

impl fmt::Display for Stream {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Log => out.write_str("log"),
            Self::Registry => out.write_str("registry"),
            Self::Access => out.write_str("access"),
            Self::Scheduler => out.write_str("scheduler"),
            Self::LocalBox => out.write_str("box/local"),
            Self::Chat(chat) => write!(out, "chat/{chat}"),
            Self::Transcript(chat) => write!(out, "transcript/{chat}"),
        }
    }
}

impl FromStr for Stream {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        match text.split_once('/').unwrap_or((text, "")) {
            ("log", "") => Ok(Self::Log),
            ("registry", "") => Ok(Self::Registry),
            ("access", "") => Ok(Self::Access),
            ("scheduler", "") => Ok(Self::Scheduler),
            ("box", "local") => Ok(Self::LocalBox),
            ("chat", chat) => chat.parse().map(Self::Chat),
            ("transcript", chat) => chat.parse().map(Self::Transcript),
            _ => Err(BadId("stream name")),
        }
    }
}

written_as_string!(Stream);
