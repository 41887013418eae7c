use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use yardarm_events::log::Unreadable;
use yardarm_events::*;

const UNREADABLE_KEPT: usize = 20;

/// What nearly every request needs. It is small, so it is read from memory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Directory {
    /// Of its latest change.
    pub position: Position,
    pub projects: BTreeMap<ProjectId, Project>,
    /// By project name in lower case.
    names: BTreeMap<String, ProjectId>,
    pub settings: BTreeMap<String, String>,
    pub project_settings: BTreeMap<ProjectId, BTreeMap<String, String>>,
    /// When each browser session expires, by its digest.
    pub sessions: BTreeMap<String, Timestamp>,
    /// By digest.
    pub tokens: BTreeMap<String, ApiToken>,
    /// Each place that the yard has run in, from the position at which it began to.
    pub places: Vec<(Position, Place)>,
    pub paused: bool,
    pub slots: u32,
    pub blocked: BTreeMap<Agent, Block>,
    /// The first few events that could not be read.
    pub unreadable: Vec<String>,
}

impl Directory {
    pub fn project(&self, id_or_name: &str) -> Option<&Project> {
        let by_id = id_or_name.parse().ok().and_then(|id| self.projects.get(&id));
        by_id.or_else(|| self.projects.get(self.names.get(&id_or_name.trim().to_lowercase())?))
    }

    /// The host that the yard ran on at this position, if that is not the one that it runs on now.
    pub fn other_host_at(&self, position: Position) -> Option<&str> {
        let (_, then) = self.places.iter().rfind(|(since, _)| *since <= position)?;
        let now = &self.places.last()?.1.host;
        (then.host != *now && !then.host.is_empty() && !now.is_empty()).then_some(&then.host)
    }

    pub(crate) fn follows(envelope: &Envelope) -> bool {
        matches!(envelope.stream, Stream::Registry | Stream::Access | Stream::LocalBox)
            || matches!(envelope.event, Event::Paused { .. } | Event::Resumed {})
    }

    pub(crate) fn apply(&mut self, envelope: &Envelope) {
        self.position = envelope.position;
        match &envelope.event {
            Event::ProjectCreated { project } | Event::ProjectChanged { project } => {
                self.forget(project.id);
                self.names.insert(project.name.to_lowercase(), project.id);
                self.projects.insert(project.id, project.clone());
            }
            Event::ProjectDeleted { project } => {
                self.forget(*project);
                self.project_settings.remove(project);
            }
            Event::SettingChanged { project, key, value } => {
                let settings = match project {
                    Some(project) => self.project_settings.entry(*project).or_default(),
                    None => &mut self.settings,
                };
                match value {
                    Some(value) => settings.insert(key.clone(), value.clone()),
                    None => settings.remove(key),
                };
            }
            Event::SignedIn { digest, expires } => {
                self.sessions.retain(|_, expires| *expires > envelope.time);
                self.sessions.insert(digest.clone(), *expires);
            }
            Event::SignedOut { digest } => drop(self.sessions.remove(digest)),
            Event::Paused { .. } => self.paused = true,
            Event::Resumed {} => self.paused = false,
            Event::TokenCreated { token } => drop(self.tokens.insert(token.digest.clone(), token.clone())),
            Event::TokenRevoked { token } => self.tokens.retain(|_, known| known.id != *token),
            Event::BoxConfigured { place, slots } => {
                self.slots = *slots;
                if self.places.last().is_none_or(|(_, last)| last != place) {
                    self.places.push((envelope.position, place.clone()));
                }
            }
            Event::AgentBlocked { agent, block } => drop(self.blocked.insert(*agent, block.clone())),
            Event::AgentUnblocked { agent } => drop(self.blocked.remove(agent)),
            _ => {}
        }
    }

    pub(crate) fn note(&mut self, unreadable: &Unreadable) {
        self.position = self.position.max(unreadable.position);
        if self.unreadable.len() < UNREADABLE_KEPT {
            self.unreadable.push(unreadable.to_string());
        }
    }

    fn forget(&mut self, project: ProjectId) {
        if let Some(old) = self.projects.remove(&project) {
            self.names.remove(&old.name.to_lowercase());
        }
    }
}
