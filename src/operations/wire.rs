//! What operations return. These are apart from stored events, so that either can change alone.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use yardarm_actors::Rejection;
use yardarm_events::*;
use yardarm_projections::{Chat as ChatRow, Directory, Question, Status};

use crate::data_dir::DataDir;
use crate::yard::Yard;
use crate::{agents, git};

#[derive(Serialize, JsonSchema)]
pub struct ErrorBody {
    pub error: Rejection,
}

#[derive(Serialize, JsonSchema)]
pub struct Project {
    /// Also the id of its Captain's chat.
    pub id: ProjectId,
    pub name: String,
    pub repo: Option<String>,
    /// When null, the repo's default branch.
    pub base_branch: Option<String>,
    /// Names only. Values are never given out.
    pub variables: Vec<String>,
}

impl From<&yardarm_events::Project> for Project {
    fn from(project: &yardarm_events::Project) -> Self {
        let yardarm_events::Project { id, name, repo, base_branch, variables } = project.clone();
        Self { id, name, repo, base_branch, variables: variables.into_keys().collect() }
    }
}

/// Why a turn has not started.
#[derive(Serialize, JsonSchema)]
pub struct Wait {
    pub cause: WaitCause,
    pub reason: String,
    pub fix: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WaitCause {
    Paused,
    Slots,
    AgentMissing,
    AgentSignedOut,
    RateLimited,
    /// Its turn began under a leader on another host.
    Unreachable,
}

impl Wait {
    fn of(chat: &ChatRow, directory: &Directory) -> Option<Self> {
        let wait = |cause, reason: String, fix: &str| Some(Self { cause, reason, fix: fix.into() });
        let agent = match (&chat.task, chat.last_end.as_ref().map(|end| end.outcome)) {
            (Some(task), _) => Some(task.spec.agent),
            (None, Some(Outcome::Unavailable(agent))) => Some(agent),
            (None, _) => None,
        };
        match agent.and_then(|agent| directory.blocked.get(&agent)) {
            _ if matches!(chat.status(), Status::Starting | Status::Working) => wait(
                WaitCause::Unreachable,
                format!(
                    "Its turn began on {}, which cannot be reached from here.",
                    directory.other_host_at(chat.started)?
                ),
                "It is picked back up when a server on that host leads again. To go on here, stop it and retry.",
            ),
            _ if chat.status() != Status::Queued => None,
            _ if directory.paused => {
                wait(WaitCause::Paused, "The yard is paused.".into(), "Resume it, as with `yardarm resume`.")
            }
            Some(block) => Some(Self::for_agent(block)),
            None if chat.task.is_none() || !chat.is_held_back => None,
            None => wait(
                WaitCause::Slots,
                format!("Waiting for a slot: this computer runs {} at once.", directory.slots),
                "Raise its priority, or the `local_slots` setting.",
            ),
        }
    }

