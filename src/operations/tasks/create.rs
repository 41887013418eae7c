use schemars::JsonSchema;
use serde::Deserialize;
use yardarm_actors::{Cause, Command, Rejection, captain, task};
use yardarm_events::limits::{TASKS_PER_BATCH, TITLE_CHARS};
use yardarm_events::{Agent, Effort, NewTask, Priority, Route, TaskId, TaskSpec, Text};

use super::current;
use crate::operations::{Call, Outcome, input, wire};
use crate::settings;

const DERIVED_TITLE_CHARS: usize = 60;

/// How tasks run. What is left out comes from the settings.
#[derive(Deserialize, JsonSchema)]
struct Options {
    /// Its name or id. A Captain leaves it out.
    project: Option<String>,
    /// `shell` runs each message as a shell script.
    agent: Option<Agent>,
    model: Option<String>,
    effort: Option<Effort>,
    priority: Option<Priority>,
    /// Only `local`: this computer.
    runs_on: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct One {
    /// The whole brief: the agent knows nothing else.
    prompt: String,
    /// A few words. The branch is named after them.
    title: Option<String>,
    #[serde(flatten)]
    options: Options,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Many {
    tasks: Vec<Item>,
    /// Goes before each task's own prompt.
    common_prompt: Option<String>,
    #[serde(flatten)]
    options: Options,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline)]
struct Item {
    /// A few words. The branch is named after them.
    title: Option<String>,
    prompt: String,
}

pub async fn one(call: Call, input: One) -> Outcome<wire::Task> {
    let item = Item { title: input.title, prompt: input.prompt };
    let NewTask { id, spec, prompt } = new_task(&call, 0, &template(&call, input.options)?, None, &item)?;
    call.begin_stream(Command::Task(id, task::Command::Create(spec, prompt))).await?;
    current(&call, &id.to_string()).await
}

pub async fn many(call: Call, input: Many) -> Outcome<Vec<wire::Task>> {
    if !(1..=TASKS_PER_BATCH).contains(&input.tasks.len()) {
        let reason = format!("There are {} tasks.", input.tasks.len());
        return Err(input::invalid(reason, format!("Give from 1 to {TASKS_PER_BATCH}.")).into());
    }
    let template = template(&call, input.options)?;
    let (mut tasks, mut problems) = (Vec::new(), Vec::new());
    for (index, item) in input.tasks.iter().enumerate() {
        match new_task(&call, index, &template, input.common_prompt.as_deref(), item) {
            Ok(task) => tasks.push(task),
            Err(problem) => problems.push(format!("Item {}: {problem}", index + 1)),
        }
    }
    if !problems.is_empty() {
        return Err(
            input::invalid(problems.join(" "), "No task was created. Mend these and send them all again.").into()
        );
    }
    let ids: Vec<String> = tasks.iter().map(|task| task.id.to_string()).collect();
    call.execute(Command::Captain(template.project, captain::Command::Order(tasks))).await?;

    let mut created = Vec::new();
    for id in &ids {
        let (task, _) = call.wait(60, || async { Ok(current(&call, id).await.ok()) }, Option::is_some).await?;
        let late = || Cause::Timeout.because("The tasks are ordered, and have yet to appear.", "List the tasks.");
        created.push(task.ok_or_else(late)?);
    }
    Ok(created)
}

/// Everything but the title.
fn template(call: &Call, options: Options) -> Result<TaskSpec, Rejection> {
    let project = call.project(options.project.as_deref())?.id;
    options.runs_on.map(|place| input::setting(&settings::RUNS_ON, &place)).transpose()?;
    let model = options.model.map(|model| input::setting(&settings::MODEL, &model)).transpose()?;
    let agent = options.agent.or_else(|| call.yard.setting(&settings::AGENT, Some(project))).unwrap_or(Agent::Claude);
    let route = Route { priority: options.priority.unwrap_or_default(), model, effort: options.effort };
    Ok(TaskSpec { project, title: Text::default(), agent, route })
}

fn new_task(
    call: &Call,
    index: usize,
    template: &TaskSpec,
    common: Option<&str>,
    item: &Item,
) -> Result<NewTask, Rejection> {
    let own = call.text("prompt", &item.prompt)?;
    let title = match item.title.as_deref().filter(|title| !title.trim().is_empty()) {
        Some(title) => call.text("title", &input::one_line("title", title, TITLE_CHARS)?)?,
        None => title_from(own.as_str()).into(),
    };
    let prompt = match common {
        Some(common) => call.text("prompt", &format!("{common}\n\n{}", item.prompt))?,
        None => own,
    };
    let id = TaskId::from_bits(call.id_bits(index));
    Ok(NewTask { id, spec: TaskSpec { title, ..template.clone() }, prompt: call.message(index, prompt) })
}

fn title_from(prompt: &str) -> String {
    let first_line = prompt.lines().find(|line| input::words(line).next().is_some()).unwrap_or("Untitled");
    let mut letters = input::words(first_line).flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let title: String = letters.by_ref().take(DERIVED_TITLE_CHARS).collect();
    if letters.next().is_some() { title + "…" } else { title }
}
