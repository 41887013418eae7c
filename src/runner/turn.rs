//! The runner's loop: carries out the server's orders and journals what the agent does.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use futures_util::future::OptionFuture;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;
use yardarm_actors::conversation::Report;
use yardarm_events::limits::*;
use yardarm_events::*;

use super::commits;
use super::connections::{self, Incoming};
use super::journal::Journal;
use super::output::{self, AgentProcess, Output};
use super::processes::Processes;
use super::protocol::*;
use crate::agents::{self, Adapter, Signal};
use crate::mcp::ToolOutcome;
use crate::secrets::Redactor;

struct LiveAgent {
    adapter: Box<dyn Adapter>,
    process: AgentProcess,
    session: Option<String>,
    has_exited: bool,
}

pub struct Runner<'a> {
    folder: &'a Path,
    processes: &'a Processes,
    journal: Journal,
    /// The running turn, or the last one, which a warm agent may add to.
    turn: Option<Turn>,
    branch: Option<Branch>,
    agent: Option<LiveAgent>,
    redactor: Redactor,
    replies: HashMap<CommandId, oneshot::Sender<ToolOutcome>>,
    steers: HashSet<MessageId>,
    output_bytes: u64,
    /// When an interrupted agent has had long enough to say what it spent.
    stop_by: Option<Instant>,
    idle_since: Instant,
}

impl<'a> Runner<'a> {
    /// Returns when it is retired or has long been idle. The server's connection lasts as long as what it returns.
    pub async fn serve(folder: &'a Path, processes: &'a Processes) -> anyhow::Result<impl Sized + use<>> {
        let mut runner = Self {
            folder,
            processes,
            journal: Journal::open(folder)?,
            turn: None,
            branch: commits::recall(folder),
            agent: None,
            redactor: Redactor::default(),
            replies: HashMap::new(),
            steers: HashSet::new(),
            output_bytes: 0,
            stop_by: None,
            idle_since: Instant::now(),
        };
        let servers = connections::listen(folder, SERVER_SOCKET)?;
        let tool_clients = connections::listen(folder, TOOLS_SOCKET)?;
        // The server that asked may be gone already.
        let _ = writeln!(io::stdout(), "ready");

        let (inbox, mut incoming) = mpsc::unbounded_channel();
        let (mut server, mut epoch) = (None, 0);
        loop {
            let deadline = runner.deadline();
            tokio::select! {
                // Orders come first, so that an agent which never stops printing can still be stopped.
                biased;
                Ok((stream, _)) = servers.accept() => drop(tokio::spawn(connections::greet(stream, inbox.clone()))),
                Ok((stream, _)) = tool_clients.accept() => {
                    let tools = runner.turn.iter().flat_map(|turn| turn.launch.tools.clone()).collect();
                    tokio::spawn(connections::serve_tools(stream, tools, inbox.clone()));
                }
                Some(()) = OptionFuture::from(deadline.map(sleep_until)) => match runner.stop_by {
                    Some(_) => runner.end(Outcome::Stopped, Text::default()).await?,
                    None => return Ok(server),
                },
                Some(message) = incoming.recv() => match message {
                    Incoming::Server { epoch: theirs, .. } if theirs < epoch => {}
                    Incoming::Server { epoch: theirs, after, stream } => {
                        let serving = connections::serve_server(stream, inbox.clone(), runner.journal.outbound.subscribe());
                        (server, epoch) = (Some(AbortOnDropHandle::new(tokio::spawn(serving))), theirs);
                        runner.obey(Order::Attach { epoch, after }).await?;
                    }
                    Incoming::Order(Order::Retire) if !runner.is_running() => {
                        runner.end(Outcome::Stopped, Text::default()).await?;
                        return Ok(server);
                    }
                    Incoming::Order(order) => runner.obey(order).await?,
                    Incoming::ToolCall { name, arguments, reply } => runner.forward(name, arguments, reply).await?,
                },
                Some(Some(output)) = OptionFuture::from(runner.agent.as_mut().map(|it| it.process.output.recv())) => {
                    runner.read(output).await?;
                }
            }
        }
    }

    fn is_running(&self) -> bool {
        self.journal.is_open && self.turn.is_some()
    }

    fn deadline(&self) -> Option<Instant> {
        if self.is_running() {
            return self.stop_by;
        }
        Some(self.idle_since + if self.processes.has_children() { WARM_AGENT_IDLE } else { EMPTY_RUNNER_IDLE })
    }

