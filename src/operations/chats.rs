//! Talking to the Coordinator and the Captains, and reading any chat.

use axum::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yardarm_actors::{Cause, Command, conversation};
use yardarm_events::limits::PAGE_ROWS;
use yardarm_events::{ChatId, Event, MessageId, Outcome as TurnOutcome};
use yardarm_projections::{Chat, Line};

use super::yard::Nothing;
use super::{Call, OWNER, OWNER_AND_COORDINATOR, Operation, Outcome, Tokens, wire};
use crate::history;

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::new("say", OWNER, say)
            .at(Method::POST, "/chats/{chat}/messages").for_tokens(Tokens::Any)
            .about("Send a message to any chat. If a turn is running, it is queued for the next."),
        Operation::new("wait_for_reply", OWNER, wait_for_reply)
            .at(Method::GET, "/chats/{chat}/messages/{message}/reply").for_tokens(Tokens::Any)
            .about("Wait for the end of the turn that reads a message."),
        Operation::new("send_to_captain", OWNER_AND_COORDINATOR, send_to_captain)
            .at(Method::POST, "/projects/{project}/messages").for_tokens(Tokens::Any)
            .about("Give a project's Captain work or news. Returns at once; its reply comes later as an update."),
        Operation::new("ask_captain", OWNER_AND_COORDINATOR, ask_captain).at(Method::POST, "/projects/{project}/ask").for_tokens(Tokens::Any).about(
            "Ask a project's Captain a quick question and wait for the reply. If time runs out, it comes later as an update.",
        ),
        Operation::new("wait_for_captain", OWNER_AND_COORDINATOR, wait_for_captain)
            .at(Method::GET, "/projects/{project}/reply").for_tokens(Tokens::Any)
            .about("Wait until a project's Captain has answered everything, and return its last reply."),
        Operation::new("list_managers", OWNER, list_managers)
            .at(Method::GET, "/chats").for_tokens(Tokens::YardWide)
            .about("Show the state of the Coordinator's chat, and of each Captain's that has been used."),
        Operation::new("get_chat", OWNER, get).at(Method::GET, "/chats/{chat}").for_tokens(Tokens::Any).about("Show the state of any chat."),
        Operation::new("list_lines", OWNER, lines)
            .at(Method::GET, "/chats/{chat}/lines").for_tokens(Tokens::Any)
            .about("Read a page of a transcript, oldest first. By default it is the last page."),
        Operation::new("stop_chat", OWNER, stop)
            .at(Method::POST, "/chats/{chat}/stop").for_tokens(Tokens::Any)
            .about("Stop any chat's turn. The session is kept, and messages queued meanwhile still go out."),
        Operation::new("retry_chat", OWNER, retry)
            .at(Method::POST, "/chats/{chat}/retry").for_tokens(Tokens::Any)
            .about("Run any chat's failed or stopped turn again."),
    ]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Say {
    /// `coordinator`, a project's name or id for its Captain, or a task's id.
    chat: String,
    message: String,
    /// Deliver it into a task's running turn.
    #[serde(default)]
    steer: bool,
}

#[derive(Serialize, JsonSchema)]
struct Sent {
    chat: ChatId,
    message: MessageId,
}

async fn say(call: Call, input: Say) -> Outcome<Sent> {
    let chat = call.chat(&input.chat).await?.id;
    Ok(Sent { chat, message: send(&call, chat, &input.message, input.steer).await? })
}

pub(super) async fn send(call: &Call, chat: ChatId, text: &str, steer: bool) -> Outcome<MessageId> {
    let message = call.message(0, call.text("message", text)?);
    let id = message.id;
    call.execute(Command::Chat(chat, conversation::Command::Receive { message, steer: steer && chat.is_task() }))
        .await?;
    Ok(id)
}

#[derive(Serialize, JsonSchema)]
struct Reply {
    /// The turn has not ended yet.
    timed_out: bool,
    /// Null unless the turn ran its course.
    reply: Option<String>,
    chat: wire::Chat,
}

