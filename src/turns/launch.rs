//! Makes a turn ready to run: its checkout, its agent's environment and its prompt.

use std::sync::Arc;

use anyhow::Context;
use yardarm_actors::Command;
use yardarm_actors::conversation::{RunOrder, TurnEffect, TurnOrder};
use yardarm_actors::task::{self, Work};
use yardarm_events::limits::REPLY_BYTES;
use yardarm_events::*;

use super::prompt;
use crate::runner::protocol::{Branch, Launch, Order, Turn};
use crate::yard::Yard;
use crate::{agents, data_dir, git, operations, settings};

/// The order for the runner. Even a failure goes through it, since only it knows whether the attempt is
/// already running.
pub async fn order(yard: Arc<Yard>, effect: TurnEffect) -> Order {
    let end = |outcome, text| Order::EndIfUnknown { attempt: effect.attempt, outcome, text };
    let TurnOrder::Run(run) = &effect.order else { unreachable!("only a run is prepared") };
    if run.under_way {
        return end(Outcome::Interrupted, "The agent's runner died.".into());
    }
    match turn(&yard, &effect, run).await {
        Ok(Some(turn)) => Order::Run(Box::new(turn)),
        Ok(None) => end(Outcome::Stopped, "The project was deleted.".into()),
        Err(error) => {
            end(Outcome::Failed(Failure::Setup), yard.secrets.redactor().clip(&format!("{error:#}"), REPLY_BYTES))
        }
    }
}

pub fn agent(yard: &Yard, work: Option<&Work>) -> Agent {
    work.map(|work| work.spec.agent).or_else(|| yard.setting(&settings::MANAGER_AGENT, None)).unwrap_or(Agent::Claude)
}

/// None if the chat's project is gone.
async fn turn(yard: &Yard, effect: &TurnEffect, run: &RunOrder) -> anyhow::Result<Option<Turn>> {
    yard.views.reach(effect.trace.cause).await?;
    let (chat, work, directory) = (effect.chat, effect.work.as_ref(), yard.views.directory());
    let project_id =
        if let ChatId::Captain(project) = chat { Some(project) } else { work.map(|work| work.spec.project) };
    let project = project_id.and_then(|id| directory.projects.get(&id));
    if project_id.is_some() && project.is_none() {
        return Ok(None);
    }

    let workdir = yard.workspace.workdir(chat);
    data_dir::create_private_folder(&yard.workspace.chat(chat))?;
    let (mut checkout, mut variables) = (None, Default::default());
    if let (ChatId::Task(id), Some(work), Some(project)) = (chat, work, project) {
        variables = yard.secrets.of(project)?;
        checkout = check_out(yard, id, work, project, effect.trace).await.context("The checkout could not be made")?;
    }
    std::fs::create_dir_all(&workdir)?;

    let (agent, server) = (agent(yard, work), &yard.home.environment);
    let mut environment = agents::environment(agent, server);
    environment.extend(variables.iter().map(|(name, secret)| (name.clone(), secret.value.clone())));
    environment.extend(work.map(|_| ("YARDARM_TASK".into(), chat.to_string())));
    // The runner is told to hide only what its agent is given.
    let mut secrets = yard.home.ambient_secrets();
    secrets.retain(|secret| environment.values().any(|value| *value == secret.value));
    secrets.extend(variables.into_values());

    let route = work.map(|work| work.spec.route.clone()).unwrap_or_default();
    let model_key = match chat {
        ChatId::Coordinator => &settings::COORDINATOR_MODEL,
        ChatId::Captain(_) => &settings::CAPTAIN_MODEL,
        ChatId::Task(_) => &settings::MODEL,
    };
    let launch = Launch {
        agent,
        program: agents::program(agent, server)?,
        workdir,
        environment,
        secrets,
        may_work: chat.is_task(),
        model: route.model.or_else(|| yard.setting(model_key, project_id)),
        effort: route.effort.or_else(|| work.and_then(|_| yard.setting(&settings::EFFORT, project_id))),
        instructions: prompt::instructions(chat, project, checkout.as_ref()),
        tools: if agent.converses() { operations::tools_of(operations::Role::of(chat)) } else { Vec::new() },
    };
    let branch = checkout.map(|checkout| Branch {
        name: checkout.branch,
        base_commit: checkout.base_commit,
        handed_over: work.and_then(|work| work.pushed.clone()),
        workdir: launch.workdir.clone(),
        environment: server
            .iter()
            .filter(|(name, _)| ["PATH", "HOME"].contains(&name.as_str()))
            .map(agents::owned)
            .collect(),
    });
    Ok(Some(Turn {
        attempt: effect.attempt,
        recorded: effect.last_report,
        prompt: prompt::turn(yard, chat, agent, run).await?,
        session: run.session.clone(),
        branch,
        launch,
    }))
}

/// The plan is recorded before the folder is made, so a folder without one is a task that began with no repo.
async fn check_out(
    yard: &Yard,
    id: TaskId,
    work: &Work,
    project: &Project,
    trace: Trace,
) -> anyhow::Result<Option<Checkout>> {
    let (mirrors, workdir) = (&yard.mirrors, yard.workspace.workdir(ChatId::Task(id)));
    let Some(repo) = project.repo.as_ref().filter(|_| !workdir.exists()) else {
        // A turn that was stopped early may have finished its checkout only after this one was asked for.
        return recorded_checkout(yard, id).await;
    };
    if work.checkout.is_none() {
        let branch = git::branch_name(work.spec.title.as_str(), id);
        let plan = mirrors.plan_checkout(repo, project.base_branch.as_deref(), branch).await?;
        yard.engine.report(Command::Task(id, task::Command::CheckedOut(plan)).by(Who::Yard).traced(trace)).await?;
    }
    let plan = recorded_checkout(yard, id).await?.context("its plan was not recorded")?;
    match mirrors.check_out(repo, &plan, work.pushed.as_deref(), &workdir).await {
        Err(error) if !workdir.exists() => Err(error),
        _ => Ok(Some(plan)),
    }
}

async fn recorded_checkout(yard: &Yard, id: TaskId) -> anyhow::Result<Option<Checkout>> {
    Ok(task_facts(yard, id).await?.checkout)
}

pub(super) async fn task_facts(yard: &Yard, id: TaskId) -> anyhow::Result<yardarm_projections::TaskFacts> {
    yard.views.reach(yard.log.head().position).await?;
    yard.views.chat(ChatId::Task(id)).await?.and_then(|chat| chat.task).context("the task is not on the board")
}
