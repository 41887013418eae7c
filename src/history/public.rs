//! What outside automation sees of the log, as CloudEvents.
//!
//! These types are apart from the stored ones, and carry no free text: a subscriber that may read a
//! title or a reply asks for it, and erasing never has to reach another stream.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;
use yardarm_events::log::{Closed, Hash};
use yardarm_events::*;

use crate::yard::Yard;

/// The stored kinds that `publish` shows, so that no others need be read.
#[rustfmt::skip]
const KINDS: &[&str] = &[
    "project.created", "project.changed", "project.deleted", "yard.paused", "yard.resumed", "box.agent_blocked",
    "box.agent_unblocked", "turn.started", "turn.charged", "turn.ended", "task.created", "task.pushed", "task.asked",
    "task.marked_done", "task.reopened",
];

const PROJECTS_CACHED: usize = 100_000;

#[derive(Serialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "event", rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PublicEvent {
    /// A project or a task was created.
    Created,
    /// A project was renamed or edited.
    Changed,
    /// A project was deleted.
    Deleted,
    /// A task, a Captain or the Coordinator began a turn, or another attempt at one.
    TurnStarted { turn: u32 },
    /// A turn cost this much.
    Charged { cost_usd: f64 },
    /// A turn ran its course.
    TurnFinished,
    /// A turn failed.
    TurnFailed { cause: Failure },
    /// A turn was stopped.
    TurnStopped,
    /// An attempt was cut short, and the turn will run again.
    TurnInterrupted,
    /// A task asked the owner a question.
    Asked,
    /// A task's commits reached its project's repo.
    Pushed { commit: String },
    /// A task's commits did not reach its project's repo.
    PushFailed { commit: String },
    /// A task was marked done.
    Done,
    /// A done task was taken up again.
    Reopened,
    /// The yard was paused.
    Paused { turns_stopped: bool },
    /// The yard was resumed.
    Resumed,
    /// An agent is missing, signed out or rate-limited.
    AgentBlocked { agent: Agent },
    /// That agent may try again.
    AgentUnblocked { agent: Agent },
}

fn publish(event: Event) -> Option<PublicEvent> {
    Some(match event {
        Event::ProjectCreated { .. } | Event::TaskCreated { .. } => PublicEvent::Created,
        Event::ProjectChanged { .. } => PublicEvent::Changed,
        Event::ProjectDeleted { .. } => PublicEvent::Deleted,
        Event::TurnStarted { turn, .. } => PublicEvent::TurnStarted { turn },
        Event::Charged { cost, .. } => PublicEvent::Charged { cost_usd: cost as f64 / 1e6 },
        Event::TurnEnded { outcome: Outcome::Completed, .. } => PublicEvent::TurnFinished,
        Event::TurnEnded { outcome: Outcome::Failed(cause), .. } => PublicEvent::TurnFailed { cause },
        Event::TurnEnded { outcome: Outcome::Stopped, .. } => PublicEvent::TurnStopped,
        Event::TurnEnded { .. } => PublicEvent::TurnInterrupted,
        Event::Asked { .. } => PublicEvent::Asked,
        Event::Pushed { head, problem: None, .. } => PublicEvent::Pushed { commit: head },
        Event::Pushed { head, .. } => PublicEvent::PushFailed { commit: head },
        Event::MarkedDone {} => PublicEvent::Done,
        Event::Reopened {} => PublicEvent::Reopened,
        Event::Paused { stop_turns } => PublicEvent::Paused { turns_stopped: stop_turns },
        Event::Resumed {} => PublicEvent::Resumed,
        Event::AgentBlocked { agent, .. } => PublicEvent::AgentBlocked { agent },
        Event::AgentUnblocked { agent } => PublicEvent::AgentUnblocked { agent },
        _ => return None,
    })
}

/// CloudEvents 1.0, in its JSON format.
#[derive(Serialize, JsonSchema)]
pub struct CloudEvent {
    specversion: &'static str,
    /// The same each time that the event is delivered.
    pub id: String,
    source: &'static str,
    /// `yardarm.<entity>.<event>`
    r#type: String,
    /// `<project>.<entity>.<id>.<event>`, with `_` where there is no project or id.
    pub subject: String,
    time: String,
    datacontenttype: &'static str,
    /// Its place in the log. It is a string because CloudEvents has only 32-bit integers.
    position: String,
    /// The position of the request that began its chain.
    root: String,
    who: Who,
    pub data: EventData,
}

#[derive(Serialize, JsonSchema)]
pub struct EventData {
    pub project: Option<ProjectId>,
    /// `task`, `captain`, `coordinator`, `project` or `yard`.
    entity: &'static str,
    /// The task's or the project's.
    pub id: Option<String>,
    #[serde(flatten)]
    event: PublicEvent,
}

