//! What the server and a runner say to each other, one JSON value per line.
//!
//! Every order may be sent again after a reconnect, and the runner ignores repeats.

use std::path::PathBuf;

use rmcp::model::{JsonObject, Tool};
use serde::{Deserialize, Serialize};
use yardarm_actors::conversation::Report;
use yardarm_events::*;

use crate::Environment;
use crate::mcp::ToolOutcome;
use crate::secrets::Secret;

pub const SERVER_SOCKET: &str = "runner.sock";
/// It has a length for as long as a runner may have children.
pub const LOCK_FILE: &str = "runner.lock";
pub const TOOLS_SOCKET: &str = "tools.sock";

pub fn bundle_name(head: &str) -> String {
    format!("{head}.bundle")
}

pub fn to_line(value: &impl Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(value).expect("paths here are UTF-8, and keys are strings");
    line.push(b'\n');
    line
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// First on every connection. The server has recorded everything up to this number.
    /// A server of an earlier epoch than the last one's is hung up on.
    Attach {
        epoch: Position,
        after: ReportNumber,
    },
    Run(Box<Turn>),
    /// Ends an attempt that this runner has never had. One that it has had is left to its course.
    EndIfUnknown {
        attempt: Attempt,
        outcome: Outcome,
        text: Text,
    },
    Steer {
        attempt: Attempt,
        message: MessageId,
        text: String,
    },
    Stop {
        attempt: Attempt,
    },
    ToolResult {
        call: CommandId,
        outcome: ToolOutcome,
    },
    /// Exit, unless a turn is running.
    Retire,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Turn {
    pub attempt: Attempt,
    /// The journal may forget everything up to this number.
    pub recorded: ReportNumber,
    pub launch: Launch,
    pub session: Option<String>,
    pub prompt: String,
    pub branch: Option<Branch>,
}

/// How to start an agent. A warm one is kept for as long as this stays the same.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub agent: Agent,
    pub program: PathBuf,
    pub workdir: PathBuf,
    pub environment: Environment,
    pub secrets: Vec<Secret>,
    /// False for a manager, which gets only the yard's tools.
    pub may_work: bool,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub instructions: String,
    pub tools: Vec<Tool>,
}

/// The branch whose new commits are handed over after each turn.
#[derive(Clone, Serialize, Deserialize)]
pub struct Branch {
    pub name: String,
    pub base_commit: Option<String>,
    pub handed_over: Option<String>,
    pub workdir: PathBuf,
    /// For git. It holds no secret, since it is kept on disk for a runner that takes over from a dead one.
    pub environment: Environment,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frame {
    /// A line of the journal.
    Noted { number: ReportNumber, attempt: Attempt, note: Note },
    /// Sent on every connection until it has its result, always under the same id.
    ToolCall(ToolCall),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Note {
    Report(Report),
    /// More of the text that the agent is writing. It is shown live and never logged.
    Delta(String),
    /// A bundle with the commits up to `head` lies in the runner's folder.
    Commits {
        head: String,
    },
    /// The checkout is on commits that do not build on the task's branch.
    Astray {
        head: String,
    },
    /// The agent, or something that it started, outlives the attempt that is about to end.
    Lingering,
    /// Why the attempt is about to end as unavailable.
    Blocked(Block),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ToolCall {
    pub call: CommandId,
    pub attempt: Attempt,
    pub name: String,
    pub arguments: JsonObject,
}
