//! The catalogue of events.
//!
//! Stored events must open for good: a variant may gain an optional field, and nothing is renamed.
//! `tests/yard/golden_events.jsonl` pins the bytes of each.

use serde::{Deserialize, Serialize};

use crate::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::EnumCount)]
pub enum Event {
    // The log itself.
    /// Begins an epoch, whose number is this event's position. `server` is random to each process.
    #[serde(rename = "log.leader_changed")]
    LeaderChanged { server: String },
    #[serde(rename = "log.erased")]
    Erased { project: Option<ProjectId>, events: u64 },
    /// Agents' transcript entries up to this position have been erased for their age.
    #[serde(rename = "log.transcripts_expired")]
    TranscriptsExpired { through: Position },

    // The registry.
    #[serde(rename = "project.created")]
    ProjectCreated { project: Project },
    #[serde(rename = "project.changed")]
    ProjectChanged { project: Project },
    #[serde(rename = "project.deleted")]
    ProjectDeleted { project: ProjectId },
    /// No value means that the default applies again.
    #[serde(rename = "setting.changed")]
    SettingChanged { project: Option<ProjectId>, key: String, value: Option<String> },

    // Access. A digest is a keyed hash of a cookie or a token, and of no use without the key.
    #[serde(rename = "access.signed_in")]
    SignedIn { digest: String, expires: Timestamp },
    #[serde(rename = "access.signed_out")]
    SignedOut { digest: String },
    #[serde(rename = "access.token_created")]
    TokenCreated { token: ApiToken },
    #[serde(rename = "access.token_revoked")]
    TokenRevoked { token: TokenId },

    // The scheduler.
    #[serde(rename = "slot.requested")]
    SlotRequested { chat: ChatId, attempt: Attempt, agent: Option<Agent>, priority: Priority },
    #[serde(rename = "slot.granted")]
    SlotGranted { chat: ChatId },
    /// Gives up a slot or a place in the queue.
    #[serde(rename = "slot.released")]
    SlotReleased { chat: ChatId },
    #[serde(rename = "yard.capacity_changed")]
    CapacityChanged { capacity: Capacity },
    #[serde(rename = "yard.paused")]
    Paused { stop_turns: bool },
    #[serde(rename = "yard.resumed")]
    Resumed {},

    // A box.
    #[serde(rename = "box.configured")]
    BoxConfigured { place: Place, slots: u32 },
    #[serde(rename = "box.agent_blocked")]
    AgentBlocked { agent: Agent, block: Block },
    #[serde(rename = "box.agent_unblocked")]
    AgentUnblocked { agent: Agent },
    #[serde(rename = "box.offer_taken")]
    OfferTaken { revision: u64 },

    // Any conversation.
    #[serde(rename = "message.received")]
    MessageReceived { message: Message, steer: bool },
    /// Queued messages that the running turn has read after all.
    #[serde(rename = "message.joined")]
    MessagesJoined { messages: Vec<MessageId>, report: Option<ReportNumber> },
    #[serde(rename = "message.withdrawn")]
    MessagesWithdrawn { messages: Vec<MessageId> },
    /// An update has reached the manager above.
    #[serde(rename = "message.delivered")]
    MessageDelivered { message: MessageId },
    /// `messages` are the ones newly taken; a repeated turn keeps its number and its earlier ones.
    #[serde(rename = "turn.started")]
    TurnStarted { attempt: Attempt, turn: u32, messages: Vec<MessageId> },
    #[serde(rename = "turn.agent_started")]
    AgentStarted { report: ReportNumber },
    #[serde(rename = "turn.session_opened")]
    SessionOpened { session: String, report: ReportNumber },
    #[serde(rename = "turn.charged")]
    Charged { cost: Micros, usage: Usage, report: ReportNumber },
    #[serde(rename = "turn.stop_requested")]
    StopRequested {},
    /// `text` is the final reply, or what went wrong.
    #[serde(rename = "turn.ended")]
    TurnEnded { outcome: Outcome, text: Text, report: Option<ReportNumber> },
    #[serde(rename = "turn.retry_requested")]
    RetryRequested {},
    #[serde(rename = "transcript.entry")]
    EntryAdded { entry: Entry, report: ReportNumber },

    // A Captain.
    #[serde(rename = "captain.tasks_ordered")]
    TasksOrdered { tasks: Vec<NewTask> },
    #[serde(rename = "captain.order_filled")]
    OrderFilled { task: TaskId },

    // A task.
    #[serde(rename = "task.created")]
    TaskCreated { spec: TaskSpec },
    #[serde(rename = "task.routed")]
    TaskRouted { route: Route },
    #[serde(rename = "task.checked_out")]
    CheckedOut { checkout: Checkout },
    /// The task's commits up to `head` went to the project's repo, unless there is a problem.
    #[serde(rename = "task.pushed")]
    Pushed { head: String, problem: Option<Text>, report: Option<ReportNumber> },
    #[serde(rename = "task.asked")]
    Asked { question: Text, options: Vec<Text> },
    #[serde(rename = "task.summarized")]
    Summarized { summary: Text, noop: bool },
    #[serde(rename = "task.marked_done")]
    MarkedDone {},
    #[serde(rename = "task.reopened")]
    Reopened {},
}

impl Event {
    /// The runner's report that this event records.
    pub fn report(&self) -> Option<ReportNumber> {
        match self {
            Self::AgentStarted { report }
            | Self::SessionOpened { report, .. }
            | Self::Charged { report, .. }
            | Self::EntryAdded { report, .. } => Some(*report),
            Self::MessagesJoined { report, .. } | Self::TurnEnded { report, .. } | Self::Pushed { report, .. } => {
                *report
            }
            _ => None,
        }
    }
}