impl CloudEvent {
    pub fn id(position: Position, hash: Hash) -> String {
        format!("{position}-{}", &hash.to_hex()[..16])
    }
}

/// The public events after a position.
pub struct Feed<'a> {
    yard: &'a Yard,
    pub position: Position,
    projects: HashMap<TaskId, ProjectId>,
}

impl<'a> Feed<'a> {
    pub fn new(yard: &'a Yard, position: Position) -> Self {
        Self { yard, position, projects: HashMap::new() }
    }

    /// Until the views have gone past it. So a subscriber that reads on hearing an event sees that event.
    pub async fn wait(&self) -> Result<(), Closed> {
        self.yard.views.reach(self.position.saturating_add(1)).await
    }

    /// It may be empty though more follows.
    pub async fn next_page(&mut self) -> sqlx::Result<Vec<CloudEvent>> {
        let reader = self.yard.log.reader();
        let (records, end) = reader.kinds_after(KINDS, self.position, self.yard.views.position()).await?;
        let mut events = Vec::with_capacity(records.len());
        for record in records {
            let id = CloudEvent::id(record.position, record.hash);
            if let Ok(envelope) = reader.decode(record).await? {
                events.extend(self.cloud_event(id, envelope).await?);
            }
        }
        self.position = self.position.max(end);
        Ok(events)
    }

    async fn cloud_event(&mut self, id: String, envelope: Envelope) -> sqlx::Result<Option<CloudEvent>> {
        let (entity, project, entity_id) = match (envelope.stream, &envelope.event) {
            (Stream::Chat(ChatId::Task(task)), event) => {
                ("task", self.project_of(task, event).await?, Some(task.to_string()))
            }
            (Stream::Chat(ChatId::Captain(project)), _) => ("captain", Some(project), Some(project.to_string())),
            (Stream::Chat(ChatId::Coordinator), _) => ("coordinator", None, None),
            (
                _,
                Event::ProjectCreated { project: Project { id, .. } }
                | Event::ProjectChanged { project: Project { id, .. } },
            )
            | (_, Event::ProjectDeleted { project: id }) => ("project", Some(*id), Some(id.to_string())),
            _ => ("yard", None, None),
        };
        let Some(event) = publish(envelope.event) else { return Ok(None) };
        let (name, scope): (&str, _) = ((&event).into(), project.map_or("_".into(), |project| project.to_string()));
        Ok(Some(CloudEvent {
            specversion: "1.0",
            id,
            source: "/yardarm",
            r#type: format!("yardarm.{entity}.{name}"),
            subject: format!("{scope}.{entity}.{}.{name}", entity_id.as_deref().unwrap_or("_")),
            time: super::rfc3339(envelope.time),
            datacontenttype: "application/json",
            position: envelope.position.to_string(),
            root: envelope.trace.root.to_string(),
            who: envelope.who,
            data: EventData { project, entity, id: entity_id, event },
        }))
    }

    async fn project_of(&mut self, task: TaskId, event: &Event) -> sqlx::Result<Option<ProjectId>> {
        let project = match (event, self.projects.get(&task)) {
            (_, Some(known)) => return Ok(Some(*known)),
            (Event::TaskCreated { spec }, _) => Some(spec.project),
            _ => self.yard.views.chat(ChatId::Task(task)).await?.and_then(|chat| Some(chat.task?.spec.project)),
        };
        if self.projects.len() == PROJECTS_CACHED {
            self.projects.clear();
        }
        self.projects.extend(project.map(|project| (task, project)));
        Ok(project)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_that_is_published_is_read() {
        for line in include_str!("../../tests/yard/golden_events.jsonl").lines() {
            let kind = line.split('"').nth(1).unwrap();
            assert_eq!(publish(serde_json::from_str(line).unwrap()).is_some(), KINDS.contains(&kind), "{kind}");
        }
    }

    #[test]
    fn the_manual_has_the_catalogue() {
        let row = |event: &serde_json::Value| {
            let fields = event["properties"].as_object().unwrap().keys().filter(|field| *field != "event");
            let fields = Vec::from_iter(fields.map(|field| format!("`{field}`"))).join(", ");
            format!(
                "| `{}` | {} | {fields} |\n",
                event["properties"]["event"]["const"].as_str().unwrap(),
                event["description"].as_str().unwrap()
            )
        };
        let rows: String =
            schemars::schema_for!(PublicEvent).as_value()["oneOf"].as_array().unwrap().iter().map(row).collect();
        assert!(
            include_str!("../../docs/automation.md").contains(&rows),
            "put these rows in docs/automation.md:\n{rows}"
        );
    }
}
