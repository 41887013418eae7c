//! Claude Code, as one warm process that speaks stream-json.

mod stream;

use std::collections::HashMap;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use serde_json::json;
use uuid::Uuid;
use yardarm_events::*;

use super::{Adapter, Framing, Signal, Tail};
use crate::Environment;
use crate::mcp::SERVER_NAME;
use crate::runner::protocol::Turn;

pub const INSTALL_FIX: &str = "Install Claude Code (npm install -g @anthropic-ai/claude-code), or set CLAUDE_BIN to its \
                               path and restart the yard. Waiting work then starts by itself.";
pub const SIGN_IN_FIX: &str = "Run `claude` and sign in, or set CLAUDE_CODE_OAUTH_TOKEN or ANTHROPIC_API_KEY and restart \
                               the yard. Waiting work then starts by itself; `yardarm resume` tries at once.";

const LOGIN_FOLDER: &str = "CLAUDE_SECURESTORAGE_CONFIG_DIR";

/// Tools that wait for a person at the CLI's own terminal. Agents have `ask_user` instead.
const INTERACTIVE_TOOLS: &str = "AskUserQuestion,EnterPlanMode,ExitPlanMode";

pub fn own_environment(server: &Environment) -> Environment {
    const NAMES: &[&str] = &[
        "CLAUDE_CODE_OAUTH_TOKEN",
        "CLAUDE_CODE_MAX_RETRIES",
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "DISABLE_TELEMETRY",
        "DISABLE_ERROR_REPORTING",
    ];
    let mut prefixes = vec!["ANTHROPIC_", "CLAUDE_CODE_USE_"];
    if server.contains_key("CLAUDE_CODE_USE_BEDROCK") {
        prefixes.push("AWS_");
    }
    if server.contains_key("CLAUDE_CODE_USE_VERTEX") {
        prefixes.extend(["CLOUD_ML_REGION", "GOOGLE_APPLICATION_CREDENTIALS"]);
    }
    let is_own = |name: &str| NAMES.contains(&name) || prefixes.iter().any(|prefix| name.starts_with(prefix));
    let mut own: Environment = server.iter().filter(|(name, _)| is_own(name)).map(super::owned).collect();
    // Each chat keeps its sessions apart, but all share the owner's login, so a token refresh signs nobody out.
    own.extend(login_folder(server).map(|folder| (LOGIN_FOLDER.into(), folder.to_string_lossy().into())));
    own
}

/// Files that change when the owner signs in. On macOS the login itself is in the keychain.
pub fn login_files(server: &Environment) -> Vec<PathBuf> {
    let account = server.get("HOME").map(|home| Path::new(home).join(".claude.json"));
    let credentials = login_folder(server).map(|folder| folder.join(".credentials.json"));
    credentials.into_iter().chain(account.filter(|_| cfg!(target_os = "macos"))).collect()
}

fn login_folder(server: &Environment) -> Option<PathBuf> {
    let named = server.get(LOGIN_FOLDER).or(server.get("CLAUDE_CONFIG_DIR")).map(PathBuf::from);
    named.or_else(|| Some(Path::new(server.get("HOME")?).join(".claude")))
}

#[derive(Default)]
pub struct Claude {
    may_work: bool,
    /// Messages written and not yet taken up, by the uuid that they were sent under. A steer has its id.
    unread: HashMap<String, Option<MessageId>>,
    /// Whether this CLI says when it takes a message up.
    gives_receipts: bool,
    interrupted: bool,
    /// Subagents that finish after a result, and then bring on another.
    subagents_pending: bool,
    /// Streamed text is held to the end of a word, so that a secret is whole when it is hidden.
    partial_word: String,
    /// What the current turn's events have said about a failure to come.
    api_error: Option<String>,
    limit_resets: Option<Timestamp>,
    stderr: Tail,
}

impl Adapter for Claude {
    fn framing(&self) -> Framing {
        Framing::Protocol
    }

    fn command(&mut self, turn: &Turn, folder: &Path) -> io::Result<Command> {
        let launch = &turn.launch;
        self.may_work = launch.may_work;
        let bridge = json!({ "type": "stdio", "command": crate::runner::program()?, "args": ["tools", folder] });
        let (tools, instructions) = (folder.join("mcp.json"), folder.join("instructions.md"));
        std::fs::write(&tools, json!({ "mcpServers": { SERVER_NAME: bridge } }).to_string())?;
        std::fs::write(&instructions, &launch.instructions)?;

        let mut command = super::base_command(launch);
        command.args((launch.agent == Agent::Scripted).then_some(super::scripted::SUBCOMMAND));
        command.env("CLAUDE_CONFIG_DIR", folder.join("claude")).env("DISABLE_AUTOUPDATER", "1");
        command.args(["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"]);
        command.args(["--include-partial-messages", "--strict-mcp-config", "--mcp-config"]).arg(tools);
        // Without this a resumed session keeps the instructions that it began with.
        command.args(["--system-prompt-snapshot", "off", "--allowedTools", &format!("mcp__{SERVER_NAME}")]);
        if launch.may_work {
            // The runner answers every prompt with yes, since the mode that asks nothing is refused to root.
            command.args(["--permission-mode", "acceptEdits", "--permission-prompt-tool", "stdio"]);
            command.args(["--disallowedTools", INTERACTIVE_TOOLS, "--append-system-prompt-file"]).arg(instructions);
        } else {
            command
                .args(["--permission-mode", "dontAsk", "--tools", "", "--append-system-prompt-file"])
                .arg(instructions);
        }
        let effort = launch.effort.map(|effort| effort.to_string());
        for (flag, value) in [("--resume", &turn.session), ("--model", &launch.model), ("--effort", &effort)] {
            command.args(value.iter().flat_map(|value| [flag, value]));
        }
        Ok(command)
    }

    fn send(&mut self, text: &str, steer: Option<MessageId>) -> Option<String> {
        let uuid = Uuid::new_v4().to_string();
        self.unread.insert(uuid.clone(), steer);
        Some(json!({ "type": "user", "uuid": uuid, "message": { "role": "user", "content": text } }).to_string())
    }

    fn interrupt(&mut self) -> Option<String> {
        self.interrupted = true;
        let request = json!({ "subtype": "interrupt", "cancel_queued": true });
        Some(
            json!({ "type": "control_request", "request_id": Uuid::new_v4().to_string(), "request": request })
                .to_string(),
        )
    }

    fn read(&mut self, stdout: &str) -> Vec<Signal> {
        let mut signals = Vec::new();
        stdout.lines().filter(|line| !line.trim().is_empty()).for_each(|line| self.read_line(line, &mut signals));
        signals
    }

    fn read_errors(&mut self, stderr: &str) -> Vec<Signal> {
        self.stderr.push(stderr);
        Vec::new()
    }

    fn exited(&mut self, status: ExitStatus) -> Signal {
        // It handles SIGTERM itself, and then exits with 128 + 15.
        if status.signal().is_some() || matches!(status.code(), Some(137 | 143)) {
            return Signal::ended(Outcome::Interrupted, format!("The agent was killed ({status})."));
        }
        let headline = format!("The agent ended with {status} before it finished its turn.");
        Signal::ended(Outcome::Failed(Failure::Exited), self.stderr.after(headline))
    }
}
