//! Adapters: each maps one CLI to the yard's vocabulary. They run inside the runner.

pub mod claude;
pub mod scripted;
mod shell;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use yardarm_actors::conversation::Report;
use yardarm_events::*;

use crate::Environment;
use crate::runner::protocol::{Launch, Turn};

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    /// Lines of JSON in both directions.
    Protocol,
    /// Text for a person, with stdout and stderr as one and no input.
    Terminal,
}

#[derive(Debug, PartialEq)]
pub enum Signal {
    Report(Report),
    Delta(String),
    /// The turn cannot run until this passes.
    Blocked(Block),
    /// A line for the agent's stdin.
    Write(String),
}

impl Signal {
    fn entry(kind: EntryKind, text: impl Into<Text>) -> Self {
        Self::Report(Report::Entry(Entry::new(kind, text)))
    }

    fn ended(outcome: Outcome, text: impl Into<Text>) -> Self {
        Self::Report(Report::Ended { outcome, text: text.into() })
    }
}

/// One serves one process, for as many turns as that lives.
pub trait Adapter {
    fn framing(&self) -> Framing;

    /// May write what the process needs into the runner's folder.
    fn command(&mut self, turn: &Turn, folder: &Path) -> io::Result<Command>;

    /// The line that hands over a prompt, or a steer.
    fn send(&mut self, _text: &str, _steer: Option<MessageId>) -> Option<String> {
        None
    }

    /// The line that asks it to end its turn.
    fn interrupt(&mut self) -> Option<String> {
        None
    }

    fn read(&mut self, stdout: &str) -> Vec<Signal>;

    fn read_errors(&mut self, _stderr: &str) -> Vec<Signal> {
        Vec::new()
    }

    /// How the turn ends, given that the process has.
    fn exited(&mut self, status: ExitStatus) -> Signal;
}

pub fn adapter(agent: Agent) -> Box<dyn Adapter> {
    match agent {
        Agent::Claude | Agent::Scripted => Box::<claude::Claude>::default(),
        Agent::Shell => Box::<shell::Shell>::default(),
    }
}

/// The agent's program, as a path or a name to look up in `PATH`.
pub fn program(agent: Agent, environment: &Environment) -> io::Result<PathBuf> {
    match agent {
        Agent::Claude => match environment.get("CLAUDE_BIN") {
            // The agent starts in another folder than the server did.
            Some(path) if path.contains('/') => std::path::absolute(path),
            name => Ok(name.map_or("claude", String::as_str).into()),
        },
        Agent::Shell => Ok("/bin/sh".into()),
        Agent::Scripted => Ok(std::env::current_exe()?.with_file_name("yardarm")),
    }
}

/// What any program needs to behave as it would in the owner's terminal. Nothing else is inherited.
#[rustfmt::skip]
const INHERITED: &[&str] = &[
    "PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE",
    "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
    "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "CARGO_HOME", "RUSTUP_HOME",
];

/// Those, and the agent's own login and provider settings, out of the server's environment.
pub fn environment(agent: Agent, server: &Environment) -> Environment {
    let is_given =
        |name: &str| INHERITED.contains(&name) || (agent == Agent::Scripted && name == scripted::SAMPLE_REPO);
    let mut environment: Environment = server.iter().filter(|(name, _)| is_given(name)).map(owned).collect();
    if agent == Agent::Claude {
        environment.extend(claude::own_environment(server));
    }
    environment
}

/// Whether a project's variable of this name would be read by an agent's CLI, or by the yard.
pub fn is_reserved(name: &str) -> bool {
    ["PATH", "HOME"].contains(&name)
        || ["ANTHROPIC_", "CLAUDE_", "YARDARM_"].iter().any(|prefix| name.starts_with(prefix))
}

/// What the owner can do about a blocked agent.
pub fn fix(block: &Block) -> String {
    match (block.cause, block.until.and_then(|until| chrono::DateTime::from_timestamp_millis(until.0))) {
        (_, Some(until)) => format!(
            "Work goes on by itself at {}; `yardarm resume` tries at once.",
            until.format("%H:%M UTC on %b %-d")
        ),
        (BlockCause::Missing, _) => claude::INSTALL_FIX.into(),
        _ => claude::SIGN_IN_FIX.into(),
    }
}

pub fn owned((name, value): (&String, &String)) -> (String, String) {
    (name.clone(), value.clone())
}

fn base_command(launch: &Launch) -> Command {
    let mut command = Command::new(&launch.program);
    command.current_dir(&launch.workdir).env_clear().envs(&launch.environment);
    command
}

/// The last few kilobytes of a stream of text.
#[derive(Default)]
struct Tail(String);

impl Tail {
    const BYTES: usize = 2048;

    fn push(&mut self, text: &str) {
        self.0.push_str(text);
        let excess = self.0.ceil_char_boundary(self.0.len().saturating_sub(Self::BYTES));
        // From a word's start where there is one, so that it never begins with half of a secret.
        let word_start = self.0[excess..].find(char::is_whitespace).filter(|_| excess > 0);
        self.0.drain(..excess + word_start.unwrap_or(0));
    }

    fn after(&self, headline: String) -> String {
        format!("{headline}\n{}", self.0.trim()).trim_end().to_owned()
    }
}