/// With no message, the reply to everything.
async fn reply(call: &Call, chat: ChatId, message: Option<MessageId>, seconds: u64) -> Outcome<Reply> {
    let name = chat.to_string();
    let is_ready = |row: &Chat| message.map_or(!row.status().is_busy(), |message| row.answer_to(message) != Some(None));
    let (row, is_ready) = call.wait(seconds, || call.chat(&name), is_ready).await?;
    let unknown =
        || Cause::NotFound.because("This chat has no such message, or answered it long ago.", "Read its transcript.");
    let ended = match message {
        Some(message) => row.answer_to(message).ok_or_else(unknown)?,
        None => row.last_end.as_ref().filter(|_| is_ready).map(|end| end.position),
    };
    let mut reply = None;
    if let Some(ended) = ended
        && let Event::TurnEnded { outcome: TurnOutcome::Completed, text, .. } =
            history::event_at(call.yard.log.reader(), ended).await?.event
    {
        call.note_as_read([ended]).await?;
        reply = Some(text.to_string());
    }
    Ok(Reply { timed_out: !is_ready, reply, chat: wire::Chat::new(&row, &call.yard.views.directory()) })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitForReply {
    chat: String,
    message: MessageId,
    /// By default 120, and at most 240.
    timeout_seconds: Option<u64>,
}

async fn wait_for_reply(call: Call, input: WaitForReply) -> Outcome<Reply> {
    let chat = call.chat(&input.chat).await?.id;
    reply(&call, chat, Some(input.message), input.timeout_seconds.unwrap_or(120)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SendToCaptain {
    /// Its name or id.
    project: String,
    /// All that the Captain needs: it cannot see any other chat.
    message: String,
}

async fn send_to_captain(call: Call, input: SendToCaptain) -> Outcome<Sent> {
    let chat = ChatId::Captain(call.project(Some(&input.project))?.id);
    Ok(Sent { chat, message: send(&call, chat, &input.message, false).await? })
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct AskCaptain {
    /// Its name or id.
    project: String,
    message: String,
    /// From 5 to 60; by default 30.
    timeout_seconds: Option<u64>,
}

async fn ask_captain(call: Call, input: AskCaptain) -> Outcome<Reply> {
    let chat = ChatId::Captain(call.project(Some(&input.project))?.id);
    let message = send(&call, chat, &input.message, false).await?;
    reply(&call, chat, Some(message), input.timeout_seconds.unwrap_or(30).clamp(5, 60)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct WaitForCaptain {
    /// Its name or id.
    project: String,
    /// By default 30, and at most 240.
    timeout_seconds: Option<u64>,
}

async fn wait_for_captain(call: Call, input: WaitForCaptain) -> Outcome<Reply> {
    let chat = ChatId::Captain(call.project(Some(&input.project))?.id);
    reply(&call, chat, None, input.timeout_seconds.unwrap_or(30)).await
}

async fn list_managers(call: Call, Nothing {}: Nothing) -> Outcome<Vec<wire::Chat>> {
    let directory = call.yard.views.directory();
    let mut managers = call.yard.views.managers().await?;
    managers.retain(|chat| !matches!(chat.id, ChatId::Captain(project) if !directory.projects.contains_key(&project)));
    Ok(managers.iter().map(|chat| wire::Chat::new(chat, &directory)).collect())
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Named {
    /// `coordinator`, a project's name or id for its Captain, or a task's id.
    chat: String,
}

async fn get(call: Call, input: Named) -> Outcome<wire::Chat> {
    Ok(wire::Chat::new(&call.chat(&input.chat).await?, &call.yard.views.directory()))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Page {
    chat: String,
    /// The page that ends just before this `seq`.
    before: Option<u64>,
    /// The page that begins just after this `seq`; 0 gives the first.
    after: Option<u64>,
    /// By default 200, and at most 1,000.
    limit: Option<u32>,
}

async fn lines(call: Call, input: Page) -> Outcome<Vec<Line>> {
    let (chat, limit) = (call.chat(&input.chat).await?.id, input.limit.unwrap_or(200).min(PAGE_ROWS));
    let mut lines = match input.after {
        Some(after) => call.yard.views.lines_after(chat, after, limit).await?,
        None => call.yard.views.lines_before(chat, input.before, limit).await?,
    };
    lines.retain(|line| input.before.is_none_or(|before| line.seq < before));
    Ok(lines)
}

/// With no turn to stop, it still ends a warm agent and anything left running.
pub(super) async fn stop_turn(call: &Call, chat: ChatId) -> Outcome<()> {
    let (boxes, stopped) = (&call.yard.boxes, call.execute(Command::Chat(chat, conversation::Command::Stop)).await);
    let lingers = boxes.lingering().contains(&chat);
    if lingers {
        boxes.retire(Some(chat));
    }
    stopped
        .map(drop)
        .or_else(|failure| if lingers && failure.0.cause == Cause::WrongState { Ok(()) } else { Err(failure) })
}

async fn stop(call: Call, input: Named) -> Outcome<wire::Chat> {
    stop_turn(&call, call.chat(&input.chat).await?.id).await?;
    get(call, input).await
}

async fn retry(call: Call, input: Named) -> Outcome<wire::Chat> {
    call.execute(Command::Chat(call.chat(&input.chat).await?.id, conversation::Command::Retry)).await?;
    get(call, input).await
}
