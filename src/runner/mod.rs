//! The runner: one small process per conversation, detached from the server.
//!
//! It speaks the agent's protocol, keeps the agent warm, owns its whole process tree and writes
//! numbered reports to a journal. The server may come and go; it reads on from its last number.

mod commits;
mod connections;
mod journal;
mod output;
mod processes;
pub mod protocol;
mod turn;

use std::fs::File;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::bail;

use self::protocol::{LOCK_FILE, TOOLS_SOCKET};
use crate::sys;

pub fn main() -> anyhow::Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = match &arguments[..] {
        [mode, folder] if mode == Path::new("run") => runtime.block_on(run(folder)),
        [mode, folder] if mode == Path::new("tools") => runtime.block_on(bridge_tools(folder)),
        _ => bail!("yardarm-runner {} is started by the yardarm server, not by hand", env!("CARGO_PKG_VERSION")),
    };
    // A read of stdin cannot be cancelled, so it is not waited for.
    runtime.shutdown_background();
    outcome
}

/// The runner's binary, which is installed beside the server's.
pub fn program() -> std::io::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name("yardarm-runner"))
}

pub fn connect(folder: &Path, socket: &str) -> std::io::Result<UnixStream> {
    let stream = sys::with_socket_path(folder, socket, UnixStream::connect)?;
    stream.set_nonblocking(true)?;
    Ok(stream)
}

/// Prints a line once it can be reached. If the folder already has a runner, it exits in silence.
async fn run(folder: &Path) -> anyhow::Result<()> {
    // Ctrl-C and hang-ups at the server's terminal must not reach agents.
    rustix::process::setsid()?;
    let lock = File::options().create(true).append(true).open(folder.join(LOCK_FILE))?;
    if lock.try_lock().is_err() {
        return Ok(());
    }
    let processes = processes::Processes::new(folder)?;
    if lock.metadata()?.len() > 0 {
        processes.end_all().await;
    }
    lock.set_len(1)?;
    let connection = turn::Runner::serve(folder, &processes).await;
    processes.end_all().await;
    lock.set_len(0)?;
    // Lets the last lines out. The server then sees the hang-up only after the lock file says that all is clean.
    tokio::task::yield_now().await;
    connection.map(drop)
}

/// The MCP server that an agent starts: its stdio, joined to the runner's socket.
async fn bridge_tools(folder: &Path) -> anyhow::Result<()> {
    let (mut from_runner, mut to_runner) =
        tokio::net::UnixStream::from_std(connect(folder, TOOLS_SOCKET)?)?.into_split();
    let (mut stdin, mut stdout) = (tokio::io::stdin(), tokio::io::stdout());
    tokio::select! {
        copied = tokio::io::copy(&mut stdin, &mut to_runner) => copied?,
        copied = tokio::io::copy(&mut from_runner, &mut stdout) => copied?,
    };
    Ok(())
}