    async fn obey(&mut self, order: Order) -> io::Result<()> {
        let running = self.is_running().then_some(self.journal.attempt);
        self.idle_since = Instant::now();
        match order {
            Order::Attach { after, .. } => {
                self.journal.continue_after(after);
                if self.journal.is_open && running.is_none() {
                    self.end(Outcome::Interrupted, "The agent's runner died.".into()).await?;
                }
            }
            Order::Run(turn) if turn.attempt > self.journal.attempt => self.run(*turn).await?,
            Order::EndIfUnknown { attempt, outcome, text } => self.end_if_unknown(attempt, outcome, text).await?,
            Order::Steer { attempt, message, text } if running == Some(attempt) && self.steers.insert(message) => {
                self.write_to_agent(|adapter| adapter.send(&text, Some(message)));
            }
            Order::Stop { attempt } if running == Some(attempt) => {
                if self.stop_by.is_none() {
                    let interrupted = self.write_to_agent(|adapter| adapter.interrupt());
                    self.stop_by = Some(Instant::now() + INTERRUPT_GRACE * u32::from(interrupted));
                }
            }
            Order::Stop { attempt } => self.end_if_unknown(attempt, Outcome::Stopped, Text::default()).await?,
            Order::ToolResult { call, outcome } => {
                self.journal.outbound.send_modify(|outbound| outbound.calls.retain(|open| open.call != call));
                self.replies.remove(&call).map(|reply| reply.send(outcome));
            }
            Order::Run(_) | Order::Steer { .. } | Order::Retire => {}
        }
        Ok(())
    }

