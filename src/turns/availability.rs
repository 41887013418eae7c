//! Lets a blocked agent try again once its trouble may have passed.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use yardarm_actors::{Command, boxes};
use yardarm_events::limits::BLOCKED_AGENT_RECHECK;
use yardarm_events::*;

use crate::yard::Yard;
use crate::{Environment, agents};

/// Looks only at the clock and at files: it starts no process and calls no model.
pub async fn watch(yard: Arc<Yard>, agent: Agent, block: Block) {
    let before = installation(agent, &yard.home.environment);
    // Short sleeps, because a long one does not count the time for which a laptop is suspended.
    loop {
        let wait = block.until.map_or(BLOCKED_AGENT_RECHECK, |until| Timestamp::now().until(until));
        tokio::time::sleep(wait.min(BLOCKED_AGENT_RECHECK)).await;
        if yard.views.reach(yard.log.head().position).await.is_err()
            || yard.views.directory().blocked.get(&agent) != Some(&block)
        {
            return;
        }
        let has_passed = match block.until {
            Some(until) => until <= Timestamp::now(),
            None => installation(agent, &yard.home.environment) != before,
        };
        if has_passed {
            let _ = yard.engine.report(Command::LocalBox(boxes::Command::Unblock { agent }).by(Who::Yard)).await;
            return;
        }
    }
}

/// Where the agent's program is, if it is installed.
pub fn find(agent: Agent, environment: &Environment) -> Option<PathBuf> {
    which::which_in(agents::program(agent, environment).ok()?, environment.get("PATH"), "/").ok()
}

/// Changes when the agent is installed or upgraded, or the owner signs in.
fn installation(agent: Agent, environment: &Environment) -> Vec<Option<SystemTime>> {
    let files = find(agent, environment).into_iter().chain(agents::claude::login_files(environment));
    files.map(|file| file.metadata().and_then(|file| file.modified()).ok()).collect()
}
