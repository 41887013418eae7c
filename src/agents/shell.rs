//! The `shell` agent: each message is a script, and its output is the transcript.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, ExitStatus};

use tempfile::TempPath;
use yardarm_events::{EntryKind, Failure, Outcome};

use super::{Adapter, Framing, Signal, Tail};
use crate::runner::protocol::Turn;

#[derive(Default)]
pub struct Shell {
    /// Deleted as soon as it can be: it may hold a secret that the owner typed.
    script: Option<TempPath>,
    tail: Tail,
}

impl Adapter for Shell {
    fn framing(&self) -> Framing {
        Framing::Terminal
    }

    /// The script is a file: on stdin, a command such as `cat` would swallow the rest of it.
    fn command(&mut self, turn: &Turn, folder: &Path) -> io::Result<Command> {
        let mut script = tempfile::Builder::new().prefix("script-").tempfile_in(folder)?;
        script.write_all(turn.prompt.as_bytes())?;
        let mut command = super::base_command(&turn.launch);
        command.arg(self.script.insert(script.into_temp_path()));
        Ok(command)
    }

    fn read(&mut self, output: &str) -> Vec<Signal> {
        self.tail.push(output);
        vec![Signal::entry(EntryKind::Output, output)]
    }

    fn exited(&mut self, status: ExitStatus) -> Signal {
        self.script = None;
        match status.success() {
            true => Signal::ended(Outcome::Completed, self.tail.0.trim()),
            false => Signal::ended(
                Outcome::Failed(Failure::Exited),
                self.tail.after(format!("The script ended with {status}.")),
            ),
        }
    }
}
