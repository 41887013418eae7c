use axum::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yardarm_actors::{Cause, Command, Rejection, registry};
use yardarm_events::ProjectId;

use super::{Call, OWNER, Operation, Outcome, input};
use crate::settings::{KEYS, Key, Source};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::new("list_settings", OWNER, list)
            .at(Method::GET, "/settings")
            .about("List the settings, each with its value and where that came from."),
        Operation::new("get_setting", OWNER, get).at(Method::GET, "/settings/{key}").about("Show one setting."),
        Operation::new("set_setting", OWNER, set)
            .at(Method::PUT, "/settings/{key}")
            .about("Save a setting, for the yard or for one project. It applies from the next turn."),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Setting {
    key: &'static str,
    description: &'static str,
    value: Option<String>,
    source: Source,
    /// Whether a project can have its own.
    per_project: bool,
}

fn shown(call: &Call, key: &Key, project: Option<ProjectId>) -> Setting {
    let directory = call.yard.views.directory();
    let (value, source) = call.yard.home.fallbacks.lookup(key, &directory, project);
    let value = value.map(str::to_owned);
    Setting { key: key.name, description: key.description, value, source, per_project: key.per_project }
}

fn scope(call: &Call, project: Option<String>) -> Result<Option<ProjectId>, Rejection> {
    project.map(|project| Ok(call.project(Some(&project))?.id)).transpose()
}

fn key(name: &str) -> Result<&'static Key, Rejection> {
    let known = || format!("The settings are: {}.", KEYS.map(|key| key.name).join(", "));
    let missing = || Cause::NotFound.because(format!("There is no setting {}.", input::quoted(name)), known());
    KEYS.into_iter().find(|key| key.name == name).ok_or_else(missing)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct List {
    /// As they apply to this project.
    project: Option<String>,
}

async fn list(call: Call, input: List) -> Outcome<Vec<Setting>> {
    let project = scope(&call, input.project)?;
    Ok(KEYS.iter().map(|key| shown(&call, key, project)).collect())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Get {
    key: String,
    /// As it applies to this project.
    project: Option<String>,
}

async fn get(call: Call, input: Get) -> Outcome<Setting> {
    Ok(shown(&call, key(&input.key)?, scope(&call, input.project)?))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Set {
    key: String,
    /// Null forgets the saved value.
    value: Option<String>,
    /// For this project only.
    project: Option<String>,
}

async fn set(call: Call, input: Set) -> Outcome<Setting> {
    let (key, project) = (key(&input.key)?, scope(&call, input.project)?);
    if project.is_some() && !key.per_project {
        return Err(input::invalid(format!("{} applies to the whole yard.", key.name), "Leave the project out.").into());
    }
    let value = input.value.map(|value| input::setting(key, &value)).transpose()?;
    call.execute(Command::Registry(registry::Command::Set { project, key: key.name.into(), value })).await?;
    call.yard.configure_box().await?;
    call.yard.settings_changed.notify_one();
    Ok(shown(&call, key, project))
}
