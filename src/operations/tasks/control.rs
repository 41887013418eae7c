use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yardarm_actors::{Cause, Command, conversation, task};
use yardarm_events::limits::{QUESTION_OPTIONS, REPLY_BYTES, TITLE_CHARS};
use yardarm_events::{ChatId, Effort, Priority, TaskId};

use super::current;
use crate::operations::{Call, Outcome, chats, input, wire};
use crate::{settings, turns};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Named {
    /// Its id.
    task: String,
}

async fn change(call: &Call, task: &str, command: impl FnOnce(TaskId) -> Command) -> Outcome<wire::Task> {
    call.execute(command(call.task(task).await?.0)).await?;
    current(call, task).await
}

pub async fn stop(call: Call, input: Named) -> Outcome<wire::Task> {
    chats::stop_turn(&call, call.task(&input.task).await?.1.id).await?;
    current(&call, &input.task).await
}

pub async fn retry(call: Call, input: Named) -> Outcome<wire::Task> {
    change(&call, &input.task, |id| Command::Chat(ChatId::Task(id), conversation::Command::Retry)).await
}

pub async fn push(call: Call, input: Named) -> Outcome<wire::Task> {
    let (id, row) = call.task(&input.task).await?;
    let is_busy = row.status().is_busy();
    let Some((head, _)) = row.task.and_then(|task| task.unpushed).filter(|_| !is_busy) else {
        let reason = format!("Task {id} has no refused push, or is running.");
        return Err(Cause::WrongState.because(reason, "Its commits are pushed at the end of each turn.").into());
    };
    call.also(turns::push::push(&call.yard, id, head, None, std::future::pending()).await).await?;
    turns::push::tidy(&call.yard, id).await?;
    current(&call, &input.task).await
}

pub async fn mark_done(call: Call, input: Named) -> Outcome<wire::Task> {
    let task = change(&call, &input.task, |id| Command::Task(id, task::Command::MarkDone)).await?;
    call.yard.boxes.retire(Some(task.chat.id));
    Ok(task)
}

pub async fn reopen(call: Call, input: Named) -> Outcome<wire::Task> {
    change(&call, &input.task, |id| Command::Task(id, task::Command::Reopen)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetPriority {
    /// Its id.
    task: String,
    priority: Priority,
}

pub async fn set_priority(call: Call, input: SetPriority) -> Outcome<wire::Task> {
    let reroute = task::Command::Reroute { priority: Some(input.priority), model: None, effort: None };
    change(&call, &input.task, |id| Command::Task(id, reroute)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Send {
    /// Its id.
    task: String,
    message: String,
    /// Deliver it into the running turn.
    #[serde(default)]
    steer: bool,
    priority: Option<Priority>,
    /// From the next turn on.
    model: Option<String>,
    effort: Option<Effort>,
}

pub async fn send(call: Call, input: Send) -> Outcome<wire::Task> {
    let (id, Send { priority, effort, .. }) = (call.task(&input.task).await?.0, &input);
    let model = input.model.as_ref().map(|model| input::setting(&settings::MODEL, model)).transpose()?;
    if priority.is_some() || model.is_some() || effort.is_some() {
        // Checked first, so that a bad message changes nothing.
        call.text("message", &input.message)?;
        call.also(Command::Task(id, task::Command::Reroute { priority: *priority, model, effort: *effort })).await?;
    }
    chats::send(&call, ChatId::Task(id), &input.message, input.steer).await?;
    current(&call, &input.task).await
}

#[derive(Serialize, JsonSchema)]
pub struct Next {
    next: &'static str,
}

async fn on_own_task(call: &Call, command: task::Command, next: &'static str) -> Outcome<Next> {
    let Some(ChatId::Task(id)) = call.turn().map(|turn| turn.chat) else { unreachable!("only a task has this role") };
    call.execute(Command::Task(id, command)).await?;
    Ok(Next { next })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskUser {
    /// With enough context to answer it without reading your transcript.
    question: String,
    /// Up to eight likely answers, the one that you recommend first.
    #[serde(default)]
    options: Vec<String>,
}

pub async fn ask_user(call: Call, input: AskUser) -> Outcome<Next> {
    input::filled("question", &input.question, REPLY_BYTES)?;
    if input.options.len() > QUESTION_OPTIONS {
        return Err(input::invalid("There are too many options.", format!("Give at most {QUESTION_OPTIONS}.")).into());
    }
    let option = |option: &String| call.text("option", &input::one_line("option", option, TITLE_CHARS)?);
    let options = input.options.iter().map(option).collect::<Result<_, _>>()?;
    let ask = task::Command::Ask { question: call.text("question", &input.question)?, options };
    on_own_task(&call, ask, "The owner has the question. End your turn now; the answer comes as your next message.")
        .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Finish {
    /// What changed, how you checked it, and what is left.
    summary: String,
    /// `noop` if there proved to be nothing to do.
    outcome: Option<FinishOutcome>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
enum FinishOutcome {
    Noop,
}

pub async fn finish(call: Call, input: Finish) -> Outcome<Next> {
    input::filled("summary", &input.summary, REPLY_BYTES)?;
    let summary = call.text("summary", &input.summary)?;
    let summarize = task::Command::Summarize { summary, noop: input.outcome == Some(FinishOutcome::Noop) };
    on_own_task(&call, summarize, "Recorded. End your turn now.").await
}
