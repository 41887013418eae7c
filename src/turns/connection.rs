//! The server's end of a runner's socket.

use std::fs::File;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail};
use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::Command;
use tokio_util::codec::{FramedRead, LinesCodec};
use yardarm_events::limits::{AGENT_LINE_BYTES, REPORTS_PER_APPEND, RUNNER_START};

use crate::runner::protocol::{Frame, Order, SERVER_SOCKET, to_line};
use crate::{data_dir, runner};

/// Between tries, while a runner that is starting or leaving holds the folder.
const RETRY: Duration = Duration::from_millis(20);

pub struct Connection(FramedRead<UnixStream, LinesCodec>);

impl Connection {
    /// Attaches to the folder's runner, starting one if there is none.
    pub async fn open(folder: &Path) -> anyhow::Result<Self> {
        let attach = async {
            loop {
                if let Ok(stream) = runner::connect(folder, SERVER_SOCKET) {
                    let lines = LinesCodec::new_with_max_length(AGENT_LINE_BYTES);
                    return Ok(Self(FramedRead::with_capacity(UnixStream::from_std(stream)?, lines, 64 * 1024)));
                }
                start_runner(folder).await?;
            }
        };
        tokio::time::timeout(RUNNER_START, attach).await.context("the runner did not answer")?
    }

    /// A failure shows as the end of the frames.
    pub async fn send(&mut self, order: &Order) {
        let _ = self.0.get_mut().write_all(&to_line(order)).await;
    }

    /// Waits for a frame and takes those behind it too. None once the runner has gone.
    pub async fn frames(&mut self) -> Option<Vec<Frame>> {
        let mut lines = vec![self.0.next().await?.ok()?];
        while lines.len() < REPORTS_PER_APPEND
            && let Some(Some(Ok(line))) = self.0.next().now_or_never()
        {
            lines.push(line);
        }
        // A dying runner can leave half a line. The next one sends it whole.
        Some(lines.iter().filter_map(|line| serde_json::from_str(line).ok()).collect())
    }
}

async fn start_runner(folder: &Path) -> anyhow::Result<()> {
    data_dir::create_private_folder(folder)?;
    let (program, log) = (runner::program()?, folder.join("runner.log"));
    let mut command = Command::new(&program);
    command.arg("run").arg(folder).current_dir(folder).env_clear().stdin(Stdio::null()).stdout(Stdio::piped());
    command.stderr(File::options().create(true).append(true).open(&log)?);
    let mut child = command.spawn().with_context(|| format!("{} could not be started", program.display()))?;
    if BufReader::new(child.stdout.take().expect("it is piped")).lines().next_line().await?.is_some() {
        tokio::spawn(async move { child.wait().await });
        return Ok(());
    }
    if child.wait().await?.code().is_some_and(|code| code != 0) {
        bail!("the runner could not start; see {}", log.display());
    }
    tokio::time::sleep(RETRY).await;
    Ok(())
}
