use std::time::Duration;

use axum::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use yardarm_events::Position;
use yardarm_events::limits::WAIT_SECONDS;

use super::yard::Nothing;
use super::{Call, OWNER, Operation, Outcome, Tokens, input};
use crate::history::public::{CloudEvent, Feed};
use crate::history::{self, erase, state};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::new("list_events", OWNER, list_events)
            .at(Method::GET, "/events")
            .for_tokens(Tokens::Any)
            .about("Read the public events after a position, as CloudEvents, waiting for some if there are none."),
        Operation::new("get_past_state", OWNER, past_state)
            .at(Method::GET, "/log/state")
            .for_tokens(Tokens::YardWide)
            .about("Replay the log, and show the board as it was at a position or a time."),
        Operation::new("explain_event", OWNER, explain)
            .at(Method::GET, "/log/events/{event}/causes")
            .about("Show an event and its chain of causes, back to the request that began it."),
        Operation::new("erase_from_log", OWNER, erase)
            .at(Method::POST, "/log/erase")
            .about("Erase a deleted project's text, or every text that holds a leaked string. It cannot be undone."),
        Operation::new("restart_yard", OWNER, restart)
            .at(Method::POST, "/yard/restart")
            .about("Run start-up again from the log, without ending the server or any agent."),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ListEvents {
    /// By default, now.
    after: Option<Position>,
    /// Its name or id.
    project: Option<String>,
    /// By default 0, and at most 240.
    timeout_seconds: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
struct Events {
    events: Vec<CloudEvent>,
    /// The next call's `after`.
    position: Position,
}

async fn list_events(call: Call, input: ListEvents) -> Outcome<Events> {
    let project =
        input.project.map(|project| call.project(Some(&project))).transpose()?.map(|it| it.id).or(call.confined_to());
    let now = call.yard.views.position();
    if input.after > Some(now) {
        return Err(input::invalid(format!("The log ends at {now}."), "Give an earlier position.").into());
    }
    let mut feed = Feed::new(&call.yard, input.after.unwrap_or(now));
    let deadline =
        tokio::time::Instant::now() + Duration::from_secs(input.timeout_seconds.unwrap_or(0).min(WAIT_SECONDS));
    loop {
        let mut events = feed.next_page().await?;
        events.retain(|event| project.is_none() || event.data.project == project);
        if !events.is_empty() || tokio::time::timeout_at(deadline, feed.wait()).await.ok().transpose()?.is_none() {
            return Ok(Events { events, position: feed.position });
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PastState {
    /// A position, or an RFC 3339 time.
    at: String,
}

async fn past_state(call: Call, input: PastState) -> Outcome<state::State> {
    let point = input
        .at
        .parse()
        .map_err(|fix| input::invalid(format!("{} is no point in the log.", input::quoted(&input.at)), fix))?;
    Ok(state::at(call.yard.log.reader(), Some(point), &call.yard.workspace).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Explain {
    /// Its position.
    event: String,
}

async fn explain(call: Call, input: Explain) -> Outcome<Vec<Value>> {
    let position = input.event.parse().map_err(|_| input::invalid("That is no position.", "Give a number."))?;
    Ok(history::why(call.yard.log.reader(), position).await?.iter().map(|record| json!(record)).collect())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Erase {
    /// A deleted project's name or id.
    project: Option<String>,
    text: Option<String>,
}

async fn erase(call: Call, input: Erase) -> Outcome<erase::Report> {
    // On a task of its own, so that a caller who hangs up cannot leave it half done.
    let erasing = tokio::spawn(async move {
        let report =
            erase::erase(&call.yard.log, &call.yard.workspace, input.project.as_deref(), input.text.as_deref()).await?;
        call.yard.restart().await;
        anyhow::Ok(report)
    });
    Ok(erasing.await.map_err(anyhow::Error::from)??)
}

#[derive(Serialize, JsonSchema)]
struct Restarted {}

async fn restart(call: Call, Nothing {}: Nothing) -> Outcome<Restarted> {
    call.yard.restart().await;
    Ok(Restarted {})
}
