//! A chat's row on the board.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yardarm_events::*;

use crate::line::{Delivery, Line, LineKind};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumIter,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Queued,
    Starting,
    Working,
    NeedsInput,
    Waiting,
    Idle,
    PrReady,
    Done,
    Failed,
}

impl Status {
    pub fn is_busy(self) -> bool {
        matches!(self, Self::Queued | Self::Starting | Self::Working)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub text: String,
    /// Suggested answers. Any message answers it.
    pub options: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskFacts {
    pub spec: TaskSpec,
    pub checkout: Option<Checkout>,
    pub pushed: Option<String>,
    /// The newest commit that has not reached the repo, and why.
    pub unpushed: Option<(String, String)>,
    pub question: Option<Question>,
    pub summary: Option<String>,
    pub done: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnEnd {
    pub position: Position,
    pub outcome: Outcome,
    /// The reply, or the error.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct QueuedLine {
    message: MessageId,
    seq: u64,
    wakes: bool,
    is_request: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Phase {
    Resting,
    /// The last turn is to run again.
    Repeating,
    Starting,
    Working,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Chat {
    pub id: ChatId,
    pub created: Position,
    /// Of its latest change. Transcript entries don't count.
    pub position: Position,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub turns: u32,
    /// Where its latest attempt began.
    pub started: Position,
    pub cost: Micros,
    pub session: Option<String>,
    /// The last of its runner's reports that changed this row.
    pub last_report: ReportNumber,
    pub last_end: Option<TurnEnd>,
    pub task: Option<TaskFacts>,
    /// The scheduler has its request and could not grant it at once.
    pub is_held_back: bool,
    phase: Phase,
    queued: Vec<QueuedLine>,
    /// The latest requests that turns have taken, each with the position of its turn's end once there is one.
    requests: Vec<(MessageId, Option<Position>)>,
    stopped_by: Option<Who>,
}

pub(crate) enum LineChange {
    Add(Line),
    Move { from: u64, to: u64, delivery: Delivery },
}

impl Chat {
    /// A manager's chat exists before anything is said in it.
    pub fn empty(id: ChatId) -> Self {
        Self {
            id,
            created: 0,
            position: 0,
            created_at: Timestamp(0),
            updated_at: Timestamp(0),
            turns: 0,
            started: 0,
            cost: 0,
            session: None,
            last_report: 0,
            last_end: None,
            task: None,
            is_held_back: false,
            phase: Phase::Resting,
            queued: Vec::new(),
            requests: Vec::new(),
            stopped_by: None,
        }
    }

    pub fn status(&self) -> Status {
        match (self.phase, &self.task, self.last_end.as_ref().map(|end| end.outcome)) {
            (Phase::Starting, ..) => Status::Starting,
            (Phase::Working, ..) => Status::Working,
            (Phase::Repeating, ..) => Status::Queued,
            _ if self.queued.iter().any(|queued| queued.wakes) => Status::Queued,
            (_, Some(TaskFacts { done: true, .. }), _) => Status::Done,
            (.., Some(Outcome::Failed(_))) => Status::Failed,
            (_, Some(TaskFacts { question: Some(_), .. }), _) => Status::NeedsInput,
            _ => Status::Idle,
        }
    }

    pub fn queued_messages(&self) -> usize {
        self.queued.len()
    }

    /// None for a message that it does not know, or no longer. Otherwise where the turn that read it ended, if it has.
    pub fn answer_to(&self, message: MessageId) -> Option<Option<Position>> {
        let queued = self.queued.iter().any(|queued| queued.message == message).then_some(None);
        queued.or_else(|| self.requests.iter().find(|(request, _)| *request == message).map(|(_, end)| *end))
    }

    pub(crate) fn apply(&mut self, envelope: &Envelope, lines: &mut Vec<LineChange>) {
        if self.created == 0 {
            (self.created, self.created_at) = (envelope.position, envelope.time);
        }
        (self.position, self.updated_at) = (envelope.position, envelope.time);
        self.last_report = self.last_report.max(envelope.event.report().unwrap_or(0));
        let line = self.apply_to_conversation(envelope, lines).or(self.apply_to_task(&envelope.event));
        lines.extend(line.map(|(kind, text)| LineChange::Add(Line::new(self.id, envelope, kind, text))));
    }

    fn apply_to_conversation(
        &mut self,
        envelope: &Envelope,
        lines: &mut Vec<LineChange>,
    ) -> Option<(LineKind, String)> {
        match &envelope.event {
            Event::MessageReceived { message, .. } => {
                let line = Line::new(self.id, envelope, LineKind::Message, &message.text);
                self.queued.push(QueuedLine {
                    message: message.id,
                    seq: line.seq,
                    wakes: message.wakes,
                    is_request: message.news.is_none(),
                });
                let delivery = Some(Delivery::Queued);
                lines.push(LineChange::Add(Line { from: message.from, news: message.news, delivery, ..line }));
            }
            Event::MessagesJoined { messages, .. } => self.dequeue(messages, Delivery::Read, envelope, lines),
            Event::MessagesWithdrawn { messages } => self.dequeue(messages, Delivery::Withdrawn, envelope, lines),
            Event::TurnStarted { turn, messages, .. } => {
                (self.phase, self.turns, self.started) = (Phase::Starting, *turn, envelope.position);
                self.dequeue(messages, Delivery::Read, envelope, lines);
            }
            Event::SlotRequested { .. } => self.is_held_back = true,
            Event::SlotGranted { .. } => self.is_held_back = false,
            Event::AgentStarted { .. } => self.phase = Phase::Working,
            Event::SessionOpened { session, .. } => self.session = Some(session.clone()),
            Event::Charged { cost, .. } => self.cost = self.cost.saturating_add(*cost),
            Event::StopRequested {} => self.stopped_by = Some(envelope.who),
            Event::RetryRequested {} => {
                self.phase = Phase::Repeating;
                return Some((LineKind::Notice, format!("Retried by {}.", name(envelope.who))));
            }
            Event::TurnEnded { outcome, text, .. } => return self.ended(*outcome, text, envelope.position),
            _ => {}
        }
        None
    }

    fn ended(&mut self, outcome: Outcome, text: &Text, position: Position) -> Option<(LineKind, String)> {
        self.is_held_back = false;
        self.last_end = Some(TurnEnd { position, outcome, text: text.to_string() });
        self.phase = if outcome.runs_again() { Phase::Repeating } else { Phase::Resting };
        if !outcome.runs_again() {
            let answered = self.requests.iter().filter(|(_, end)| end.is_some()).count();
            self.requests.drain(..answered.saturating_sub(limits::REPLIES_REMEMBERED));
            self.requests.iter_mut().for_each(|(_, end)| *end = end.or(Some(position)));
        }
        let stopped_by = self.stopped_by.take().unwrap_or(Who::Yard);
        Some(match outcome {
            Outcome::Completed => return None,
            Outcome::Failed(_) => (LineKind::Error, text.to_string()),
            Outcome::Stopped => (LineKind::Notice, format!("Stopped by {}.", name(stopped_by))),
            Outcome::Interrupted => (LineKind::Notice, format!("{text} The turn will be tried again.")),
            Outcome::SessionLost => {
                (LineKind::Notice, "The agent's session is gone. It starts anew from a recap.".into())
            }
            Outcome::Unavailable(_) => (LineKind::Notice, format!("Waiting: {text}")),
        })
    }

    fn apply_to_task(&mut self, event: &Event) -> Option<(LineKind, String)> {
        if let Event::TaskCreated { spec } = event {
            let (checkout, pushed, unpushed, question, summary) = Default::default();
            let spec = spec.clone();
            self.task = Some(TaskFacts { spec, checkout, pushed, unpushed, question, summary, done: false });
        }
        let (task, is_running) = (self.task.as_mut()?, matches!(self.phase, Phase::Starting | Phase::Working));
        match event {
            Event::TaskRouted { route } => task.spec.route = route.clone(),
            Event::CheckedOut { checkout } => task.checkout = Some(checkout.clone()),
            Event::MessageReceived { message, .. } if message.answers_question(is_running) => task.question = None,
            Event::TurnStarted { messages, .. } if !messages.is_empty() => task.summary = None,
            Event::Pushed { head, problem, .. } => {
                let branch = task.checkout.as_ref().map_or("", |checkout| &checkout.branch);
                task.unpushed = problem.as_ref().map(|problem| (head.clone(), problem.to_string()));
                if let Some(problem) = problem {
                    return Some((
                        LineKind::Error,
                        format!("Commits did not reach branch {branch} in the project's repo: {problem}"),
                    ));
                }
                task.pushed = Some(head.clone());
                let commit = head.get(..10).unwrap_or(head);
                return Some((LineKind::Notice, format!("Branch {branch} is in the project's repo, at {commit}.")));
            }
            Event::Asked { question, options } => {
                let options = options.iter().map(Text::to_string).collect();
                task.question = Some(Question { text: question.to_string(), options });
                return Some((LineKind::Question, question.to_string()));
            }
            Event::Summarized { summary, .. } => {
                (task.summary, task.question) = (Some(summary.to_string()), None);
                return Some((LineKind::Summary, summary.to_string()));
            }
            Event::MarkedDone {} => {
                (task.done, task.question) = (true, None);
                return Some((LineKind::Notice, "Marked done.".into()));
            }
            Event::Reopened {} => {
                task.done = false;
                return Some((LineKind::Notice, "Reopened.".into()));
            }
            _ => {}
        }
        None
    }

    /// Moves each message's line to this event's place in the transcript.
    fn dequeue(&mut self, messages: &[MessageId], delivery: Delivery, at: &Envelope, lines: &mut Vec<LineChange>) {
        for (to, message) in (Line::first_seq(at.position)..).zip(messages) {
            let Some(index) = self.queued.iter().position(|queued| queued.message == *message) else { continue };
            let QueuedLine { seq: from, is_request, .. } = self.queued.remove(index);
            lines.push(LineChange::Move { from, to, delivery });
            self.requests.extend(is_request.then_some((*message, None)));
        }
    }
}

fn name(who: Who) -> &'static str {
    match who {
        Who::Owner => "the owner",
        Who::Yard => "the yard",
        Who::Token(_) => "an API token",
        Who::Agent(ChatId::Coordinator) => "the Coordinator",
        Who::Agent(ChatId::Captain(_)) => "the Captain",
        Who::Agent(ChatId::Task(_)) => "a task",
    }
}
