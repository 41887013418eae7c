//! The values that events are made of.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::{MessageId, ProjectId, SecretId, TaskId, Text, Timestamp, TokenId, Who};

/// Numbers a chat's requests to run. Every grant and report names one, so a stale one is known.
pub type Attempt = u64;

/// Numbers the lines of a runner's journal.
pub type ReportNumber = u64;

/// Millionths of a US dollar.
pub type Micros = u64;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    Display,
    EnumString,
    VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Agent {
    Claude,
    Shell,
    Scripted,
}

impl Agent {
    /// Whether it reads messages as a conversation. If not, each message is a turn of its own,
    /// and there is no steering.
    pub fn converses(self) -> bool {
        self != Self::Shell
    }
}

/// Declared in the order in which tasks get a slot.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, Display, EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
#[schemars(description = "")]
pub enum Priority {
    High,
    #[default]
    Normal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// A task's own choices. What it leaves open comes from the settings when a turn starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub priority: Priority,
    pub model: Option<String>,
    pub effort: Option<Effort>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub id: ProjectId,
    pub name: String,
    /// An absolute path or a URL.
    pub repo: Option<String>,
    /// When unset, the repo's default branch.
    pub base_branch: Option<String>,
    pub variables: BTreeMap<String, SecretId>,
}

impl Project {
    /// Names that differ only in case name the same project.
    pub fn same_name(one: &str, other: &str) -> bool {
        one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskSpec {
    pub project: ProjectId,
    pub title: Text,
    pub agent: Agent,
    pub route: Route,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewTask {
    pub id: TaskId,
    pub spec: TaskSpec,
    pub prompt: Message,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkout {
    pub branch: String,
    pub base_branch: String,
    /// None in a repo that has no commits yet.
    pub base_commit: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: MessageId,
    pub from: Who,
    pub text: Text,
    /// Set on an update that the yard passes upward when the sender's turn ends.
    pub news: Option<News>,
    /// Whether it starts a turn, or only goes along with the next one.
    pub wakes: bool,
    /// Agent turns between the owner's last word and this message.
    pub hops: u32,
}

impl Message {
    /// A manager hears of a question only when the turn ends, so until then its words answer nothing.
    pub fn answers_question(&self, turn_is_running: bool) -> bool {
        !(turn_is_running && matches!(self.from, Who::Agent(_)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum News {
    Finished,
    Asked,
    Failed,
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    Stopped,
    Failed(Failure),
    /// The runner or the agent's process died.
    Interrupted,
    SessionLost,
    /// The agent is missing, signed out or rate-limited.
    Unavailable(Agent),
}

impl Outcome {
    /// Whether the same turn gets another attempt without anyone asking.
    pub fn runs_again(self) -> bool {
        matches!(self, Self::Interrupted | Self::SessionLost | Self::Unavailable(_))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    Setup,
    Exited,
    Overloaded,
    ApiError,
    AgentError,
    Interrupted,
    TooMuchOutput,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub kind: EntryKind,
    pub text: Text,
    pub tool: Option<String>,
    /// Pairs a tool's result with its call.
    pub call: Option<String>,
}

impl Entry {
    pub fn new(kind: EntryKind, text: impl Into<Text>) -> Self {
        Self { kind, text: text.into(), tool: None, call: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Text,
    Thinking,
    /// What a shell script printed.
    Output,
    ToolCall,
    ToolResult,
    ToolError,
    Notice,
}

/// Spend as a CLI reports it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// The session's running total.
    pub total: Micros,
    /// What each model used since the last report, where the CLI says so.
    pub steps: Option<BTreeMap<String, ModelUsage>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelUsage {
    pub cost: Micros,
    pub input_tokens: u64,
    pub cache_write_tokens: u64,
    pub cache_read_tokens: u64,
    pub output_tokens: u64,
}

/// Why an agent cannot run in a box.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub cause: BlockCause,
    pub reason: Text,
    /// When it lifts by itself.
    pub until: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BlockCause {
    Missing,
    SignedOut,
    RateLimited,
}

/// What a box offers the scheduler.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Capacity {
    pub slots: u32,
    pub blocked: Vec<Agent>,
}

/// Where a server keeps its checkouts and runners.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Place {
    /// Empty for a SQLite yard, which is wherever its file is.
    pub host: String,
    pub folder: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApiToken {
    pub id: TokenId,
    pub name: String,
    pub digest: String,
    pub may_write: bool,
    /// The only project that it reaches.
    pub project: Option<ProjectId>,
}
