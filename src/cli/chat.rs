use clap::Args;
use serde_json::{Value, json};
use yardarm_events::Text;
use yardarm_events::limits::PAGE_ROWS;

use super::output::{field, items, waiting};
use super::{Context, Reported, text};

#[derive(Args)]
pub struct Say {
    /// The message, or - to read it from stdin
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// Say it to this project's Captain
    #[arg(long)]
    project: Option<String>,
    /// Wait for the reply, and print it
    #[arg(long)]
    wait: bool,
}

#[derive(Args)]
pub struct Transcript {
    /// This project's Captain's
    #[arg(long)]
    project: Option<String>,
    /// Keep printing as it grows
    #[arg(long, short)]
    follow: bool,
}

pub async fn say(context: &Context, say: Say) -> anyhow::Result<()> {
    let (message, client) = (text(say.text)?, context.client()?);
    let sent = match say.project {
        Some(project) => client.call("send_to_captain", json!({ "project": project, "message": message })).await?,
        None => client.call("say", json!({ "chat": "coordinator", "message": message })).await?,
    };
    if !say.wait {
        context.output.print(&sent, |_| "Sent. `yardarm transcript` shows the chat.".into());
        return Ok(());
    }
    let mut told = String::new();
    loop {
        let wait = json!({ "chat": sent["chat"], "message": sent["message"], "timeout_seconds": 3 });
        let reply = client.call("wait_for_reply", wait).await?;
        if reply["timed_out"] == false {
            context.output.print(&reply, |reply| field(reply, "reply"));
            if reply["reply"].is_null() {
                eprintln!("error: {}", reply["chat"]["error"]["reason"].as_str().unwrap_or("The turn was stopped."));
                return Err(Reported.into());
            }
            return Ok(());
        }
        let reason = waiting(&reply["chat"]["waiting"]);
        if reason != told && !reason.is_empty() {
            eprintln!("{reason}");
        }
        told = reason;
    }
}

pub async fn transcript(context: &Context, transcript: Transcript) -> anyhow::Result<()> {
    print(context, transcript.project.as_deref().unwrap_or("coordinator"), transcript.follow).await
}

/// Prints a whole transcript. Followed, it is one JSON document per line.
pub async fn print(context: &Context, chat: &str, follow: bool) -> anyhow::Result<()> {
    let (client, output) = (context.client()?, context.output);
    // A message comes again when a turn takes it up.
    let mut messages = std::collections::HashSet::new();
    let mut show = |line: &Value| {
        if line["kind"] != "message" || messages.insert(line["id"].as_u64()) {
            output.print(line, readable);
        }
    };
    let (state, mut after, mut all) = (client.call("get_chat", json!({ "chat": chat })).await?, 0, Vec::new());
    let start = if follow { client.call("get_yard", json!({})).await?["position"].take() } else { Value::Null };
    loop {
        let page = client.call("list_lines", json!({ "chat": chat, "after": after, "limit": PAGE_ROWS })).await?;
        after = items(&page).filter_map(|line| line["seq"].as_u64()).last().unwrap_or(after);
        if output.json && !follow {
            all.extend(items(&page).cloned())
        } else {
            items(&page).for_each(&mut show)
        }
        if items(&page).count() < PAGE_ROWS as usize {
            break;
        }
    }
    if !follow {
        output.print(&all.into(), |_| String::new());
        return Ok(());
    }
    let is_new = |line: &Value| line["chat"] == state["id"] && line["seq"].as_u64() > Some(after);
    client
        .follow(&start, |event| Some(&event["line"]).into_iter().filter(|line| is_new(line)).for_each(&mut show))
        .await
}

fn readable(line: &Value) -> String {
    let text = field(line, "text");
    let brief = |text: &str| Text::clipped(text.trim(), 300).as_str().replace('\n', " ");
    match &*field(line, "kind") {
        "message" => {
            let notes =
                [field(line, "news"), field(line, "delivery")].into_iter().filter(|it| !["", "read"].contains(&&**it));
            let notes: String = notes.map(|note| format!(", {note}")).collect();
            format!("[{}{notes}] {text}", field(line, "from"))
        }
        "text" | "output" => text,
        "thinking" => String::new(),
        "tool_call" => format!("  > {} {}", field(line, "tool").trim_start_matches("mcp__yard__"), brief(&text)),
        "tool_result" => format!("  < {}", brief(&text)),
        "tool_error" => format!("  ! {}", brief(&text)),
        kind => format!("[{kind}] {text}"),
    }
}
