use std::collections::BTreeMap;

use axum::http::Method;
use schemars::JsonSchema;
use serde::Deserialize;
use yardarm_actors::registry::{self, ProjectEdit};
use yardarm_actors::{Cause, Command, Rejection, conversation};
use yardarm_events::limits::*;
use yardarm_events::{ChatId, Project, ProjectId, SecretId};
use yardarm_projections::{Status, TaskFilter};

use super::input::{self, invalid};
use super::yard::Nothing;
use super::{Call, OWNER, OWNER_AND_COORDINATOR, OWNER_AND_MANAGERS, Operation, Outcome, Tokens, wire};
use crate::secrets::Secret;
use crate::{agents, git};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::new("create_project", OWNER_AND_COORDINATOR, create)
            .at(Method::POST, "/projects")
            .for_tokens(Tokens::YardWide)
            .about("Create a project, with a git repo or without. A repo has at most one project."),
        Operation::new("list_projects", OWNER_AND_MANAGERS, list)
            .at(Method::GET, "/projects")
            .for_tokens(Tokens::Any)
            .about("List the projects and their repos."),
        Operation::new("get_project", OWNER, get)
            .at(Method::GET, "/projects/{project}")
            .for_tokens(Tokens::Any)
            .about("Show one project."),
        Operation::new("update_project", OWNER, update)
            .at(Method::PATCH, "/projects/{project}")
            .about("Rename a project, or change its repo, base branch or secret variables. What is left out stays."),
        Operation::new("delete_project", OWNER, delete).at(Method::DELETE, "/projects/{project}").about(
            "Delete a project whose tasks are all at rest. Its repo, its branches and its tasks' folders are kept.",
        ),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Create {
    name: String,
    /// An absolute path on this computer, or a git URL.
    repo: Option<String>,
    /// The branch that tasks start from. By default, the repo's own default.
    base_branch: Option<String>,
    /// Secret variables for the project's tasks.
    #[serde(default)]
    env: BTreeMap<String, String>,
}

async fn create(call: Call, input: Create) -> Outcome<wire::Project> {
    let (id, name) = (ProjectId::from_bits(call.id_bits(0)), name(&input.name)?);
    let (repo, base_branch) = source(given(input.repo), given(input.base_branch)).await?;
    let variables = keep(&call, input.env)?;
    let project = Project { id, name, repo, base_branch, variables: variables.clone() };
    execute(&call, registry::Command::CreateProject(project), &variables).await?;
    get(call, Named { project: id.to_string() }).await
}

async fn list(call: Call, Nothing {}: Nothing) -> Outcome<Vec<wire::Project>> {
    let mut projects = wire::projects(&call.yard.views.directory());
    projects.retain(|project| call.confined_to().is_none_or(|own| own == project.id));
    Ok(projects)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    /// Its name or id.
    project: String,
}

