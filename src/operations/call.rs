//! Who is calling, and what they may reach. Handlers find projects and tasks only through here.

use std::sync::Arc;
use std::time::Duration;

use yardarm_actors::{Cause, Command, Rejection, Request, conversation};
use yardarm_events::limits::{MESSAGE_BYTES, WAIT_SECONDS};
use yardarm_events::*;
use yardarm_projections::Chat;

use super::{Outcome, input};
use crate::access::same_secret;
use crate::yard::Yard;

#[derive(Clone, Copy)]
pub enum Caller {
    Owner,
    Agent(InTurn),
    Token { id: TokenId, may_write: bool, project: Option<ProjectId> },
}

impl Caller {
    /// From the value of an `Authorization` header.
    pub fn with_authorization(yard: &Yard, header: &str) -> Result<Self, Rejection> {
        let token = header
            .split_once(' ')
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map_or("", |it| it.1.trim());
        if same_secret(token, &yard.home.owner_token) {
            return Ok(Self::Owner);
        }
        let fix = "Send owner.token, from the data folder, or an API token as `Authorization: Bearer …`; or sign in with `yardarm open`.";
        let directory = yard.views.directory();
        let known = directory.tokens.get(&yard.home.token_digest(token));
        let known = known.ok_or_else(|| Cause::Unauthenticated.because("You are not signed in.", fix))?;
        Ok(Self::Token { id: known.id, may_write: known.may_write, project: known.project })
    }

    /// For what is not an operation, and shows every project.
    pub fn must_see_whole_yard(&self) -> Result<(), Rejection> {
        match self {
            Self::Owner | Self::Token { project: None, .. } => Ok(()),
            _ => Err(Cause::Forbidden
                .because("This shows the whole yard.", "Use a token that is not confined to a project.")),
        }
    }

    fn who(&self) -> Who {
        match self {
            Self::Owner => Who::Owner,
            Self::Agent(turn) => Who::Agent(turn.chat),
            Self::Token { id, .. } => Who::Token(*id),
        }
    }
}

/// The turn that a tool call came in on.
#[derive(Clone, Copy)]
pub struct InTurn {
    pub chat: ChatId,
    pub attempt: Attempt,
    pub trace: Trace,
    pub hops: u32,
}

pub struct Call {
    pub yard: Arc<Yard>,
    pub caller: Caller,
    id: CommandId,
    /// Whether the caller chose the id, so that this may be a retry.
    may_repeat: bool,
}

impl Call {
    pub fn new(yard: Arc<Yard>, caller: Caller, id: Option<CommandId>) -> Self {
        // Mixed with the caller, so that nobody can pass a call off as another's retry.
        let id = id.map(|id| CommandId::derived(&[caller.who().to_string().as_bytes(), &id.bits().to_le_bytes()]));
        Self { yard, caller, id: id.unwrap_or_else(CommandId::fresh), may_repeat: id.is_some() }
    }

    pub(super) fn turn(&self) -> Option<InTurn> {
        if let Caller::Agent(turn) = self.caller { Some(turn) } else { None }
    }

    /// For the id of the `index`th thing that this call creates. A retry gets the same.
    pub(super) fn id_bits(&self, index: usize) -> u64 {
        match (index, self.may_repeat) {
            (0, _) | (_, true) => self.id.bits() + index as u64,
            // Fresh ids lie close together, so counting on from one could meet the next.
            (_, false) => CommandId::fresh().bits(),
        }
    }

    fn request(&self, command: Command) -> Request {
        command.by(self.caller.who()).traced(self.turn().map(|turn| turn.trace).unwrap_or_default())
    }

    /// The call's one command that must not happen twice.
    pub(super) async fn execute(&self, command: Command) -> Outcome<Position> {
        let request = self.request(command);
        Ok(self.yard.execute(if self.may_repeat { request.once(self.id) } else { request }).await?)
    }

    /// A further command, which is safe to repeat.
    pub(super) async fn also(&self, command: Command) -> Outcome<Position> {
        Ok(self.yard.execute(self.request(command)).await?)
    }

    /// Like `also`, for the first command of a stream that is named after this call.
    pub(super) async fn begin_stream(&self, command: Command) -> Outcome<()> {
        if self.may_repeat {
            return self.also(command).await.map(drop);
        }
        let position = self.yard.engine.execute_on_new_stream(self.request(command)).await?;
        Ok(self.yard.views.reach(position).await?)
    }

