//! Projects and settings.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use yardarm_events::limits::VARIABLES_PER_PROJECT;
use yardarm_events::*;

use crate::protocol::{Aggregate, Decided};
use crate::{Cause, Rejection};

#[derive(Clone, Debug)]
pub enum Command {
    CreateProject(Project),
    EditProject(ProjectId, ProjectEdit),
    DeleteProject(ProjectId),
    Set { project: Option<ProjectId>, key: String, value: Option<String> },
}

/// An outer `None` leaves a field alone; an inner one clears it.
#[derive(Clone, Debug, Default)]
pub struct ProjectEdit {
    pub name: Option<String>,
    pub repo: Option<Option<String>>,
    pub base_branch: Option<Option<String>>,
    pub variables: BTreeMap<String, Option<SecretId>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Registry {
    projects: HashMap<ProjectId, Project>,
}

impl Registry {
    pub fn decide(&self, command: Command) -> Decided {
        Ok(match command {
            Command::CreateProject(project) => Event::ProjectCreated { project: self.admissible(project)? },
            Command::EditProject(id, edit) => {
                let mut project = self.project(id)?.clone();
                project.name = edit.name.unwrap_or(project.name);
                project.repo = edit.repo.unwrap_or(project.repo);
                project.base_branch = edit.base_branch.unwrap_or(project.base_branch);
                for (name, secret) in edit.variables {
                    match secret {
                        Some(secret) => project.variables.insert(name, secret),
                        None => project.variables.remove(&name),
                    };
                }
                Event::ProjectChanged { project: self.admissible(project)? }
            }
            Command::DeleteProject(id) => Event::ProjectDeleted { project: self.project(id)?.id },
            Command::Set { project, key, value } => {
                project.map(|id| self.project(id)).transpose()?;
                Event::SettingChanged { project, key, value }
            }
        }
        .into())
    }

    fn project(&self, id: ProjectId) -> Result<&Project, Rejection> {
        let missing = || Cause::NotFound.because(format!("There is no project {id}."), "List the projects.");
        self.projects.get(&id).ok_or_else(missing)
    }

    fn admissible(&self, project: Project) -> Result<Project, Rejection> {
        if project.variables.len() > VARIABLES_PER_PROJECT {
            let reason = format!("A project holds at most {VARIABLES_PER_PROJECT} variables.");
            return Err(Cause::TooLarge.because(reason, "Remove some."));
        }
        for other in self.projects.values().filter(|other| other.id != project.id) {
            if Project::same_name(&other.name, &project.name) {
                let reason = format!("There is already a project named {}.", other.name);
                return Err(Cause::AlreadyExists.because(reason, "Use that project, or choose another name."));
            }
            if project.repo.is_some() && other.repo == project.repo {
                let reason = format!("Project {} already has this repo.", other.name);
                return Err(Cause::AlreadyExists.because(reason, "Use that project: a repo has only one."));
            }
        }
        Ok(project)
    }
}

impl Aggregate for Registry {
    fn apply(&mut self, envelope: &Envelope) {
        match &envelope.event {
            Event::ProjectCreated { project } | Event::ProjectChanged { project } => {
                self.projects.insert(project.id, project.clone());
            }
            Event::ProjectDeleted { project } => drop(self.projects.remove(project)),
            _ => {}
        }
    }
}
