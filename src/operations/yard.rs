//! The yard as a whole: its state, its brake, and letting a browser in.

use std::collections::BTreeMap;

use axum::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yardarm_actors::{Command, boxes, scheduler};
use yardarm_events::Position;

use super::{Call, OWNER, Operation, Outcome, Tokens, wire};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::new("get_yard", OWNER, get)
            .at(Method::GET, "/yard")
            .for_tokens(Tokens::YardWide)
            .about("Show the brake, the slots, blocked agents, the projects and how many tasks have each status."),
        Operation::new("pause_yard", OWNER, pause)
            .at(Method::POST, "/yard/pause")
            .for_tokens(Tokens::YardWide)
            .about("Start no more turns, managers' included. Running turns finish."),
        Operation::new("stop_yard", OWNER, stop)
            .at(Method::POST, "/yard/stop")
            .for_tokens(Tokens::YardWide)
            .about("Pause, stop every running turn, and end every agent's processes. What is queued stays queued."),
        Operation::new("resume_yard", OWNER, resume)
            .at(Method::POST, "/yard/resume")
            .about("Release the brake, and let blocked agents try again."),
        Operation::new("create_sign_in_link", OWNER, sign_in_link)
            .at(Method::POST, "/sign-in-links")
            .about("Make a link that signs one browser in, once, within the hour."),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}

#[derive(Serialize, JsonSchema)]
struct YardStatus {
    #[serde(flatten)]
    state: wire::YardState,
    /// How many tasks have each status.
    tasks: BTreeMap<String, u64>,
    /// The log position that this reflects. Give it to the stream as `after`.
    position: Position,
}

async fn get(call: Call, Nothing {}: Nothing) -> Outcome<YardStatus> {
    let views = &call.yard.views;
    let (position, state) = (views.position(), wire::YardState::new(&call.yard, &views.directory()));
    let tasks = views.task_counts().await?.into_iter().map(|(status, count)| (status.to_string(), count)).collect();
    Ok(YardStatus { state, tasks, position })
}

async fn pause(call: Call, nothing: Nothing) -> Outcome<YardStatus> {
    call.execute(Command::Scheduler(scheduler::Command::Pause { stop_turns: false })).await?;
    get(call, nothing).await
}

async fn stop(call: Call, nothing: Nothing) -> Outcome<YardStatus> {
    call.execute(Command::Scheduler(scheduler::Command::Pause { stop_turns: true })).await?;
    call.yard.boxes.retire(None);
    get(call, nothing).await
}

async fn resume(call: Call, nothing: Nothing) -> Outcome<YardStatus> {
    call.also(Command::LocalBox(boxes::Command::Recheck { timed_too: true })).await?;
    call.execute(Command::Scheduler(scheduler::Command::Resume)).await?;
    get(call, nothing).await
}

#[derive(Serialize, JsonSchema)]
struct SignInLink {
    /// To be put after any of the server's URLs.
    path: String,
}

async fn sign_in_link(call: Call, Nothing {}: Nothing) -> Outcome<SignInLink> {
    Ok(SignInLink { path: call.yard.home.sign_in_links.make() })
}
