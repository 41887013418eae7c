//! Runs an agent's process, and turns its bytes into whole pieces of text.

use std::io::{self, PipeReader};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::sync::mpsc;
use tokio::time::timeout;
use yardarm_events::limits::{AGENT_LINE_BYTES, ENTRY_BYTES, OUTPUT_GRACE};

use super::processes::Processes;
use crate::agents::Framing;

/// How long a terminal's unfinished line waits for its end.
const PARTIAL_LINE_WAIT: Duration = Duration::from_millis(500);

pub enum Output {
    Stdout(String),
    Stderr(String),
    /// Follows the process's own output, but not that of children which outlive it.
    Exited(ExitStatus),
}

pub struct AgentProcess {
    /// Written by a task of its own, so that an agent which writes before it reads cannot deadlock.
    pub stdin: mpsc::UnboundedSender<String>,
    pub output: mpsc::Receiver<Output>,
}

pub fn start(processes: &Processes, mut command: Command, framing: Framing) -> io::Result<AgentProcess> {
    let (sender, output) = mpsc::channel(16);
    let (stdout, stdout_end) = io::pipe()?;
    let (stderr, stderr_end) = io::pipe()?;
    match framing {
        Framing::Protocol => command.stdin(Stdio::piped()).stderr(stderr_end),
        Framing::Terminal => {
            drop(stderr_end);
            command.stdin(Stdio::null()).stderr(stdout_end.try_clone()?)
        }
    };
    command.stdout(stdout_end);
    let (mut child, exit) = processes.spawn(command)?;

    let (stdin, mut lines) = mpsc::unbounded_channel::<String>();
    if let Some(pipe) = child.stdin.take() {
        let mut pipe = pipe::Sender::from_owned_fd(pipe.into())?;
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await {
                pipe.write_all((line + "\n").as_bytes()).await?;
            }
            io::Result::Ok(())
        });
    }
    let readers = [
        tokio::spawn(read(stdout, framing, Output::Stdout, sender.clone())),
        tokio::spawn(read(stderr, Framing::Terminal, Output::Stderr, sender.clone())),
    ];
    tokio::spawn(async move {
        if let Ok(status) = exit.await {
            let _ = timeout(OUTPUT_GRACE + PARTIAL_LINE_WAIT, futures_util::future::join_all(readers)).await;
            let _ = sender.send(Output::Exited(status)).await;
        }
    });
    Ok(AgentProcess { stdin, output })
}

async fn read(
    pipe: PipeReader,
    framing: Framing,
    wrap: fn(String) -> Output,
    sender: mpsc::Sender<Output>,
) -> io::Result<()> {
    let mut pipe = pipe::Receiver::from_owned_fd(pipe.into())?;
    let limit = if framing == Framing::Terminal { ENTRY_BYTES } else { AGENT_LINE_BYTES };
    let mut buffer = Vec::new();
    loop {
        let known = buffer.len();
        buffer.reserve(ENTRY_BYTES);
        let wait = if framing == Framing::Terminal && whole_words(&buffer).is_some() {
            PARTIAL_LINE_WAIT
        } else {
            Duration::MAX
        };
        let read = timeout(wait, pipe.read_buf(&mut buffer)).await.ok().transpose()?;
        let last_line_end = buffer[known..].iter().rposition(|byte| *byte == b'\n').map(|at| known + at + 1);
        let end = match (read, last_line_end) {
            (Some(0), _) => buffer.len(),
            (_, Some(end)) => end,
            // Cutting between words keeps a secret in one piece, where it can be hidden.
            (None, _) => whole_words(&buffer).unwrap_or(0),
            _ if buffer.len() >= limit => whole_words(&buffer).unwrap_or(whole_characters(&buffer)),
            _ => 0,
        };
        if end > 0 {
            let text = String::from_utf8_lossy(buffer.drain(..end).as_slice()).into_owned();
            // Reading goes on when nobody listens, so that a server left running is not ended by SIGPIPE.
            let _ = sender.send(wrap(text)).await;
        }
        if read == Some(0) {
            return Ok(());
        }
    }
}

fn whole_words(bytes: &[u8]) -> Option<usize> {
    bytes.iter().rposition(u8::is_ascii_whitespace).map(|at| at + 1)
}

/// The length without a last character whose rest may be yet to come.
fn whole_characters(bytes: &[u8]) -> usize {
    bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len())
}
