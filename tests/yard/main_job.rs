//! The real Claude Code plays the Coordinator, a Captain and two tasks.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use rustix::process::Signal;

use crate::harness::model::{Ask, Model, Step, bash, say, tool};
use crate::harness::*;

fn script(ask: &Ask, repo: &str) -> Step {
    let commit =
        |file: &str, words: &str| bash(format!("echo {words} >> {file} && git add {file} && git commit -m {file}"));
    let finish = |summary: &str| tool("finish", json!({ "summary": summary }));
    let has = |words: &str| ask.prompt.contains(words);
    match ask.role {
        "coordinator" if has("Set up my shop") => ask.steps([
            tool("create_project", json!({ "name": "shop", "repo": repo })),
            tool("send_to_captain", json!({ "project": "shop", "message": "Add a licence and a colour." })),
            say("The Captain has it."),
        ]),
        "captain" if has("Add a licence and a colour") => {
            let tasks = json!([{ "title": "Licence", "prompt": "Write LICENCE" }, { "title": "Colour", "prompt": "Write COLOUR" }]);
            ask.steps([tool("create_tasks", json!({ "tasks": tasks })), say("Two tasks are running.")])
        }
        "captain" => {
            let heard = ["Wrote the licence", "Which colour?", "Wrote the colour"].into_iter().filter(|news| has(news));
            say(format!("Report: {}", Vec::from_iter(heard).join(", ")))
        }
        "task" if has("Write LICENCE") => ask.steps([commit("LICENCE", "MIT"), finish("Wrote the licence")]),
        "task" if has("Write COLOUR") => {
            ask.steps([tool("ask_user", json!({ "question": "Which colour?", "options": ["teal"] }))])
        }
        "task" if has("teal, please") => ask.steps([commit("COLOUR", "teal"), finish("Wrote the colour")]),
        "task" if has("Add the year") => ask.steps([commit("LICENCE", "2027"), say("The year is in.")]),
        _ => say("Noted."),
    }
}

fn titled(yard: &Yard, title: &str, status: &str) -> Option<Value> {
    list(yard.get("/api/tasks")).into_iter().find(|task| task["title"] == title && task["status"] == status)
}

fn has_reported(yard: &Yard) -> bool {
    let chat = yard.texts("coordinator", "message").join("\n");
    let managers_rest = list(yard.get("/api/chats")).iter().all(|chat| chat["status"] == "idle");
    managers_rest && chat.contains("Wrote the licence") && chat.contains("Wrote the colour")
}

/// Each thing happened once, and the work is in the owner's repo.
fn assert_done_once(yard: &Yard, repo: &Repo) -> Value {
    let (licence, colour) = (titled(yard, "Licence", "idle").unwrap(), titled(yard, "Colour", "idle").unwrap());
    assert_eq!(list(yard.get("/api/tasks")).len(), 2);
    assert_eq!((repo.file_of(&licence, "LICENCE"), repo.file_of(&colour, "COLOUR")), ("MIT".into(), "teal".into()));
    assert_eq!((&licence["turns"], &colour["turns"], &colour["base_branch"]), (&json!(1), &json!(2), &json!("trunk")));
    assert_eq!(repo.git(&["status", "--porcelain", "--branch"]), "## trunk");
    let reports = yard.texts("coordinator", "message").join("\n");
    for news in ["Two tasks are running.", "Wrote the licence", "Which colour?", "Wrote the colour"] {
        assert_eq!(reports.matches(news).count(), 1, "{news} in {reports}");
    }
    assert_eq!(yard.texts("coordinator", "tool_call").len(), 2);
    assert_eq!(yard.texts("shop", "tool_call").len(), 1);
    assert_eq!(yard.texts(text(&colour["id"]), "tool_call").len(), 3);
    licence
}

#[test]
fn one_message_becomes_two_branches_and_a_report() {
    main_job(Yard::new());
}