    async fn run(&mut self, turn: Turn) -> io::Result<()> {
        self.give_up_running_turn().await?;
        self.journal.continue_after(turn.recorded);
        self.journal.forget_if_recorded(turn.recorded)?;
        self.branch = turn.branch.clone();
        self.branch.as_ref().map(|branch| commits::remember(branch, self.folder)).transpose()?;
        // Noted first: if this runner dies from here on, the next one will not start the agent again.
        self.journal.write(turn.attempt, Note::Report(Report::Started))?;
        let same_launch = self.turn.as_ref().is_some_and(|last| last.launch == turn.launch);
        let live = self.agent.as_ref().filter(|agent| !agent.has_exited);
        let is_warm = live.is_some_and(|agent| same_launch && agent.session == turn.session);
        if live.is_some() && !is_warm {
            self.end_processes().await;
        }
        (self.redactor, self.output_bytes) = (Redactor::new(&turn.launch.secrets), 0);
        self.steers.clear();
        let turn = &*self.turn.insert(turn);
        let (prompt, agent) = (turn.prompt.clone(), turn.launch.agent);
        if !is_warm {
            let mut adapter = agents::adapter(agent);
            let command = adapter.command(turn, self.folder);
            match command.and_then(|command| output::start(self.processes, command, adapter.framing())) {
                Ok(process) => self.agent = Some(LiveAgent { adapter, process, session: None, has_exited: false }),
                Err(error) => {
                    let reason = format!("{} could not be started: {error}.", turn.launch.program.display());
                    if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) {
                        return self.end(Outcome::Failed(Failure::Setup), reason.into()).await;
                    }
                    let block = Block { cause: BlockCause::Missing, reason: reason.into(), until: None };
                    return self.act(Signal::Blocked(block)).await;
                }
            }
        }
        self.write_to_agent(|adapter| adapter.send(&prompt, None));
        Ok(())
    }

    async fn end_if_unknown(&mut self, attempt: Attempt, outcome: Outcome, text: Text) -> io::Result<()> {
        if attempt > self.journal.attempt {
            self.give_up_running_turn().await?;
            self.journal.write(attempt, Note::Report(Report::Ended { outcome, text }))?;
        }
        Ok(())
    }

    /// The server has moved on to a later attempt, and there must never be two agents at once.
    async fn give_up_running_turn(&mut self) -> io::Result<()> {
        if self.is_running() { self.end(Outcome::Stopped, Text::default()).await } else { Ok(()) }
    }

    async fn forward(
        &mut self,
        name: String,
        arguments: rmcp::model::JsonObject,
        reply: oneshot::Sender<ToolOutcome>,
    ) -> io::Result<()> {
        // What the agent printed before the call belongs before the call's effects.
        while let Some(output) = self.agent.as_mut().and_then(|agent| agent.process.output.try_recv().ok()) {
            self.read(output).await?;
        }
        let call =
            ToolCall { call: CommandId::from_bits(rand::random()), attempt: self.journal.attempt, name, arguments };
        self.replies.insert(call.call, reply);
        self.journal.outbound.send_modify(|outbound| outbound.calls.push(call));
        Ok(())
    }

    fn write_to_agent(&mut self, line: impl FnOnce(&mut dyn Adapter) -> Option<String>) -> bool {
        let Some(agent) = &mut self.agent else { return false };
        line(&mut *agent.adapter).is_some_and(|line| agent.process.stdin.send(line).is_ok())
    }

    async fn read(&mut self, output: Output) -> io::Result<()> {
        let is_running = self.is_running();
        let Some(agent) = &mut self.agent else { return Ok(()) };
        let signals = match output {
            Output::Stdout(text) => {
                self.output_bytes += text.len() as u64;
                agent.adapter.read(&text)
            }
            Output::Stderr(text) => agent.adapter.read_errors(&text),
            Output::Exited(status) => {
                agent.has_exited = true;
                Vec::from_iter(is_running.then(|| agent.adapter.exited(status)))
            }
        };
        for signal in signals {
            self.act(signal).await?;
        }
        if self.output_bytes > TURN_OUTPUT_BYTES {
            let reason = format!("The agent printed more than {} MiB in one turn.", TURN_OUTPUT_BYTES >> 20);
            self.end_processes().await;
            self.end(Outcome::Failed(Failure::TooMuchOutput), reason.into()).await?;
        }
        Ok(())
    }

    async fn act(&mut self, signal: Signal) -> io::Result<()> {
        match signal {
            Signal::Write(line) => drop(self.write_to_agent(|_| Some(line))),
            Signal::Delta(text) => self.note(Note::Delta(self.redactor.redact(&text).into()))?,
            Signal::Report(Report::Ended { outcome, text }) => self.end(outcome, text).await?,
            Signal::Report(report) => {
                if let (Report::Session(session), Some(agent)) = (&report, &mut self.agent) {
                    agent.session = Some(session.clone());
                }
                self.report(report)?;
            }
            Signal::Blocked(block) => {
                let agent = self.turn.as_ref().expect("an agent has had a turn").launch.agent;
                let reason = self.redactor.clip(block.reason.as_str(), REPLY_BYTES);
                self.note(Note::Blocked(Block { reason: reason.clone(), ..block }))?;
                self.end(Outcome::Unavailable(agent), reason).await?;
            }
        }
        Ok(())
    }

    /// Also for a turn that the agent began by itself, of which only the commits are left to report.
    async fn end(&mut self, outcome: Outcome, text: Text) -> io::Result<()> {
        let outcome = if self.stop_by.take().is_some() { Outcome::Stopped } else { outcome };
        // After a turn that ran its course, the agent stays warm and its dev servers stay up.
        if !matches!(outcome, Outcome::Completed | Outcome::Failed(_)) {
            self.end_processes().await;
        }
        self.hand_over_commits().await?;
        self.replies.clear();
        self.journal.outbound.send_modify(|outbound| outbound.calls.clear());
        self.idle_since = Instant::now();
        if !self.journal.is_open {
            return Ok(());
        }
        if self.processes.has_children() {
            self.note(Note::Lingering)?;
        }
        self.report(Report::Ended { outcome, text })
    }

    async fn end_processes(&mut self) {
        // Reading stops first, so that no process is stuck on a full pipe.
        self.agent = None;
        self.processes.end_all().await;
    }

    async fn hand_over_commits(&mut self) -> io::Result<()> {
        let Some(branch) = &mut self.branch else { return Ok(()) };
        match commits::hand_over(self.processes, branch, self.folder).await {
            Ok(notes) => notes.into_iter().try_for_each(|note| self.note(note)),
            Err(error) => {
                let text = format!("The checkout's commits could not be read: {error}");
                self.report(Report::Entry(Entry::new(EntryKind::Notice, text)))
            }
        }
    }

    fn report(&mut self, report: Report) -> io::Result<()> {
        self.note(Note::Report(self.redactor.report(report)))
    }

    fn note(&mut self, note: Note) -> io::Result<()> {
        self.journal.write(self.journal.attempt, note)
    }
}
