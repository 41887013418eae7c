//! The demo's agent. It calls no model: a script plays each role.
//!
//! It speaks Claude Code's protocol and calls the yard's tools over MCP, so everything around it is real.

mod roles;

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Context, anyhow};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;
use uuid::Uuid;

use crate::mcp::SERVER_NAME;

pub const SUBCOMMAND: &str = "scripted-agent";

/// Names the repo that the scripted Coordinator makes its first project on.
pub const SAMPLE_REPO: &str = "YARDARM_SAMPLE_REPO";

/// Slow enough to see that text streams.
const WORD_PACE: Duration = Duration::from_millis(8);

pub async fn main(arguments: &[String]) -> anyhow::Result<()> {
    let flag = |name: &str| arguments.iter().skip_while(|argument| *argument != name).nth(1);
    let config: Value = serde_json::from_slice(&std::fs::read(flag("--mcp-config").context("no --mcp-config")?)?)?;
    let server = &config["mcpServers"][SERVER_NAME];
    let mut bridge = Command::new(server["command"].as_str().context("no MCP server")?);
    bridge.args(server["args"].as_array().into_iter().flatten().filter_map(Value::as_str));
    let stage = Stage { yard: ().serve(TokioChildProcess::new(bridge)?).await? };
    let tools = Vec::from_iter(stage.yard.list_all_tools().await?.into_iter().map(|tool| tool.name.into_owned()));
    let session = flag("--resume").cloned().unwrap_or_else(|| Uuid::new_v4().to_string());

    let mut stdin = BufReader::new(tokio::io::stdin()).lines();
    let mut queued = VecDeque::<Value>::new();
    loop {
        let Some(message) = queued.pop_front() else {
            let Some(line) = stdin.next_line().await? else { return Ok(()) };
            queued.extend(Some(serde_json::from_str::<Value>(&line)?).filter(|it| it["type"] == "user"));
            continue;
        };
        emit(json!({ "type": "command_lifecycle", "command_uuid": message["uuid"], "state": "started" }));
        emit(json!({ "type": "system", "subtype": "init", "session_id": session }));
        let mut turn =
            std::pin::pin!(roles::play(&stage, &tools, message["message"]["content"].as_str().unwrap_or("")));
        let outcome = loop {
            tokio::select! {
                outcome = &mut turn => break outcome,
                line = stdin.next_line() => match serde_json::from_str::<Value>(&line?.context("stdin closed")?)? {
                    input if input["type"] == "user" => queued.push_back(input),
                    _ => break Err(anyhow!("interrupted")),
                },
            }
        };
        let (is_error, result) = outcome.map_or_else(|error| (true, format!("{error:#}")), |reply| (false, reply));
        emit(json!({ "type": "result", "subtype": "success", "is_error": is_error, "result": result }));
    }
}

fn emit(event: Value) {
    println!("{event}");
}

fn emit_block(role: &str, block: Value) {
    emit(json!({ "type": role, "message": { "role": role, "content": [block] } }));
}

/// What a role can do.
struct Stage {
    yard: RunningService<RoleClient, ()>,
}

impl Stage {
    async fn say(&self, text: String) -> String {
        emit(json!({ "type": "stream_event", "event": { "type": "content_block_start" } }));
        for word in text.split_inclusive(' ').take(200) {
            emit(
                json!({ "type": "stream_event", "event": { "type": "content_block_delta", "delta": { "text": word } } }),
            );
            tokio::time::sleep(WORD_PACE).await;
        }
        emit_block("assistant", json!({ "type": "text", "text": text }));
        text
    }

    async fn call(&self, tool: &str, input: Value) -> anyhow::Result<Value> {
        let request =
            CallToolRequestParams::new(tool.to_owned()).with_arguments(serde_json::from_value(input.clone())?);
        let call = async {
            let result = self.yard.call_tool(request).await?;
            let output = result.content.iter().filter_map(|block| Some(&*block.as_text()?.text)).collect();
            Ok((result.is_error != Some(true), output))
        };
        Ok(serde_json::from_str(&shown(&format!("mcp__{SERVER_NAME}__{tool}"), &input, call).await?)?)
    }

    /// `text` reaches the script as `$TEXT`, so that it stays text.
    async fn shell(&self, script: &str, text: &str) -> anyhow::Result<String> {
        let run = async {
            let output = Command::new("/bin/sh").args(["-c", script]).env("TEXT", text).output().await?;
            Ok((output.status.success(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into()))
        };
        shown("Bash", &json!({ "command": script }), run).await
    }
}

/// Shows a tool's call and result as the CLI would. The action says whether it succeeded.
async fn shown(
    tool: &str,
    input: &Value,
    action: impl Future<Output = anyhow::Result<(bool, String)>>,
) -> anyhow::Result<String> {
    let id = Uuid::new_v4().to_string();
    emit_block("assistant", json!({ "type": "tool_use", "id": id, "name": tool, "input": input }));
    let (succeeded, output) = action.await?;
    emit_block("user", json!({ "type": "tool_result", "tool_use_id": id, "content": output, "is_error": !succeeded }));
    if succeeded { Ok(output) } else { Err(anyhow!("{tool} failed: {output}")) }
}
