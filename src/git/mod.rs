//! Drives the real `git`, so that the owner's own credentials and configuration work.
//!
//! It runs only in the owner's repo, in mirrors, and in checkouts that no agent has yet been in.

mod mirror;
mod source;

use std::ffi::OsStr;
use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, bail};
use tokio::process::Command;
use yardarm_events::TaskId;
use yardarm_events::limits::GIT_COMMAND;

pub use self::mirror::Mirrors;
pub use self::source::{find_base, locate};

/// Readable, and unique through the end of the id.
pub fn branch_name(title: &str, task: TaskId) -> String {
    let words = title.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut name = String::from("yard/");
    for word in words.take(6) {
        name.extend([&word[..word.len().min(16)], "-"]);
    }
    let id = task.to_string();
    name.to_ascii_lowercase() + &id[id.len() - 6..]
}

struct Git(Command);

impl Git {
    fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.arg("-C").arg(folder).env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::null()).kill_on_drop(true);
        // These would point git at whatever repository the server was started from.
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
            command.env_remove(name);
        }
        Self(command)
    }

    /// Git inherits the lock, so that one which outlives a killed server still keeps the next one out.
    fn holding(mut self, lock: &File) -> std::io::Result<Self> {
        self.0.stdin(lock.try_clone()?);
        Ok(self)
    }

    /// Its output, or its complaint as the error.
    async fn run(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> anyhow::Result<String> {
        let output = tokio::time::timeout(GIT_COMMAND, self.0.args(arguments).output()).await;
        let output = output.context("git took too long")?.context("git could not be started")?;
        if !output.status.success() {
            let complaint = String::from_utf8_lossy(&output.stderr);
            bail!("{}", Vec::from_iter(complaint.lines().filter(|line| !line.starts_with("hint:"))).join("\n").trim());
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_title_gives_a_valid_branch() {
        let name = |title| branch_name(title, "t_0123456789ab".parse().unwrap());
        assert_eq!(name("Fix the login page"), "yard/fix-the-login-page-6789ab");
        assert_eq!(name("--force ..@{ a.lock"), "yard/force-a-lock-6789ab");
        assert_eq!(name("修复登录"), "yard/6789ab");
    }
}
