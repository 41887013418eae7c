//! The `shell` agent: each message is a script, and its output is the transcript.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use yardarm_events::{EntryKind, Failure, Outcome};

use super::{Adapter, Framing, Signal, Tail};
use crate::runner::protocol::Turn;

#[derive(Default)]
pub struct Shell {
    script: PathBuf,
    tail: Tail,
}

impl Adapter for Shell {
    fn framing(&self) -> Framing {
        Framing::Terminal
    }

    /// The script is a file: on stdin, a command such as `cat` would swallow the rest of it.
    fn command(&mut self, turn: &Turn, folder: &Path) -> io::Result<Command> {
        self.script = folder.join("script.sh");
        std::fs::write(&self.script, &turn.prompt)?;
        let mut command = super::base_command(&turn.launch);
        command.arg(&self.script);
        Ok(command)
    }

    fn read(&mut self, output: &str) -> Vec<Signal> {
        self.tail.push(output);
        vec![Signal::entry(EntryKind::Output, output)]
    }

    fn exited(&mut self, status: ExitStatus) -> Signal {
        // It may hold a secret that the owner typed.
        let _ = std::fs::remove_file(&self.script);
        match status.success() {
            true => Signal::ended(Outcome::Completed, self.tail.0.trim()),
            false => Signal::ended(
                Outcome::Failed(Failure::Exited),
                self.tail.after(format!("The script ended with {status}.")),
            ),
        }
    }
}