    fn for_agent(block: &Block) -> Self {
        let cause = match block.cause {
            BlockCause::Missing => WaitCause::AgentMissing,
            BlockCause::SignedOut => WaitCause::AgentSignedOut,
            BlockCause::RateLimited => WaitCause::RateLimited,
        };
        Self { cause, reason: block.reason.to_string(), fix: agents::fix(block) }
    }
}

/// The state of any conversation.
#[derive(Serialize, JsonSchema)]
pub struct Chat {
    /// `coordinator`, a project's id for its Captain, or a task's id.
    pub id: ChatId,
    pub status: Status,
    /// Why it is queued, or out of reach.
    pub waiting: Option<Wait>,
    pub queued_messages: usize,
    pub turns: u32,
    pub cost_usd: f64,
    /// The agent's own session id.
    pub session: Option<String>,
    /// Why its last turn failed.
    pub error: Option<TurnError>,
    /// Whether its last turn failed or was stopped.
    pub can_retry: bool,
    pub updated_at: Timestamp,
    /// The log position of its latest change.
    pub position: Position,
}

#[derive(Serialize, JsonSchema)]
pub struct TurnError {
    pub cause: Failure,
    pub reason: String,
}

impl Chat {
    pub fn new(row: &ChatRow, directory: &Directory) -> Self {
        let status = row.status();
        let end = row.last_end.as_ref().filter(|_| !status.is_busy());
        Self {
            id: row.id,
            status,
            waiting: Wait::of(row, directory),
            queued_messages: row.queued_messages(),
            turns: row.turns,
            cost_usd: row.cost as f64 / 1e6,
            session: row.session.clone(),
            error: end.and_then(|end| match end.outcome {
                Outcome::Failed(cause) => Some(TurnError { cause, reason: end.text.clone() }),
                _ => None,
            }),
            can_retry: end.is_some_and(|end| matches!(end.outcome, Outcome::Failed(_) | Outcome::Stopped)),
            updated_at: row.updated_at,
            position: row.position,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Task {
    #[serde(flatten)]
    pub chat: Chat,
    pub title: String,
    /// The project's name.
    pub project: String,
    pub project_id: ProjectId,
    pub agent: Agent,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub priority: Priority,
    /// Null in a project with no repo.
    pub branch: Option<String>,
    pub base_branch: Option<String>,
    /// The newest commit that has reached the project's repo.
    pub pushed_commit: Option<String>,
    /// Why later commits have not.
    pub push_problem: Option<String>,
    pub workdir: String,
    /// What it is waiting to hear from the owner.
    pub question: Option<Question>,
    /// What the agent gave to `finish`.
    pub summary: Option<String>,
    pub created_at: Timestamp,
    /// The log position of its creation, by which lists are ordered.
    pub created: Position,
}

impl Task {
    /// None for a manager's chat, and for a deleted project's task.
    pub fn new(row: &ChatRow, workspace: &DataDir, directory: &Directory) -> Option<Self> {
        let (ChatId::Task(id), Some(task)) = (row.id, row.task.clone()) else { return None };
        let project = directory.projects.get(&task.spec.project)?;
        let title = task.spec.title.to_string();
        let will_branch = project.repo.is_some() && row.session.is_none() && row.status().is_busy();
        let (branch, base_branch) = match task.checkout {
            Some(checkout) => (Some(checkout.branch), Some(checkout.base_branch)),
            None => (will_branch.then(|| git::branch_name(&title, id)), None),
        };
        Some(Self {
            chat: Chat::new(row, directory),
            title,
            project: project.name.clone(),
            project_id: project.id,
            agent: task.spec.agent,
            model: task.spec.route.model,
            effort: task.spec.route.effort,
            priority: task.spec.route.priority,
            branch,
            base_branch,
            pushed_commit: task.pushed,
            push_problem: task.unpushed.map(|(_, problem)| problem),
            workdir: workspace.workdir(row.id).to_string_lossy().into(),
            question: task.question,
            summary: task.summary,
            created_at: row.created_at,
            created: row.created,
        })
    }
}

/// What concerns the whole yard.
#[derive(Serialize, JsonSchema)]
pub struct YardState {
    pub version: &'static str,
    /// A script plays the agents.
    pub demo: bool,
    pub paused: bool,
    pub slots: u32,
    /// Agents that cannot run now, by name.
    pub blocked: BTreeMap<String, Wait>,
    /// Parts of the log that cannot be read.
    pub problems: Vec<String>,
    pub projects: Vec<Project>,
}

impl YardState {
    pub fn new(yard: &Yard, directory: &Directory) -> Self {
        let set_aside = yard.home.set_aside.lock().clone();
        let set_aside = set_aside.iter().map(|(stream, reason)| format!("{stream} is set aside: {reason}"));
        Self {
            version: env!("CARGO_PKG_VERSION"),
            demo: yard.home.is_demo,
            paused: directory.paused,
            slots: directory.slots,
            blocked: directory
                .blocked
                .iter()
                .map(|(agent, block)| (agent.to_string(), Wait::for_agent(block)))
                .collect(),
            problems: directory.unreadable.iter().cloned().chain(set_aside).collect(),
            projects: projects(directory),
        }
    }
}

/// By name.
pub fn projects(directory: &Directory) -> Vec<Project> {
    let mut projects: Vec<Project> = directory.projects.values().map(Project::from).collect();
    projects.sort_by_cached_key(|project| project.name.to_lowercase());
    projects
}
