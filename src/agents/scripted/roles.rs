//! What the scripted agent does in each role.

use std::path::Path;

use serde_json::{Value, json};

use super::{SAMPLE_REPO, Stage};

/// In a task's prompt, makes it ask before it works.
const ASK_FIRST: &str = "Ask the owner which greeting to use";

/// Returns the reply. The role shows in the tools that it is given.
pub async fn play(stage: &Stage, tools: &[String], prompt: &str) -> anyhow::Result<String> {
    let has = |name: &str| tools.iter().any(|tool| tool == name);
    let (request, updates) = split(prompt);
    let reply = match () {
        () if has("finish") => task(stage, &request).await?,
        () if has("send_to_captain") => coordinator(stage, &request).await?,
        () => captain(stage, &request, &updates).await?,
    };
    Ok(stage.say(reply).await)
}

/// The words that ask for something, and the ids of the senders of updates.
fn split(prompt: &str) -> (String, Vec<&str>) {
    let (mut request, mut updates, mut skipping) = (Vec::new(), Vec::new(), false);
    for line in prompt.lines() {
        if line.starts_with("<update ") || line.starts_with("<yard>") || line.starts_with("<recap>") {
            skipping = true;
            updates.extend(line.split("id=\"").nth(1).and_then(|rest| rest.split('"').next()));
        }
        if !skipping && !line.starts_with("<message ") && line != "</message>" {
            request.push(line);
        }
        skipping &= !["</update>", "</yard>", "</recap>"].iter().any(|end| line.ends_with(end));
    }
    (request.join("\n").trim().to_owned(), updates)
}

async fn coordinator(stage: &Stage, request: &str) -> anyhow::Result<String> {
    if request.is_empty() {
        return Ok("That is the Captain's report. Open a task in the sidebar to see its work.".into());
    }
    let projects = stage.call("list_projects", json!({})).await?;
    let projects = projects.as_array().into_iter().flatten();
    let named = projects.clone().find(|project| project["name"].as_str().is_some_and(|name| request.contains(name)));
    let project = match named.or(projects.clone().next()) {
        Some(project) => project.clone(),
        None => {
            stage.call("create_project", json!({ "name": "sample", "repo": std::env::var(SAMPLE_REPO).ok() })).await?
        }
    };
    stage.call("send_to_captain", json!({ "project": project["name"], "message": request })).await?;
    Ok(format!(
        "I passed that to the Captain of **{}**. I am scripted, so whatever you ask, it starts the same two sample tasks.",
        text(&project["name"])
    ))
}

async fn captain(stage: &Stage, request: &str, updates: &[&str]) -> anyhow::Result<String> {
    let mut lines = Vec::new();
    if !request.is_empty() {
        let tasks = json!([
            { "title": "Write down the request", "prompt": format!("Add this to NOTES.md: {request}") },
            { "title": "Add a greeting", "prompt": format!("{ASK_FIRST}, and put it in GREETING.md.") },
        ]);
        stage.call("create_tasks", json!({ "tasks": tasks })).await?;
        lines.push("I started two tasks: one writes down the request, and one adds a greeting.".to_owned());
    }
    for id in updates {
        let task = stage.call("get_task", json!({ "task": id })).await?;
        let title = text(&task["title"]);
        lines.push(match text(&task["status"]) {
            "needs_input" => format!("**{title}** ({id}) has a question for you: {}", text(&task["question"]["text"])),
            "failed" => format!("**{title}** ({id}) failed."),
            "idle" | "done" if task["branch"].is_null() => format!("**{title}** ({id}) is ready for review."),
            "idle" | "done" => format!("**{title}** ({id}) is ready for review on `{}`.", text(&task["branch"])),
            _ => format!("**{title}** ({id}) is at work again."),
        });
    }
    Ok(lines.join("\n\n"))
}

async fn task(stage: &Stage, request: &str) -> anyhow::Result<String> {
    // Its only memory between turns, kept beside the checkout.
    let asked = Path::new("../scripted-question");
    if request.contains(ASK_FIRST) {
        std::fs::write(asked, "")?;
        let question = json!({ "question": "Which greeting should I use?", "options": ["Ahoy!", "Hello, world!"] });
        stage.call("ask_user", question).await?;
        return Ok("I have asked which greeting to use, and will go on when the answer comes.".into());
    }
    let file = if asked.exists() { "GREETING.md" } else { "NOTES.md" };
    let words = request.strip_prefix("Add this to NOTES.md: ").unwrap_or(request);
    let words = &words[..words.floor_char_boundary(4096)];
    stage.say(format!("I will add that to `{file}`.")).await;
    stage.shell(&format!("printf '%s\\n' \"$TEXT\" >> {file}"), &words.replace('\0', "")).await?;
    if Path::new(".git").exists() {
        stage.shell(&format!("git add {file} && git commit -m 'Update {file}'"), "").await?;
    }
    stage.call("finish", json!({ "summary": format!("Updated {file}.") })).await?;
    Ok(format!("`{file}` is updated."))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