#[test]
fn on_jetstream_one_message_becomes_two_branches_and_a_report() {
    let yard = Yard::new();
    let nats = yard.nats("");
    main_job(yard.with("NATS_URL", nats.url()));
}

fn main_job(yard: Yard) {
    let repo = Repo::new(&yard, "shop", "trunk");
    let path = repo.path().to_owned();
    let model = Model::new(move |ask| script(ask, &path));
    let mut yard = yard.with_claude(&model);
    yard.start();

    assert_eq!(yard.ok(&["say", "Set up my shop", "--wait"])["reply"], "The Captain has it.");
    let colour = yard.until(|| titled(&yard, "Colour", "needs_input"));
    assert_eq!(colour["question"], json!({ "text": "Which colour?", "options": ["teal"] }));
    yard.ok(&["task", "answer", text(&colour["id"]), "teal, please"]);
    yard.until(|| has_reported(&yard).then_some(()));
    let licence = assert_done_once(&yard, &repo);

    // A follow-up goes to the warm process, and after that has gone, to the same session in a new one.
    let id = text(&licence["id"]);
    for expected in ["MIT\n2027", "MIT\n2027\n2027"] {
        yard.ok(&["task", "send", id, "Add the year"]);
        let followed_up = yard.wait(id);
        assert_eq!((&followed_up["session"], &followed_up["reply"]), (&licence["session"], &json!("The year is in.")));
        assert_eq!(repo.file_of(&licence, "LICENCE"), expected);
        let last_ask = model.asks("task").pop().unwrap();
        assert!(last_ask.history.contains("Write LICENCE") && !last_ask.history.contains("<recap>"));
        signal(yard.runner_of(id), Signal::KILL);
    }
}

#[test]
fn it_survives_a_server_killed_in_the_middle_of_every_roles_turn() {
    main_job_with_kills(Yard::new());
}

#[test]
fn on_jetstream_it_survives_a_server_killed_in_the_middle_of_every_roles_turn() {
    let yard = Yard::new();
    let nats = yard.nats("");
    main_job_with_kills(yard.with("NATS_URL", nats.url()));
}

fn main_job_with_kills(yard: Yard) {
    let repo = Repo::new(&yard, "shop", "trunk");
    let path = repo.path().to_owned();
    // The model holds its answer while the test kills the server, so the agent acts with nobody there.
    let (pauses, paused): (_, Receiver<(&str, SyncSender<()>)>) = sync_channel(16);
    let model = Model::new(move |ask| {
        let step = script(ask, &path);
        if matches!(step, Step::Call(..)) || ask.prompt.contains("Wrote the colour") {
            let (go_on, wait) = sync_channel(0);
            pauses.send((ask.role, go_on)).unwrap();
            let _ = wait.recv();
        }
        step
    });
    let mut yard = yard.with_claude(&model);
    yard.start();
    let mut roles = Vec::new();
    let mut crash = |yard: &mut Yard, times| {
        for _ in 0..times {
            let (role, go_on) = paused.recv_timeout(PATIENCE).unwrap();
            yard.kill();
            drop(go_on);
            yard.start();
            roles.push(role);
        }
    };

    yard.ok(&["say", "Set up my shop"]);
    crash(&mut yard, 6);
    let colour = yard.until(|| titled(&yard, "Colour", "needs_input"));
    yard.ok(&["task", "answer", text(&colour["id"]), "teal, please"]);
    crash(&mut yard, 4);
    yard.until(|| has_reported(&yard).then_some(()));

    assert_done_once(&yard, &repo);
    assert_eq!(
        roles,
        ["coordinator", "coordinator", "captain", "task", "task", "task", "task", "task", "captain", "coordinator"]
    );
    let all_asks = ["coordinator", "captain", "task"].map(|role| model.asks(role)).concat();
    assert!(all_asks.iter().all(|ask| !ask.history.contains("You were interrupted")));
    assert_eq!(model.asks("task").len(), 8);
}
