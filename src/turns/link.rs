//! Joins one conversation's actor to its runner: effects go down, and the journal comes up.
//!
//! What comes up is untrusted, and counts only for this conversation.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::OptionFuture;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, JoinSet};
use yardarm_actors::conversation::{self, Report, Reported, TurnEffect, TurnOrder};
use yardarm_actors::{Command, Rejection, boxes, task};
use yardarm_events::limits::{REPLY_BYTES, RUNNER_RESTARTS_PER_TURN};
use yardarm_events::*;

use super::connection::Connection;
use super::{Links, launch, prompt};
use crate::operations::{self, Call, Caller, InTurn};
use crate::runner::protocol::{Frame, Note, Order, ToolCall, bundle_name};
use crate::yard::{Delta, Yard};

pub enum LinkOrder {
    Turn(Box<TurnEffect>),
    Retire,
}

struct Turn {
    effect: TurnEffect,
    /// The checkout and the prompt, being made ready. Orders wait for it.
    preparing: Option<JoinHandle<Order>>,
    /// All of them go again to a new runner.
    orders: Vec<Order>,
    sent: usize,
    runners_lost: u32,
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
}

impl Link {
    pub(super) fn new(yard: Arc<Yard>, chat: ChatId, links: Arc<Mutex<Links>>) -> Self {
        let (folder, position, tool_calls) = (yard.home.data.chat(chat), yard.log.head().position, JoinSet::new());
        Self { yard, chat, folder, links, connection: None, turn: None, last_report: 0, position, tool_calls }
    }

    /// Ends when there is neither a turn nor a runner, or when nothing can be recorded any more.
    pub(super) async fn run(mut self, mut orders: mpsc::UnboundedReceiver<LinkOrder>) {
        loop {
            if let Err(rejection) = self.step(&mut orders).await {
                tracing::debug!("leaving the runner of {}: {rejection}", self.chat);
                self.links.lock().orders.remove(&self.chat);
                return;
            }
            let mut links = self.links.lock();
            if self.connection.is_none() && self.open_turn().is_none() && orders.is_empty() {
                links.orders.remove(&self.chat);
                return links.resting.retain(|resting| *resting != self.chat);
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
                LinkOrder::Retire if self.open_turn().is_none() => self.send(&Order::Retire).await,
                LinkOrder::Retire => {}
            },
            Some(Ok(order)) = OptionFuture::from(preparing) => {
                let turn = self.turn.as_mut().expect("it was being prepared");
                turn.preparing = None;
                turn.orders.insert(0, order);
            }
            Some(Ok(result)) = self.tool_calls.join_next() => self.send(&result).await,
            Some(frames) = OptionFuture::from(self.connection.as_mut().map(Connection::frames)) => match frames {
                Some(frames) => self.read(frames).await?,
                None => self.lose_runner(),
            },
        }
        self.send_orders().await
    }

    async fn take(&mut self, effect: TurnEffect) {
        self.last_report = self.last_report.max(effect.last_report);
        let (attempt, order) = (effect.attempt, effect.order.clone());
        if self.turn.as_ref().is_none_or(|turn| turn.effect.attempt < attempt) {
            self.tool_calls.abort_all();
            let preparing = matches!(order, TurnOrder::Run(_))
                .then(|| tokio::spawn(launch::order(self.yard.clone(), effect.clone())));
            self.turn =
                Some(Turn { effect, preparing, orders: Vec::new(), sent: 0, runners_lost: 0, has_ended: false });
        }
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.effect.attempt == attempt) else { return };
        match order {
            TurnOrder::Run(_) => {}
            TurnOrder::Steer(message) => {
                let text = prompt::steer(&self.yard, self.chat, &message).await;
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
        let Some(turn) = self.turn.as_mut().filter(|turn| !turn.has_ended && turn.preparing.is_none()) else {
            return Ok(());
        };
        if turn.runners_lost > RUNNER_RESTARTS_PER_TURN {
            let log = self.folder.join("runner.log");
            return self.abort(format!("The agent's runner keeps dying. See {}.", log.display())).await;
        }
        let connection = match &mut self.connection {
            Some(connection) => connection,
            None => match Connection::open(&self.folder).await {
                Ok(mut connection) => {
                    connection.send(&Order::Attach { after: self.last_report }).await;
                    self.connection.insert(connection)
                }
                Err(error) => return self.abort(format!("{error:#}")).await,
            },
        };
        for order in &turn.orders[turn.sent..] {
            connection.send(order).await;
        }
        turn.sent = turn.orders.len();
        Ok(())
    }

    async fn send(&mut self, order: &Order) {
        OptionFuture::from(self.connection.as_mut().map(|connection| connection.send(order))).await;
    }

    fn lose_runner(&mut self) {
        self.connection = None;
        self.tool_calls.abort_all();
        if let Some(turn) = &mut self.turn {
            (turn.sent, turn.runners_lost) = (0, turn.runners_lost + 1);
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
                Frame::Noted { number, note, .. } => {
                    self.last_report = number;
                    self.record_reports(std::mem::take(&mut reports)).await?;
                    self.act_on(number, note).await?;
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
        let Some(turn) = self.turn.as_mut().filter(|_| !reports.is_empty()) else { return Ok(()) };
        let ends_turn = |it: &Reported| it.attempt == turn.effect.attempt && matches!(it.report, Report::Ended { .. });
        if reports.iter().any(ends_turn) {
            (turn.has_ended, turn.preparing, turn.orders, turn.sent) = (true, None, Vec::new(), 0);
            self.tool_calls.abort_all();
            if turn.effect.work.as_ref().is_none_or(|work| work.spec.agent.converses()) {
                self.links.lock().note_resting(self.chat, 2 * self.yard.views.directory().slots as usize);
            }
        }
        self.record(Command::Chat(self.chat, conversation::Command::Record(reports))).await
    }

    async fn act_on(&mut self, number: ReportNumber, note: Note) -> Result<(), Rejection> {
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
            (Note::Commits { head }, ChatId::Task(id)) if head.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                let bundle = self.folder.join(bundle_name(&head));
                let pushed = launch::push(&self.yard, id, &bundle, &head).await;
                let problem = pushed.err().map(|error| redactor.clip(&format!("{error:#}"), REPLY_BYTES));
                self.record(Command::Task(id, task::Command::Pushed { head, problem, report: number })).await?;
                let _ = std::fs::remove_file(bundle);
            }
            (Note::Commits { .. } | Note::Report(_), _) => {}
        }
        Ok(())
    }

    fn call_tool(&mut self, ToolCall { call, attempt, name, arguments }: ToolCall) {
        let Some(Turn { effect, .. }) = self.turn.as_ref().filter(|turn| turn.effect.attempt == attempt) else {
            return;
        };
        let caller = Caller::Agent(InTurn { chat: self.chat, attempt, trace: effect.trace, hops: effect.hops });
        // Mixed with the chat's id, so that no runner can pass its call off as another's retry.
        let id = CommandId::derived(&[self.chat.to_string().as_bytes(), &call.bits().to_le_bytes()]);
        let (log, context) = (self.yard.log.clone(), Call::new(self.yard.clone(), caller, Some(id)));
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
