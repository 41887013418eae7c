use std::time::{Duration, Instant};

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use yardarm_actors::Cause;
use yardarm_events::limits::{PAGE_ROWS, WAIT_SECONDS};

use super::client::Client;
use super::output::{dollars, facts, field, items, table, waiting};
use super::{Context, chat, text};

#[derive(Subcommand)]
pub enum Command {
    /// Start a task
    New {
        project: String,
        /// What to do, or - to read it from stdin
        #[arg(allow_hyphen_values = true)]
        prompt: String,
        /// claude, or shell to run each message as a script
        #[arg(long)]
        agent: Option<String>,
        /// A few words; the branch is named after them
        #[arg(long)]
        title: Option<String>,
        /// Where it runs: local
        #[arg(long, value_name = "PLACE")]
        runs_on: Option<String>,
        #[command(flatten)]
        route: Route,
    },
    /// List tasks, newest first
    List {
        #[arg(long)]
        project: Option<String>,
        /// queued, starting, working, needs_input, waiting, idle, pr_ready, done or failed
        #[arg(long)]
        status: Option<String>,
    },
    /// Show one task
    Show { id: String },
    /// Send a follow-up, or answer its question
    #[command(visible_alias = "answer")]
    Send {
        id: String,
        /// The message, or - to read it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Deliver it into the running turn
        #[arg(long)]
        steer: bool,
        #[command(flatten)]
        route: Route,
    },
    /// Print its transcript
    Log {
        id: String,
        /// Keep printing as it grows
        #[arg(long, short)]
        follow: bool,
    },
    /// Wait until it is neither queued nor running, and print it
    Wait {
        id: String,
        /// Give up after this long, with exit code 1
        #[arg(long, value_name = "SECONDS")]
        timeout: Option<u32>,
    },
    /// Stop its turn and all its processes; its files and session are kept
    Stop { id: String },
    /// Run its failed or stopped turn again
    Retry { id: String },
    /// Change its place in the queue
    Priority {
        id: String,
        /// high or normal
        priority: String,
    },
    /// Try again to push commits that the repo refused
    Push { id: String },
    /// Mark it done
    Done { id: String },
    /// Take a done task up again
    Reopen { id: String },
}

#[derive(Args)]
pub struct Route {
    /// The model, such as opus or haiku
    #[arg(long)]
    model: Option<String>,
    /// low, medium, high, xhigh or max
    #[arg(long)]
    effort: Option<String>,
    /// high or normal
    #[arg(long)]
    priority: Option<String>,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    let client = context.client()?;
    let (operation, input) = match command {
        Command::New { project, prompt, agent, title, runs_on, route: Route { model, effort, priority } } => {
            let input = json!({
                "project": project, "prompt": text(prompt)?, "agent": agent, "title": title, "runs_on": runs_on,
                "model": model, "effort": effort, "priority": priority,
            });
            ("create_task", input)
        }
        Command::Send { id, text: message, steer, route: Route { model, effort, priority } } => {
            let input = json!({
                "task": id, "message": text(message)?, "steer": steer, "model": model, "effort": effort, "priority": priority,
            });
            ("send_to_task", input)
        }
        Command::Show { id } => ("get_task", json!({ "task": id })),
        Command::Stop { id } => ("stop_task", json!({ "task": id })),
        Command::Retry { id } => ("retry_task", json!({ "task": id })),
        Command::Priority { id, priority } => ("set_task_priority", json!({ "task": id, "priority": priority })),
        Command::Push { id } => ("push_task", json!({ "task": id })),
        Command::Done { id } => ("mark_task_done", json!({ "task": id })),
        Command::Reopen { id } => ("reopen_task", json!({ "task": id })),
        Command::List { project, status } => {
            context.output.print(&all(&client, project, status).await?, list);
            return Ok(());
        }
        Command::Wait { id, timeout } => {
            context.output.print(&wait(&client, &id, timeout).await?, one);
            return Ok(());
        }
        Command::Log { id, follow } => {
            let task = client.call("get_task", json!({ "task": id })).await?;
            return chat::print(context, &field(&task, "id"), follow).await;
        }
    };
    context.output.print(&client.call(operation, input).await?, one);
    Ok(())
}

async fn all(client: &Client, project: Option<String>, status: Option<String>) -> anyhow::Result<Value> {
    let mut tasks = Vec::<Value>::new();
    loop {
        let before = tasks.last().map(|task| &task["created"]);
        let page = client.call("list_tasks", json!({ "project": project, "status": status, "before": before })).await?;
        let page: Vec<Value> = serde_json::from_value(page)?;
        let is_last = page.len() < PAGE_ROWS as usize;
        tasks.extend(page);
        if is_last {
            return Ok(tasks.into());
        }
    }
}

async fn wait(client: &Client, id: &str, timeout: Option<u32>) -> anyhow::Result<Value> {
    let deadline = timeout.map(|seconds| Instant::now() + Duration::from_secs(seconds.into()));
    loop {
        let left = deadline
            .map_or(WAIT_SECONDS, |end| end.saturating_duration_since(Instant::now()).as_secs_f64().round() as u64);
        let mut waited = client.call("wait_for_tasks", json!({ "tasks": [id], "timeout_seconds": left })).await?;
        let task = waited["tasks"][0].take();
        if waited["timed_out"] == false {
            return Ok(task);
        }
        if deadline.is_some() && left <= WAIT_SECONDS {
            let reason = format!("Task {id} is still {}.", field(&task, "status"));
            let fix = Some(waiting(&task["waiting"]))
                .filter(|why| !why.is_empty())
                .unwrap_or("Wait longer, or stop it.".into());
            return Err(Cause::Timeout.because(reason, fix).into());
        }
    }
}

fn one(task: &Value) -> String {
    let options = items(&task["question"]["options"]).filter_map(Value::as_str).map(|option| format!("\n- {option}"));
    let route = ["agent", "model", "effort"].map(|name| field(task, name)).join(" ");
    facts([
        ("Task", field(task, "id")),
        ("Title", field(task, "title")),
        ("Project", field(task, "project")),
        ("Status", field(task, "status")),
        ("Waiting", waiting(&task["waiting"])),
        ("Error", field(&task["error"], "reason")),
        ("Question", field(&task["question"], "text") + &options.collect::<String>()),
        ("Agent", route.trim_end().to_owned()),
        ("Branch", field(task, "branch")),
        ("Not pushed", field(task, "push_problem")),
        ("Folder", field(task, "workdir")),
        ("Cost", dollars(task)),
        ("Result", field(task, if task["summary"].is_null() { "reply" } else { "summary" })),
    ])
}

pub fn list(tasks: &Value) -> String {
    let row = |task: &Value| {
        let cause = task["waiting"]["cause"].as_str().map(|cause| format!(" ({cause})")).unwrap_or_default();
        [field(task, "id"), field(task, "status") + &cause, field(task, "project"), dollars(task), field(task, "title")]
    };
    table(["ID", "STATUS", "PROJECT", "COST", "TITLE"], items(tasks).map(row), "No tasks.")
}
