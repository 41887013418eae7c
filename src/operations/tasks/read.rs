use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yardarm_events::limits::PAGE_ROWS;
use yardarm_events::{Outcome as TurnOutcome, Position, Text};
use yardarm_projections::{Chat, Line, Status, TaskFilter};

use super::shown;
use crate::operations::{Call, Outcome, input, wire};

/// A model pays for every row and byte that it is shown.
const AGENT_LIST_ROWS: u32 = 30;
const AGENT_LINE_BYTES: usize = 2000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    /// Its name or id.
    project: Option<String>,
    status: Option<Status>,
    /// For the next page: the last task's `created`.
    before: Option<Position>,
    /// At most 1,000.
    limit: Option<u32>,
}

pub async fn list(call: Call, input: List) -> Outcome<Vec<wire::Task>> {
    let named = input.project.map(|project| call.project(Some(&project))).transpose()?;
    let filter = TaskFilter {
        project: named.map(|project| project.id).or(call.confined_to()),
        statuses: input.status.into_iter().collect(),
        before: input.before,
        limit: input.limit.or(call.turn().map(|_| AGENT_LIST_ROWS)).unwrap_or(PAGE_ROWS).min(PAGE_ROWS),
    };
    Ok(call.yard.views.tasks(&filter).await?.iter().filter_map(|row| shown(&call, row)).collect())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Get {
    /// Its id.
    task: String,
    /// How many lines from the end of its transcript to add.
    #[serde(default)]
    last_messages: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct TaskDetail {
    #[serde(flatten)]
    task: wire::Task,
    /// The agent's last words, once its turn has run its course.
    reply: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    lines: Vec<Line>,
}

fn detail(call: &Call, row: &Chat) -> Option<TaskDetail> {
    let end = row.last_end.as_ref().filter(|end| end.outcome == TurnOutcome::Completed && !row.status().is_busy());
    Some(TaskDetail { task: shown(call, row)?, reply: end.map(|end| end.text.clone()), lines: Vec::new() })
}

pub async fn get(call: Call, input: Get) -> Outcome<TaskDetail> {
    let (_, row) = call.task(&input.task).await?;
    let mut lines = call.yard.views.lines_before(row.id, None, input.last_messages.min(PAGE_ROWS)).await?;
    for line in lines.iter_mut().filter(|_| call.turn().is_some()) {
        line.text = Text::clipped(&line.text, AGENT_LINE_BYTES).to_string();
    }
    Ok(TaskDetail { lines, ..detail(&call, &row).ok_or_else(super::project_deleted)? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Their ids.
    tasks: Vec<String>,
    /// By default 120, and at most 240.
    timeout_seconds: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Waited {
    /// Some are still queued or running.
    timed_out: bool,
    tasks: Vec<TaskDetail>,
}

pub async fn wait(call: Call, input: Wait) -> Outcome<Waited> {
    if !(1..=PAGE_ROWS as usize).contains(&input.tasks.len()) {
        return Err(input::invalid(
            format!("There are {} tasks.", input.tasks.len()),
            format!("Name from 1 to {PAGE_ROWS}."),
        )
        .into());
    }
    let read = || async {
        let mut rows = Vec::new();
        for id in &input.tasks {
            rows.push(call.task(id).await?.1);
        }
        Ok(rows)
    };
    let rests = |row: &Chat| !row.status().is_busy();
    let (rows, all_rest) = call.wait(input.timeout_seconds.unwrap_or(120), read, |rows| rows.iter().all(rests)).await?;
    call.note_as_read(Vec::from_iter(
        rows.iter().filter(|row| rests(row)).filter_map(|row| Some(row.last_end.as_ref()?.position)),
    ))
    .await?;
    Ok(Waited { timed_out: !all_rest, tasks: rows.iter().filter_map(|row| detail(&call, row)).collect() })
}