    /// Checked, and with secrets hidden.
    pub(super) fn text(&self, field: &str, text: &str) -> Result<Text, Rejection> {
        input::filled(field, text, MESSAGE_BYTES)?;
        Ok(self.yard.secrets.conceal(text).into())
    }

    pub(super) fn message(&self, index: usize, text: Text) -> Message {
        let (from, hops) = (self.caller.who(), self.turn().map_or(0, |turn| turn.hops));
        Message { id: MessageId::from_bits(self.id_bits(index)), from, text, news: None, wakes: true, hops }
    }

    /// The only project that a Captain or a project's token can reach.
    pub(super) fn confined_to(&self) -> Option<ProjectId> {
        match self.caller {
            Caller::Agent(InTurn { chat: ChatId::Captain(project), .. }) => Some(project),
            Caller::Token { project, .. } => project,
            _ => None,
        }
    }

    /// A Captain need not name its own.
    pub(super) fn project(&self, id_or_name: Option<&str>) -> Result<Project, Rejection> {
        let (directory, own) = (self.yard.views.directory(), self.confined_to());
        let found = match (id_or_name, own) {
            (Some(given), _) => directory.project(given),
            (None, Some(own)) => directory.projects.get(&own),
            (None, None) => return Err(Cause::InvalidInput.because("No project is named.", "Give its name or id.")),
        };
        let missing = || {
            let reason = format!("There is no project {}.", input::quoted(id_or_name.unwrap_or_default()));
            Cause::NotFound.because(reason, "List the projects to see their names.")
        };
        found.filter(|project| own.is_none_or(|own| own == project.id)).cloned().ok_or_else(missing)
    }

    pub(super) async fn task(&self, id: &str) -> Outcome<(TaskId, Chat)> {
        let is_in_reach = |project| {
            self.confined_to().is_none_or(|own| own == project)
                && self.yard.views.directory().projects.contains_key(&project)
        };
        if let Ok(id) = id.trim().parse()
            && let Some(chat) = self.yard.views.chat(ChatId::Task(id)).await?
            && chat.task.as_ref().is_some_and(|task| is_in_reach(task.spec.project))
        {
            return Ok((id, chat));
        }
        let reason = format!("There is no task {}.", input::quoted(id));
        Err(Cause::NotFound.because(reason, "List the tasks to see their ids.").into())
    }

    /// `coordinator`, a task's id, or a project's id or name for its Captain.
    pub(super) async fn chat(&self, name: &str) -> Outcome<Chat> {
        let id = match name.parse() {
            Ok(ChatId::Coordinator) if self.confined_to().is_none() => ChatId::Coordinator,
            Ok(ChatId::Task(_)) => return Ok(self.task(name).await?.1),
            _ => ChatId::Captain(self.project(Some(name))?.id),
        };
        Ok(self.yard.views.chat(id).await?.unwrap_or_else(|| Chat::empty(id)))
    }

    /// Reads again whenever the views change, until `is_ready` or the time is up. Says which it was.
    pub(super) async fn wait<T, Read: Future<Output = Outcome<T>>>(
        &self,
        seconds: u64,
        read: impl Fn() -> Read,
        is_ready: impl Fn(&T) -> bool,
    ) -> Outcome<(T, bool)> {
        let deadline = tokio::time::Instant::now() + Duration::from_secs(seconds.min(WAIT_SECONDS));
        loop {
            let seen = self.yard.views.position();
            let state = read().await?;
            if is_ready(&state) {
                return Ok((state, true));
            }
            match tokio::time::timeout_at(deadline, self.yard.views.reach(seen + 1)).await {
                Ok(changed) if tokio::time::Instant::now() < deadline => changed?,
                _ => return Ok((state, false)),
            }
        }
    }

    /// A manager that has just been shown how these turns ended need not be woken to hear it again.
    pub(super) async fn note_as_read(&self, ends: impl IntoIterator<Item = Position>) -> Outcome<()> {
        let Some(InTurn { chat, attempt, .. }) = self.turn() else { return Ok(()) };
        let updates = ends.into_iter().map(MessageId::of_update);
        self.also(Command::Chat(chat, conversation::Command::ReadUpdates { attempt, updates: updates.collect() }))
            .await?;
        Ok(())
    }
}
