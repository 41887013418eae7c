//! A yard with scripted agents and a sample repo, in a folder of its own.

use std::path::Path;
use std::process::Command;

use anyhow::{Context as _, ensure};
use serde_json::json;
use yardarm_actors::scheduler;
use yardarm_events::Who;
use yardarm_events::limits::{INTERRUPT_GRACE, TERMINATE_GRACE};

use super::Context;
use super::serve::{Listen, Running, running_chats};
use crate::agents::scripted::SAMPLE_REPO;
use crate::data_dir::{DataDir, create_private_folder};
use crate::yard::Yard;
use crate::{nats, settings};

const HEADLINE: &str = "Yardarm's demo is running. Its agents are scripted: no model is called.";

pub async fn run(mut context: Context, listen: Listen, keeps_nats: bool) -> anyhow::Result<()> {
    let scratch =
        (!context.data_was_named).then(|| tempfile::Builder::new().prefix("yardarm-demo-").tempdir()).transpose()?;
    if let Some(scratch) = &scratch {
        context.data = DataDir::at(scratch.path())?;
    }
    let repo = context.data.path().join("sample-repo");
    if !repo.exists() {
        let folder = context.data.path().display();
        ensure!(
            !context.data.log().exists(),
            "{folder} holds a real yard; unset YARDARM_DATA_DIR, or name an empty folder"
        );
        create_private_folder(context.data.path())?;
        sample_repo(&repo).context("The sample repo could not be made; is git installed?")?;
    }
    // Only --nats puts the demo on NATS: a variable may be there for a real yard.
    context.environment.retain(|name, _| ![nats::LOG_URL, nats::AUTOMATION_URL].contains(&name.as_str()) || keeps_nats);
    context.environment.insert(SAMPLE_REPO.into(), repo.to_string_lossy().into());
    context
        .environment
        .extend([&settings::AGENT, &settings::MANAGER_AGENT].map(|key| (key.variable(), "scripted".into())));

    let running = Running::start(&context, listen, false, HEADLINE).await?;
    if scratch.is_some() && !context.output.json {
        println!("To use the command line on it:\n  export YARDARM_DATA_DIR={}\n", context.data.path().display());
    }
    let (server, outcome) = running.until_stopped().await;
    let yard = server.yard();
    if scratch.is_some() {
        // Nothing could pick its agents back up once the folder is gone.
        let _ = tokio::time::timeout(2 * (INTERRUPT_GRACE + TERMINATE_GRACE), stop_turns(&yard)).await;
    }
    server.stop().await;
    for folder in std::fs::read_dir(context.data.runners()).into_iter().flatten().flatten() {
        crate::turns::retire_runner(&context.data.path().join("chats").join(folder.file_name()));
    }
    outcome?;
    context.output.print(&json!({ "stopped": true }), |_| "The demo has stopped.".into());
    Ok(())
}

async fn stop_turns(yard: &Yard) -> anyhow::Result<()> {
    yard.execute(yardarm_actors::Command::Scheduler(scheduler::Command::Pause { stop_turns: true }).by(Who::Owner))
        .await?;
    loop {
        let seen = yard.views.position();
        if running_chats(yard).await?.is_empty() {
            return Ok(());
        }
        yard.views.reach(seen + 1).await?;
    }
}

fn sample_repo(repo: &Path) -> anyhow::Result<()> {
    let staging = tempfile::tempdir_in(repo.with_file_name(""))?;
    std::fs::write(staging.path().join("README.md"), "# Sample\n\nA repo for Yardarm's demo to work on.\n")?;
    let commit =
        ["-c", "user.name=Yardarm demo", "-c", "user.email=demo@yardarm.invalid", "commit", "-qm", "Begin the sample"];
    for arguments in [&["init", "-q", "-b", "main"][..], &["add", "."], &commit] {
        let mut git = Command::new("git");
        // The owner's own hooks and signing key have no business here.
        git.args(arguments).current_dir(&staging).env("GIT_CONFIG_GLOBAL", "/dev/null").env_remove("GIT_DIR");
        ensure!(git.status()?.success(), "git {} failed", arguments.join(" "));
    }
    Ok(std::fs::rename(staging.keep(), repo)?)
}
