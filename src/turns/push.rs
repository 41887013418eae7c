//! Brings a task's commits back to its project's repo.

use anyhow::Context;
use yardarm_actors::{Command, Rejection, task};
use yardarm_events::limits::REPLY_BYTES;
use yardarm_events::*;

use super::launch::task_facts;
use crate::runner::protocol::bundle_name;
use crate::yard::Yard;

const FIX: &str = "The commits are safe in the task's folder. A branch that is checked out in the repo, or whose history \
                   the task has rewritten, is never overwritten. `yardarm task push` tries again.";

pub const ASTRAY: &str =
    "The checkout is on commits that do not build on the task's branch. Ask the task to bring them onto it.";

/// Pushes the runner's bundle for `head`, unless `give_up` comes first. Returns the command that records how it went.
pub async fn push(
    yard: &Yard,
    id: TaskId,
    head: String,
    report: Option<ReportNumber>,
    give_up: impl Future<Output = ()>,
) -> Command {
    let pushed = tokio::select! {
        pushed = send(yard, id, &head) => pushed,
        () = give_up => Err(anyhow::anyhow!("The push was still running when the task was stopped.")),
    };
    let problem = pushed.err().map(|error| yard.secrets.redactor().clip(&format!("{error:#}\n{FIX}"), REPLY_BYTES));
    Command::Task(id, task::Command::Pushed { head, problem, report })
}

/// Once a push is recorded, only a bundle that may be tried again is kept.
pub async fn tidy(yard: &Yard, id: TaskId) -> Result<(), Rejection> {
    yard.views.reach(yard.log.head().position).await?;
    if let Ok(Some(pushed)) = task_facts(yard, id).await.map(|task| task.pushed) {
        let _ = std::fs::remove_file(yard.workspace.chat(ChatId::Task(id)).join(bundle_name(&pushed)));
    }
    Ok(())
}

async fn send(yard: &Yard, id: TaskId, head: &str) -> anyhow::Result<()> {
    anyhow::ensure!(head.bytes().all(|byte| byte.is_ascii_hexdigit()), "the runner named no commit");
    let (task, directory) = (task_facts(yard, id).await?, yard.views.directory());
    let repo = directory.projects.get(&task.spec.project).and_then(|project| project.repo.as_ref());
    let (checkout, bundle) = (
        task.checkout.context("the task has no branch")?,
        yard.workspace.chat(ChatId::Task(id)).join(bundle_name(head)),
    );
    yard.mirrors.push(repo.context("the project has no repo any more")?, &checkout, &bundle, head).await
}
