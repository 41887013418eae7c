use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Context as _;
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::Context;
use super::output::{facts, field, items, table};

#[derive(Subcommand)]
pub enum Command {
    /// Add a project
    Add {
        name: String,
        #[command(flatten)]
        details: Details,
    },
    /// List the projects
    List,
    /// Show one project
    Show { project: String },
    /// Give a project a new name
    Rename { project: String, name: String },
    /// Change a project's repo, base branch or secret variables; an empty value clears the first two
    Edit {
        project: String,
        #[command(flatten)]
        details: Details,
        /// Remove a secret variable
        #[arg(long, value_name = "NAME")]
        unset: Vec<String>,
    },
    /// Delete a project; its repo, its branches and its tasks' folders are kept
    Delete { project: String },
}

#[derive(Args)]
pub struct Details {
    /// A git repo on this computer, or its URL
    #[arg(long, value_name = "PATH_OR_URL")]
    repo: Option<String>,
    /// The branch that tasks start from [default: the repo's own default]
    #[arg(long, value_name = "BRANCH")]
    base_branch: Option<String>,
    /// A secret variable for its tasks. With only a name, the value comes from this shell's environment
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
}

impl Details {
    fn input(self, unset: Vec<String>) -> anyhow::Result<Value> {
        let mut env: BTreeMap<String, Option<String>> = unset.into_iter().map(|name| (name, None)).collect();
        for variable in &self.env {
            let inherited = || std::env::var(variable).with_context(|| format!("{variable} is not set in this shell"));
            let (name, value) = match variable.split_once('=') {
                Some((name, value)) => (name, value.to_owned()),
                None => (&**variable, inherited()?),
            };
            env.insert(name.to_owned(), Some(value));
        }
        // The server does not know this shell's folder.
        let is_relative = |repo: &String| repo.starts_with('.') || Path::new(repo).exists();
        let repo = match self.repo {
            Some(repo) if is_relative(&repo) => Some(std::path::absolute(repo)?.to_string_lossy().into_owned()),
            other => other,
        };
        Ok(json!({ "repo": repo, "base_branch": self.base_branch, "env": env }))
    }
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let with = |mut input: Value, name: &str, value: String| {
        input[name] = value.into();
        input
    };
    let (operation, mut input, show): (_, _, fn(&Value) -> String) = match command {
        Command::Add { name, details } => ("create_project", with(details.input(Vec::new())?, "name", name), one),
        Command::List => ("list_projects", json!({}), list),
        Command::Show { project } => ("get_project", json!({ "project": project }), one),
        Command::Rename { project, name } => ("update_project", json!({ "project": project, "name": name }), one),
        Command::Edit { project, details, unset } => {
            ("update_project", with(details.input(unset)?, "project", project), one)
        }
        Command::Delete { project } => {
            ("delete_project", json!({ "project": project }), |project| format!("Deleted {}.", field(project, "name")))
        }
    };
    let client = context.client()?;
    if operation == "update_project" {
        // By its id, so that a rename which is repeated after a restart still finds it.
        input["project"] = client.call("get_project", json!({ "project": input["project"] })).await?["id"].take();
    }
    context.output.print(&client.call(operation, input).await?, show);
    Ok(())
}

fn one(project: &Value) -> String {
    let variables = Vec::from_iter(items(&project["variables"]).filter_map(Value::as_str)).join(", ");
    let named = [("Name", "name"), ("Id", "id"), ("Repo", "repo"), ("Base", "base_branch")];
    facts(named.map(|(label, name)| (label, field(project, name))).into_iter().chain([("Variables", variables)]))
}

fn list(projects: &Value) -> String {
    let rows = items(projects).map(|project| ["name", "id", "repo"].map(|name| field(project, name)));
    table(["NAME", "ID", "REPO"], rows, "No projects yet. Add one with `yardarm project add NAME --repo PATH`.")
}
