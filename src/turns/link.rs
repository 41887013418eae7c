//! Joins one conversation's actor to its runner: effects go down, and the journal comes up.
//!
//! What comes up is untrusted, and counts only for this conversation.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, JoinSet};
use tracing::Instrument;
use yardarm_actors::conversation::{self, Report, Reported, TurnEffect, TurnOrder};
use yardarm_actors::{Command, Rejection, boxes, task};
use yardarm_events::limits::*;
use yardarm_events::*;
use yardarm_projections::Status;

use super::connection::Connection;
use super::{Links, launch, prompt, push};
use crate::operations::{self, Call, Caller, InTurn};
use crate::runner::protocol::{Frame, LOCK_FILE, Note, Order, ToolCall};
use crate::yard::{Delta, Yard};

pub enum LinkOrder {
    Turn(Box<TurnEffect>),
    /// There may be a runner that no turn calls for.
    Adopt,
    Retire,
}

struct Turn {
    effect: TurnEffect,
    /// The checkout and the prompt, being made ready. Orders wait for it.
    preparing: Option<JoinHandle<Order>>,
    /// All of them go again to a new runner.
    orders: Vec<Order>,
    sent: usize,
    tool_calls: usize,
    has_ended: bool,
}

pub struct Link {
    yard: Arc<Yard>,
    chat: ChatId,
    folder: PathBuf,
    links: Arc<Mutex<Links>>,
    connection: Option<Connection>,
    turn: Option<Turn>,
    last_report: ReportNumber,
    /// Of the last thing recorded.
    position: Position,
    tool_calls: JoinSet<Order>,
    stopped: watch::Receiver<Attempt>,
    is_to_retire: bool,
    /// Since the last turn began.
    runners_lost: u32,
}

impl Link {
    pub(super) fn new(
        yard: Arc<Yard>,
        chat: ChatId,
        links: Arc<Mutex<Links>>,
        stopped: watch::Receiver<Attempt>,
    ) -> Self {
        let (folder, position) = (yard.workspace.chat(chat), yard.log.head().position);
        let (connection, turn, last_report, tool_calls, is_to_retire, runners_lost) = Default::default();
        Self {
            yard,
            chat,
            folder,
            links,
            connection,
            turn,
            last_report,
            position,
            tool_calls,
            stopped,
            is_to_retire,
            runners_lost,
        }
    }

    /// Ends when there is neither a turn nor a runner, or when nothing can be recorded any more.
    pub(super) async fn run(mut self, mut orders: mpsc::UnboundedReceiver<LinkOrder>) {
        // By this mark the next server finds the runner without searching every chat's folder.
        let mark = self.yard.workspace.runners().join(self.chat.to_string());
        let _ = std::fs::create_dir_all(self.yard.workspace.runners()).and_then(|()| std::fs::write(&mark, ""));
        loop {
            let root = self.turn.as_ref().map(|turn| turn.effect.trace.root);
            let span = tracing::info_span!("turn", chat = %self.chat, root);
            if let Err(rejection) = self.step(&mut orders).instrument(span).await {
                tracing::debug!("leaving the runner of {}: {rejection}", self.chat);
                self.links.lock().handles.remove(&self.chat);
                return;
            }
            let mut links = self.links.lock();
            if self.connection.is_none() && self.open_turn().is_none() && orders.is_empty() {
                let _ = std::fs::remove_file(&mark);
                links.handles.remove(&self.chat);
                return links.lingering.retain(|lingering| *lingering != self.chat);
            }
        }
    }

    fn open_turn(&self) -> Option<&Turn> {
        self.turn.as_ref().filter(|turn| !turn.has_ended)
    }

    async fn step(&mut self, orders: &mut mpsc::UnboundedReceiver<LinkOrder>) -> Result<(), Rejection> {
        let preparing = self.turn.as_mut().and_then(|turn| turn.preparing.as_mut());
        tokio::select! {
            Some(order) = orders.recv() => match order {
                LinkOrder::Turn(effect) => self.take(*effect).await,
                LinkOrder::Adopt => self.adopt().await,
                LinkOrder::Retire => self.is_to_retire = true,
            },
            Some(Ok(order)) = OptionFuture::from(preparing) => {
                let turn = self.turn.as_mut().expect("it was being prepared");
                turn.preparing = None;
                turn.orders.insert(0, order);
            }
            Some(Ok(result)) = self.tool_calls.join_next() => self.send(&result).await,
            Some(frames) = OptionFuture::from(self.connection.as_mut().map(Connection::frames)) => match frames {
                Some(frames) => self.read(frames).await?,
                None => self.lose_runner().await,
            },
        }
        if self.open_turn().is_none() && std::mem::take(&mut self.is_to_retire) {
            self.send(&Order::Retire).await;
        }
        self.send_orders().await
    }

