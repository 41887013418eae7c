//! Settings. A project's saved value beats the yard's, which beats `YARDARM_<KEY>`, which beats the default.

use std::str::FromStr;

use anyhow::anyhow;
use schemars::JsonSchema;
use serde::Serialize;
use strum::VariantNames;
use yardarm_events::limits::NAME_CHARS;
use yardarm_events::{Agent, Effort, ProjectId};
use yardarm_projections::Directory;

use crate::Environment;

pub struct Key {
    pub name: &'static str,
    pub description: &'static str,
    pub per_project: bool,
    default: fn() -> Option<String>,
    /// Says what a value should be, if it is not that.
    check: fn(&str) -> Result<(), String>,
}

pub static AGENT: Key = Key {
    name: "agent",
    description: "The agent for new tasks",
    per_project: true,
    default: || Some(Agent::Claude.to_string()),
    check: |value| one_of(value, Agent::VARIANTS),
};
pub static MODEL: Key = Key {
    name: "model",
    description: "The model for tasks that name none; when unset, the agent's own default",
    per_project: true,
    default: || None,
    check: model_name,
};
pub static EFFORT: Key = Key {
    name: "effort",
    description: "The effort for tasks that name none; when unset, the agent's own default",
    per_project: true,
    default: || None,
    check: |value| one_of(value, Effort::VARIANTS),
};
pub static MANAGER_AGENT: Key = Key {
    name: "manager_agent",
    description: "The agent for the Coordinator and the Captains",
    per_project: false,
    default: || Some(Agent::Claude.to_string()),
    check: |value| one_of(value, &["claude", "scripted"]),
};
pub static COORDINATOR_MODEL: Key = Key {
    name: "coordinator_model",
    description: "The Coordinator's model; when unset, the agent's own default",
    per_project: false,
    default: || None,
    check: model_name,
};
pub static CAPTAIN_MODEL: Key = Key {
    name: "captain_model",
    description: "The Captains' model; when unset, the agent's own default",
    per_project: true,
    default: || None,
    check: model_name,
};
pub static LOCAL_SLOTS: Key = Key {
    name: "local_slots",
    description: "How many tasks run at once on this computer",
    per_project: false,
    default: || Some(slots_for_this_machine().to_string()),
    check: |value| {
        value.parse::<u16>().ok().filter(|slots| *slots > 0).map(drop).ok_or("a number from 1 to 65535".into())
    },
};
pub static RUNS_ON: Key = Key {
    name: "runs_on",
    description: "Where agents run; `local` is this computer, with no sandbox",
    per_project: true,
    default: || Some("local".into()),
    check: |value| one_of(value, &["local"]),
};

pub static TRANSCRIPT_DAYS: Key = Key {
    name: "transcript_days",
    description: "After this many days, what agents said and printed is erased for good; when unset, it is kept",
    per_project: false,
    default: || None,
    check: |value| value.parse::<u16>().map(drop).map_err(|_| "a whole number of days".into()),
};

pub static KEYS: [&Key; 9] = [
    &AGENT,
    &MODEL,
    &EFFORT,
    &MANAGER_AGENT,
    &COORDINATOR_MODEL,
    &CAPTAIN_MODEL,
    &LOCAL_SLOTS,
    &RUNS_ON,
    &TRANSCRIPT_DAYS,
];

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "SettingSource")]
pub enum Source {
    Project,
    Saved,
    Environment,
    Default,
}

impl Key {
    pub fn variable(&self) -> String {
        format!("YARDARM_{}", self.name.to_uppercase())
    }

    pub fn check(&self, value: &str) -> Result<(), String> {
        (self.check)(value)
    }
}

/// What applies where nothing is saved, by key.
pub struct Fallbacks(Vec<(&'static str, Option<String>, Source)>);

impl Fallbacks {
    pub fn read(environment: &Environment) -> anyhow::Result<Self> {
        let fallback = |key: &&Key| match environment.get(&key.variable()) {
            None => Ok((key.name, (key.default)(), Source::Default)),
            Some(value) => match key.check(value) {
                Ok(()) => Ok((key.name, Some(value.clone()), Source::Environment)),
                Err(expected) => Err(anyhow!("{} is {value:?}, and must be {expected}", key.variable())),
            },
        };
        KEYS.iter().map(fallback).collect::<Result<_, _>>().map(Self)
    }

    pub fn lookup<'a>(
        &'a self,
        key: &Key,
        saved: &'a Directory,
        project: Option<ProjectId>,
    ) -> (Option<&'a str>, Source) {
        if let Some(value) = project.and_then(|project| saved.project_settings.get(&project)?.get(key.name)) {
            return (Some(value), Source::Project);
        }
        if let Some(value) = saved.settings.get(key.name) {
            return (Some(value), Source::Saved);
        }
        let (_, value, source) = self.0.iter().find(|(name, ..)| *name == key.name).expect("every key is in KEYS");
        (value.as_deref(), *source)
    }

    pub fn get<T: FromStr>(&self, key: &Key, saved: &Directory, project: Option<ProjectId>) -> Option<T> {
        self.lookup(key, saved, project).0?.parse().ok()
    }
}

fn one_of(value: &str, allowed: &[&str]) -> Result<(), String> {
    allowed.contains(&value).then_some(()).ok_or_else(|| format!("one of: {}", allowed.join(", ")))
}

/// It becomes an argument of the agent's CLI, so it must not look like an option.
fn model_name(value: &str) -> Result<(), String> {
    let is_name = value.starts_with(char::is_alphanumeric) && value.bytes().all(|byte| byte.is_ascii_graphic());
    (is_name && value.len() <= 2 * NAME_CHARS).then_some(()).ok_or("a model's name, such as opus or haiku".into())
}

fn slots_for_this_machine() -> u64 {
    let Ok(mut system) = sysinfo::System::new() else { return 1 };
    system.refresh_memory();
    let memory = system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
    slots_for(memory, std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64))
}

/// Agents mostly wait for a model, so two share a core. Each gets 1.5 GiB for itself and its builds,
/// after 2 GiB for everything else.
fn slots_for(memory_bytes: u64, cores: u64) -> u64 {
    const MIB: u64 = 1 << 20;
    (memory_bytes.saturating_sub(2048 * MIB) / (1536 * MIB)).min(2 * cores).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_follow_whichever_of_memory_and_cores_is_scarcer() {
        let slots = |gib: u64, cores| slots_for(gib << 30, cores);
        assert_eq!([slots(1, 8), slots(8, 8), slots(24, 2), slots(32, 10), slots(128, 16)], [1, 4, 4, 20, 32]);
    }
}