async fn get(call: Call, input: Named) -> Outcome<wire::Project> {
    Ok((&call.project(Some(&input.project))?).into())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Update {
    /// Its name or id.
    project: String,
    name: Option<String>,
    /// An empty string leaves the project with no repo.
    repo: Option<String>,
    /// An empty string goes back to the repo's own default.
    base_branch: Option<String>,
    /// Secret variables to set, or with null to remove.
    #[serde(default)]
    env: BTreeMap<String, Option<String>>,
}

async fn update(call: Call, input: Update) -> Outcome<wire::Project> {
    let project = call.project(Some(&input.project))?;
    let mut edit = ProjectEdit { name: input.name.as_deref().map(name).transpose()?, ..ProjectEdit::default() };
    if input.repo.is_some() || input.base_branch.is_some() {
        let repo = given(input.repo.or(project.repo));
        let base_branch = given(input.base_branch.or(project.base_branch.filter(|_| repo.is_some())));
        let (repo, base_branch) = source(repo, base_branch).await?;
        (edit.repo, edit.base_branch) = (Some(repo), Some(base_branch));
    }
    let kept =
        keep(&call, input.env.iter().filter_map(|(name, value)| Some((name.clone(), value.clone()?))).collect())?;
    edit.variables = input.env.into_keys().map(|name| (name.clone(), kept.get(&name).copied())).collect();
    execute(&call, registry::Command::EditProject(project.id, edit), &kept).await?;
    get(call, Named { project: project.id.to_string() }).await
}

async fn delete(call: Call, input: Named) -> Outcome<wire::Project> {
    let project = call.project(Some(&input.project))?;
    let statuses = vec![Status::Queued, Status::Starting, Status::Working];
    let busy = TaskFilter { project: Some(project.id), statuses, before: None, limit: 1 };
    if let Some(task) = call.yard.views.tasks(&busy).await?.first() {
        let reason = format!("Task {} of {} is {}.", task.id, project.name, task.status());
        return Err(Cause::WrongState.because(reason, "Stop the project's tasks, or wait for them.").into());
    }
    call.execute(Command::Registry(registry::Command::DeleteProject(project.id))).await?;
    // Refused if the Captain is at rest. Should a crash come first, its next turn finds the project gone.
    let captain = ChatId::Captain(project.id);
    let _ = call.also(Command::Chat(captain, conversation::Command::Stop)).await;
    let recent = call.yard.views.tasks(&TaskFilter { statuses: Vec::new(), limit: PAGE_ROWS, ..busy }).await?;
    recent.iter().map(|task| task.id).chain([captain]).for_each(|chat| call.yard.boxes.retire(Some(chat)));
    Ok((&project).into())
}

fn given(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn name(given: &str) -> Result<String, Rejection> {
    let name = input::one_line("name", given, NAME_CHARS)?;
    // Names stand in for ids, in paths too.
    if name.parse::<ChatId>().is_ok() || name == "." || name == ".." {
        return Err(invalid(format!("A project cannot be named {name}."), "Choose another name."));
    }
    Ok(name)
}

/// Reaches the repo now, so that a slip shows at once and not in the first task.
async fn source(repo: Option<String>, branch: Option<String>) -> Result<(Option<String>, Option<String>), Rejection> {
    let Some(repo) = repo else {
        let no_repo = || invalid("A project with no repo has no base branch.", "Give a repo too.");
        return if branch.is_some() { Err(no_repo()) } else { Ok((None, None)) };
    };
    input::filled("repo", &repo, LOCATION_BYTES)?;
    let branch = branch.map(|branch| input::one_line("base branch", &branch, 2 * NAME_CHARS)).transpose()?;
    let reach = async {
        let repo = git::locate(&repo).await?;
        git::find_base(&repo, branch.as_deref()).await?;
        anyhow::Ok(repo)
    };
    let reached =
        tokio::time::timeout(REPO_CHECK, reach).await.unwrap_or_else(|_| Err(anyhow::anyhow!("it did not answer")));
    let fix =
        "Give the absolute path of a git repo, or a URL that `git clone` can reach without asking for a password.";
    let repo = reached.map_err(|error| invalid(format!("That repo cannot be used: {error:#}"), fix))?;
    Ok((Some(repo), branch))
}

async fn execute(call: &Call, command: registry::Command, kept: &BTreeMap<String, SecretId>) -> Outcome<()> {
    call.execute(Command::Registry(command)).await.map(drop).inspect_err(|_| call.yard.secrets.forget(kept))
}

fn keep(call: &Call, variables: BTreeMap<String, String>) -> Result<BTreeMap<String, SecretId>, Rejection> {
    if variables.len() > VARIABLES_PER_PROJECT {
        return Err(Cause::TooLarge
            .because(format!("A project holds at most {VARIABLES_PER_PROJECT} variables."), "Give fewer."));
    }
    for (name, value) in &variables {
        let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') && name.len() <= NAME_CHARS;
        if !is_name || !name.starts_with(|letter: char| !letter.is_ascii_digit()) {
            // The name is not repeated: a slip may have put the value there.
            return Err(invalid(
                "A variable's name is not valid.",
                "Use letters, digits and _, and begin with a letter.",
            ));
        }
        if agents::is_reserved(name) {
            let reason = format!("{name} would change how the agent itself runs, or whose account it spends from.");
            return Err(invalid(reason, format!("Give it another name, such as APP_{name}.")));
        }
        if value.len() > VARIABLE_BYTES || value.contains('\0') {
            let fix = format!("Give at most {VARIABLE_BYTES} bytes, with no NUL.");
            return Err(invalid(format!("The value of {name} cannot go into an environment."), fix));
        }
    }
    Ok(call.yard.secrets.keep(variables.into_iter().map(|(name, value)| Secret { name, value }).collect()))
}