    /// Reads what a runner has reported since its last turn. If it has died, a new one ends its leftovers.
    async fn adopt(&mut self) {
        let Ok(Some(row)) = self.yard.views.chat(self.chat).await else { return };
        if self.turn.is_none() && !matches!(row.status(), Status::Starting | Status::Working) {
            self.last_report = row.last_report;
            if self.is_unclean() {
                self.note_lingering();
            }
            let _ = self.attach().await;
        }
    }

    async fn attach(&mut self) -> anyhow::Result<()> {
        let mut connection = Connection::open(&self.folder).await?;
        connection.send(&Order::Attach { epoch: self.yard.log.epoch(), after: self.last_report }).await;
        self.connection = Some(connection);
        Ok(())
    }

    fn is_unclean(&self) -> bool {
        self.folder.join(LOCK_FILE).metadata().is_ok_and(|lock| lock.len() > 0)
    }

    fn note_lingering(&self) {
        self.links.lock().note_lingering(self.chat, 2 * self.yard.views.directory().slots as usize);
    }

    async fn take(&mut self, effect: TurnEffect) {
        self.last_report = self.last_report.max(effect.last_report);
        let (attempt, order) = (effect.attempt, effect.order.clone());
        if self.turn.as_ref().is_none_or(|turn| turn.effect.attempt < attempt) {
            self.tool_calls.abort_all();
            self.runners_lost = 0;
            self.is_to_retire &= matches!(order, TurnOrder::Stop);
            let preparing = matches!(order, TurnOrder::Run(_))
                .then(|| tokio::spawn(launch::order(self.yard.clone(), effect.clone())));
            self.turn = Some(Turn { effect, preparing, orders: Vec::new(), sent: 0, tool_calls: 0, has_ended: false });
        }
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.effect.attempt == attempt) else { return };
        match order {
            TurnOrder::Run(_) => {}
            TurnOrder::Steer(message) => {
                let text = prompt::steer(&self.yard, &message).await;
                turn.orders.push(Order::Steer { attempt, message: message.id, text });
            }
            TurnOrder::Stop => {
                // A clone under way is left to finish: cut short, it could leave locks in the mirror.
                turn.preparing = None;
                turn.orders.push(Order::Stop { attempt });
            }
        }
    }

    async fn send_orders(&mut self) -> Result<(), Rejection> {
        if self.open_turn().is_none_or(|turn| turn.preparing.is_some()) {
            return Ok(());
        }
        if self.runners_lost > RUNNER_RESTARTS_PER_TURN {
            let log = self.folder.join("runner.log");
            return self.abort(format!("The agent's runner keeps dying. See {}.", log.display())).await;
        }
        if self.connection.is_none()
            && let Err(error) = self.attach().await
        {
            return self.abort(format!("{error:#}")).await;
        }
        if let (Some(turn), Some(connection)) = (&mut self.turn, &mut self.connection) {
            for order in &turn.orders[turn.sent..] {
                connection.send(order).await;
            }
            turn.sent = turn.orders.len();
        }
        Ok(())
    }

    async fn send(&mut self, order: &Order) {
        OptionFuture::from(self.connection.as_mut().map(|connection| connection.send(order))).await;
    }

    async fn lose_runner(&mut self) {
        self.connection = None;
        self.tool_calls.abort_all();
        self.runners_lost += 1;
        self.turn.iter_mut().for_each(|turn| turn.sent = 0);
        if self.open_turn().is_none() && self.is_unclean() && self.runners_lost <= RUNNER_RESTARTS_PER_TURN {
            self.links.lock().lingering.retain(|lingering| *lingering != self.chat);
            let _ = self.attach().await;
        }
    }

    async fn abort(&mut self, reason: String) -> Result<(), Rejection> {
        let turn = self.turn.as_mut().expect("only a turn is aborted");
        turn.has_ended = true;
        let (attempt, outcome) = (turn.effect.attempt, Outcome::Failed(Failure::Setup));
        self.record(Command::Chat(self.chat, conversation::Command::Abort { attempt, outcome, text: reason.into() }))
            .await
    }

    /// Reports go to the actor together. Anything else first waits for the reports before it.
    async fn read(&mut self, frames: Vec<Frame>) -> Result<(), Rejection> {
        let (mut reports, redactor) = (Vec::new(), self.yard.secrets.redactor());
        for frame in frames {
            match frame {
                Frame::Noted { number, .. } if number <= self.last_report => {}
                Frame::Noted { number, attempt, note: Note::Report(report) } => {
                    self.last_report = number;
                    reports.push(Reported { number, attempt, report: redactor.report(report) });
                }
                Frame::Noted { number, attempt, note } => {
                    self.last_report = number;
                    self.record_reports(std::mem::take(&mut reports)).await?;
                    self.act_on(number, attempt, note).await?;
                }
                Frame::ToolCall(call) => {
                    self.record_reports(std::mem::take(&mut reports)).await?;
                    self.call_tool(call);
                }
            }
        }
        self.record_reports(reports).await
    }

    async fn record_reports(&mut self, reports: Vec<Reported>) -> Result<(), Rejection> {
        if reports.is_empty() {
            return Ok(());
        }
        let ends = |turn: &&mut Turn| {
            reports.iter().any(|it| it.attempt == turn.effect.attempt && matches!(it.report, Report::Ended { .. }))
        };
        if let Some(turn) = self.turn.as_mut().filter(ends) {
            tracing::debug!("the turn has ended");
            (turn.has_ended, turn.preparing, turn.orders, turn.sent) = (true, None, Vec::new(), 0);
            self.tool_calls.abort_all();
        }
        self.record(Command::Chat(self.chat, conversation::Command::Record(reports))).await
    }

    async fn act_on(&mut self, number: ReportNumber, attempt: Attempt, note: Note) -> Result<(), Rejection> {
        let redactor = self.yard.secrets.redactor();
        match (note, self.chat) {
            (Note::Delta(text), chat) => {
                let _ =
                    self.yard.deltas.send(Delta { chat, text: redactor.redact(&text).into(), after: self.position });
            }
            (Note::Blocked(block), _) => {
                let work = self.turn.as_ref().and_then(|turn| turn.effect.work.as_ref());
                let block = Block { reason: redactor.clip(block.reason.as_str(), REPLY_BYTES), ..block };
                let agent = launch::agent(&self.yard, work);
                self.record(Command::LocalBox(boxes::Command::Block { agent, block })).await?;
            }
            (Note::Commits { head }, ChatId::Task(id)) => {
                let mut stopped = self.stopped.clone();
                let give_up = async move {
                    let _ = stopped.wait_for(|stopped| *stopped >= attempt).await.map(drop);
                    tokio::time::sleep(PUSH_GRACE_AFTER_STOP).await;
                };
                self.record(push::push(&self.yard, id, head, Some(number), give_up).await).await?;
                push::tidy(&self.yard, id).await?;
            }
            (Note::Astray { head }, ChatId::Task(id)) => {
                let (problem, report) = (Some(push::ASTRAY.into()), Some(number));
                self.record(Command::Task(id, task::Command::Pushed { head, problem, report })).await?;
            }
            (Note::Lingering, _) if self.turn.as_ref().is_none_or(|turn| turn.effect.attempt == attempt) => {
                self.note_lingering()
            }
            (Note::Commits { .. } | Note::Astray { .. } | Note::Lingering | Note::Report(_), _) => {}
        }
        Ok(())
    }

    fn call_tool(&mut self, ToolCall { call, attempt, name, arguments }: ToolCall) {
        let Some(Turn { effect, tool_calls, .. }) = self.turn.as_mut().filter(|turn| turn.effect.attempt == attempt)
        else {
            let outcome = Err("This turn has already ended.".into());
            return drop(self.tool_calls.spawn(async move { Order::ToolResult { call, outcome } }));
        };
        *tool_calls += usize::from(!self.chat.is_task());
        if *tool_calls > MANAGER_TOOL_CALLS_PER_TURN {
            let halt =
                Command::Chat(self.chat, conversation::Command::Halt(attempt)).by(Who::Yard).traced(effect.trace);
            let (engine, is_deaf) = (self.yard.engine.clone(), *tool_calls > 2 * MANAGER_TOOL_CALLS_PER_TURN);
            self.tool_calls.spawn(async move {
                OptionFuture::from(is_deaf.then(|| engine.report(halt))).await;
                let outcome =
                    Err("You have made too many calls in one turn. End it now, and tell the owner where things stand."
                        .into());
                Order::ToolResult { call, outcome }
            });
            return;
        }
        let caller = Caller::Agent(InTurn { chat: self.chat, attempt, trace: effect.trace, hops: effect.hops });
        let (log, context) = (self.yard.log.clone(), Call::new(self.yard.clone(), caller, Some(call)));
        self.tool_calls.spawn(async move {
            let outcome = operations::call_tool(context, &name, arguments).await;
            // While nothing can be recorded the call stays open, and the next link gets it again.
            if outcome.is_err() && log.flush().await.is_err() {
                std::future::pending().await
            }
            Order::ToolResult { call, outcome }
        });
    }

    async fn record(&mut self, command: Command) -> Result<(), Rejection> {
        let trace = self.turn.as_ref().map(|turn| turn.effect.trace).unwrap_or_default();
        self.position = self.yard.engine.report(command.by(Who::Agent(self.chat)).traced(trace)).await?;
        Ok(())
    }
}
