//! Commands for the yard as a whole.

use std::io::IsTerminal;
use std::process::Stdio;

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::output::{facts, field, items, table, waiting};
use super::{Context, text};

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Stop {
    /// Every running turn; the yard then stays paused until `yardarm resume`
    #[arg(long)]
    all: bool,
    /// The Coordinator's turn
    #[arg(long)]
    coordinator: bool,
    /// This project's Captain's turn
    #[arg(long)]
    project: Option<String>,
}

#[derive(Subcommand)]
pub enum Config {
    /// List the settings, and where each value came from
    List {
        #[arg(long)]
        project: Option<String>,
    },
    /// Print one setting's value
    Get {
        key: String,
        #[arg(long)]
        project: Option<String>,
    },
    /// Save a setting
    Set {
        key: String,
        value: String,
        /// For this project only
        #[arg(long)]
        project: Option<String>,
    },
    /// Forget a saved setting
    Unset {
        key: String,
        #[arg(long)]
        project: Option<String>,
    },
}

/// Calls an operation that returns the yard's status.
pub async fn show(context: &Context, operation: &str) -> anyhow::Result<()> {
    context.output.print(&context.client()?.call(operation, json!({})).await?, status);
    Ok(())
}

fn status(yard: &Value) -> String {
    let entries = |name| yard[name].as_object().into_iter().flatten();
    let tasks = Vec::from_iter(entries("tasks").map(|(status, count)| format!("{count} {status}"))).join(", ");
    let blocked = Vec::from_iter(entries("blocked").map(|(agent, wait)| format!("{agent}: {}", waiting(wait))));
    facts([
        ("Yard", if yard["paused"] == true { "paused; `yardarm resume` goes on" } else { "running" }.to_owned()),
        ("Slots", field(yard, "slots")),
        ("Projects", items(&yard["projects"]).count().to_string()),
        ("Tasks", if tasks.is_empty() { "none".into() } else { tasks }),
        ("Blocked", blocked.join("\n")),
        ("Problems", Vec::from_iter(items(&yard["problems"]).filter_map(Value::as_str)).join("\n")),
    ])
}

pub async fn stop(context: &Context, stop: Stop) -> anyhow::Result<()> {
    if stop.all {
        return show(context, "stop_yard").await;
    }
    let chat = json!({ "chat": stop.project.as_deref().unwrap_or("coordinator") });
    context.output.print(&context.client()?.call("stop_chat", chat).await?, |_| "Stopped.".into());
    Ok(())
}

pub async fn config(context: &Context, config: Config) -> anyhow::Result<()> {
    let saved = |setting: &Value| {
        format!("{} = {} ({})", field(setting, "key"), field(setting, "value"), field(setting, "source"))
    };
    let listed = |settings: &Value| {
        let rows = items(settings).map(|it| ["key", "value", "source", "description"].map(|name| field(it, name)));
        table(["KEY", "VALUE", "FROM", "WHAT IT IS"], rows, "")
    };
    let (operation, input, show): (_, _, fn(&Value) -> String) = match config {
        Config::List { project } => ("list_settings", json!({ "project": project }), listed),
        Config::Get { key, project } => {
            ("get_setting", json!({ "key": key, "project": project }), |it| field(it, "value"))
        }
        Config::Set { key, value, project } => {
            ("set_setting", json!({ "key": key, "value": text(value)?, "project": project }), saved)
        }
        Config::Unset { key, project } => ("set_setting", json!({ "key": key, "project": project }), saved),
    };
    context.output.print(&context.client()?.call(operation, input).await?, show);
    Ok(())
}

pub async fn open(context: &Context) -> anyhow::Result<()> {
    let client = context.client()?;
    let link = client.url()?.join(&field(&client.call("create_sign_in_link", json!({})).await?, "path"))?;
    context.output.print(&json!({ "url": link.as_str() }), |link| field(link, "url"));
    if !context.output.json && std::io::stdout().is_terminal() {
        // Where there is no browser to open, the printed link serves.
        let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
        let _ =
            tokio::process::Command::new(opener).arg(link.as_str()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
    }
    Ok(())
}
