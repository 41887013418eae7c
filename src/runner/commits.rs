//! Packs a task's new commits into a bundle.
//!
//! An agent can write its checkout's hooks and config, so the server never runs git there. The runner
//! does, with the agent's own environment.

use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, bail};
use yardarm_events::limits::GIT_COMMAND;

use super::processes::Processes;
use super::protocol::{Branch, Note, bundle_name, to_line};

const REMEMBERED: &str = "branch.json";

pub fn remember(branch: &Branch, folder: &Path) -> std::io::Result<()> {
    std::fs::write(folder.join(REMEMBERED), to_line(branch))
}

/// The branch of an earlier runner's last turn.
pub fn recall(folder: &Path) -> Option<Branch> {
    serde_json::from_slice(&std::fs::read(folder.join(REMEMBERED)).ok()?).ok()
}

/// What there is to tell the server.
pub async fn hand_over(processes: &Processes, branch: &mut Branch, folder: &Path) -> anyhow::Result<Vec<Note>> {
    let git = async |arguments: &[&str]| run(processes, branch, folder, arguments).await;
    let task_branch = format!("refs/heads/{}", branch.name);
    let on_branch = git(&["rev-parse", "--verify", "--quiet", &task_branch]).await.ok();
    let at_head = git(&["rev-parse", "--verify", "--quiet", "HEAD"]).await.ok();
    // An agent that made a branch of its own, on top of the task's, still gets its commits back.
    let head_leads = at_head != on_branch
        && (on_branch.is_none() || git(&["merge-base", "--is-ancestor", &task_branch, "HEAD"]).await.is_ok());
    let mut notes = Vec::new();
    if !head_leads && at_head != on_branch {
        let stray = git(&["rev-list", "-1", "HEAD", "--not", &task_branch, "--remotes"]).await.unwrap_or_default();
        notes.extend((!stray.is_empty()).then_some(Note::Astray { head: stray }));
    }
    let (tip, head) = if head_leads { ("HEAD", at_head) } else { (&*task_branch, on_branch) };
    if head != branch.base_commit && head != branch.handed_over {
        let head = head.context("the checkout has no branch any more")?;
        let range = branch.base_commit.as_ref().map_or(tip.to_owned(), |base| format!("{base}..{tip}"));
        git(&["bundle", "create", "--quiet", &folder.join(bundle_name(&head)).to_string_lossy(), &range]).await?;
        branch.handed_over = Some(head.clone());
        notes.insert(0, Note::Commits { head });
    }
    Ok(notes)
}

async fn run(processes: &Processes, branch: &Branch, folder: &Path, arguments: &[&str]) -> anyhow::Result<String> {
    let (mut stdout, mut stderr) = (tempfile::tempfile_in(folder)?, tempfile::tempfile_in(folder)?);
    let mut command = Command::new("git");
    // Naming the repository keeps git from finding another one above a checkout whose own is gone.
    command.arg("--git-dir=.git").args(arguments).current_dir(&branch.workdir).env_clear().envs(&branch.environment);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let succeeded = tokio::time::timeout(GIT_COMMAND, processes.spawn(command)?.1).await??.success();
    let (file, mut bytes) = (if succeeded { &mut stdout } else { &mut stderr }, Vec::new());
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes).trim().to_owned();
    if succeeded { Ok(text) } else { bail!(text) }
}
