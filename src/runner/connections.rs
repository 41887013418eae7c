//! The runner's two sockets: one for the server, one for the agent's tools.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use rmcp::ServiceExt;
use rmcp::model::{JsonObject, Tool};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{mpsc, oneshot, watch};

use yardarm_events::{Position, ReportNumber};

use super::journal::Outbound;
use super::protocol::{Frame, Order, to_line};
use crate::mcp::{ToolOutcome, ToolServer};
use crate::sys;

const COPY_BYTES: u64 = 256 * 1024;

pub enum Incoming {
    Server { epoch: Position, after: ReportNumber, stream: BufReader<UnixStream> },
    Order(Order),
    ToolCall { name: String, arguments: JsonObject, reply: oneshot::Sender<ToolOutcome> },
}

pub type Inbox = mpsc::UnboundedSender<Incoming>;

pub fn listen(folder: &Path, name: &str) -> io::Result<UnixListener> {
    // Only the holder of the folder's lock gets here, so any socket is a dead runner's.
    let _ = std::fs::remove_file(folder.join(name));
    sys::with_socket_path(folder, name, UnixListener::bind)
}

/// Reads a new connection's first order. Only one that attaches can take the server's place.
pub async fn greet(stream: UnixStream, inbox: Inbox) -> io::Result<()> {
    let (mut stream, mut line) = (BufReader::new(stream), String::new());
    stream.read_line(&mut line).await?;
    let _ = match serde_json::from_str(&line)? {
        Order::Attach { epoch, after } => inbox.send(Incoming::Server { epoch, after, stream }),
        Order::Retire => inbox.send(Incoming::Order(Order::Retire)),
        _ => Ok(()),
    };
    Ok(())
}

/// Ends when the server goes away.
pub async fn serve_server(
    stream: BufReader<UnixStream>,
    inbox: Inbox,
    outbound: watch::Receiver<Outbound>,
) -> io::Result<()> {
    let (orders, frames) = tokio::io::split(stream);
    // A failed write does not end the reading: orders may still be on their way.
    tokio::select! {
        outcome = read_orders(orders, inbox) => outcome,
        outcome = write_frames(frames, outbound).then(|_| std::future::pending()) => outcome,
    }
}

async fn read_orders(orders: impl AsyncRead + Unpin, inbox: Inbox) -> io::Result<()> {
    let mut lines = BufReader::new(orders).lines();
    while let Some(line) = lines.next_line().await? {
        let _ = inbox.send(Incoming::Order(serde_json::from_str(&line)?));
    }
    Ok(())
}

/// Sends the journal from its start, and tool calls only after the lines that came before them.
async fn write_frames(mut frames: impl AsyncWrite + Unpin, mut outbound: watch::Receiver<Outbound>) -> io::Result<()> {
    let (mut current, mut offset, mut sent_calls) = (outbound.borrow().file.clone(), 0, HashSet::new());
    loop {
        let Outbound { file, length, calls } = outbound.borrow_and_update().clone();
        if !Arc::ptr_eq(&file, &current) {
            (current, offset) = (file, 0);
        }
        while offset < length {
            let mut bytes = vec![0; COPY_BYTES.min(length - offset) as usize];
            current.read_exact_at(&mut bytes, offset)?;
            frames.write_all(&bytes).await?;
            offset += bytes.len() as u64;
        }
        sent_calls.retain(|sent| calls.iter().any(|call| call.call == *sent));
        for call in calls.into_iter().filter(|call| sent_calls.insert(call.call)) {
            frames.write_all(&to_line(&Frame::ToolCall(call))).await?;
        }
        outbound.changed().await.map_err(io::Error::other)?;
    }
}

pub async fn serve_tools(stream: UnixStream, tools: Arc<[Tool]>, inbox: Inbox) {
    let call = Arc::new(move |name, arguments| {
        let (reply, outcome) = oneshot::channel();
        let _ = inbox.send(Incoming::ToolCall { name, arguments, reply });
        outcome.map(|outcome| outcome.unwrap_or_else(|_| Err("The turn has ended.".into()))).boxed()
    });
    if let Ok(service) = (ToolServer { tools, call }).serve(stream).await {
        let _ = service.waiting().await;
    }
}
