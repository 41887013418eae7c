mod control;
mod create;
mod read;

use axum::http::Method;
use yardarm_actors::{Cause, Rejection};
use yardarm_projections::Chat;

use super::{Call, OWNER, OWNER_AND_MANAGERS, Operation, Outcome, Role, Tokens, wire};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::new("create_task", OWNER_AND_MANAGERS, create::one).at(Method::POST, "/tasks").for_tokens(Tokens::Any).about(
            "Start a new agent in its own checkout and branch. Returns at once. For a follow-up use send_to_task instead.",
        ),
        Operation::new("create_tasks", OWNER_AND_MANAGERS, create::many)
            .at(Method::POST, "/tasks/batch").for_tokens(Tokens::Any)
            .about("Start up to 100 independent tasks. If any item is bad, none is started."),
        Operation::new("list_tasks", OWNER_AND_MANAGERS, read::list)
            .at(Method::GET, "/tasks").for_tokens(Tokens::Any)
            .about("List tasks, newest first."),
        Operation::new("get_task", OWNER_AND_MANAGERS, read::get)
            .at(Method::GET, "/tasks/{task}").for_tokens(Tokens::Any)
            .about("Show a task with its last reply, and optionally the end of its transcript."),
        Operation::new("wait_for_tasks", OWNER_AND_MANAGERS, read::wait)
            .at(Method::POST, "/tasks/wait").for_tokens(Tokens::Any).only_reading()
            .about("Wait until none of these tasks is queued or running, and return their results."),
        Operation::new("send_to_task", OWNER_AND_MANAGERS, control::send).at(Method::POST, "/tasks/{task}/messages").for_tokens(Tokens::Any).about(
            "Send a follow-up or an answer to a task, which resumes with its context. If a turn is running, it is queued.",
        ),
        Operation::new("stop_task", OWNER_AND_MANAGERS, control::stop)
            .at(Method::POST, "/tasks/{task}/stop").for_tokens(Tokens::Any)
            .about("Stop a task's running or queued turn, and all its processes. Its files and session are kept."),
        Operation::new("retry_task", OWNER_AND_MANAGERS, control::retry)
            .at(Method::POST, "/tasks/{task}/retry").for_tokens(Tokens::Any)
            .about("Run a task's failed or stopped turn again."),
        Operation::new("set_task_priority", OWNER_AND_MANAGERS, control::set_priority)
            .at(Method::PUT, "/tasks/{task}/priority").for_tokens(Tokens::Any)
            .about("Change a task's priority. High goes before normal in the queue; nothing running is stopped."),
        Operation::new("push_task", OWNER, control::push)
            .at(Method::POST, "/tasks/{task}/push")
            .about("Try again to push a resting task's commits that the project's repo refused."),
        Operation::new("mark_task_done", OWNER, control::mark_done)
            .at(Method::POST, "/tasks/{task}/done")
            .about("Mark a resting task done, which ends whatever it left running."),
        Operation::new("reopen_task", OWNER, control::reopen)
            .at(Method::POST, "/tasks/{task}/reopen")
            .about("Take a done task up again."),
        Operation::new("ask_user", &[Role::Task], control::ask_user)
            .about("Ask the owner a question. Then end your turn: the answer comes as your next message."),
        Operation::new("finish", &[Role::Task], control::finish)
            .about("Report that your work is complete. Commit first, and end your turn afterwards."),
    ]
}

fn shown(call: &Call, row: &Chat) -> Option<wire::Task> {
    wire::Task::new(row, &call.yard.workspace, &call.yard.views.directory())
}

/// The task as it stands now.
async fn current(call: &Call, id: &str) -> Outcome<wire::Task> {
    let (_, row) = call.task(id).await?;
    Ok(shown(call, &row).ok_or_else(project_deleted)?)
}

fn project_deleted() -> Rejection {
    Cause::NotFound.because("The task's project has just been deleted.", "List the projects.")
}
