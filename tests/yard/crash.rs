//! Killed servers, dead runners, full disks and lost files.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use reqwest::Method;
use rustix::process::Signal;

use crate::harness::*;

/// Runs the demo's flow on servers that each commit one append and are then killed, so that there is a
/// crash at every point where the log can end.
#[test]
fn the_flow_survives_a_kill_after_every_append() {
    let mut yard = Yard::new();
    let (mut position, mut lives, mut sent) = (0, 0, 0);
    loop {
        yard = yard.with("YARDARM_FREEZE_AT", position + 1);
        yard.spawn(&["demo"]);
        let mut line = yard.await_output(|line| line.starts_with("frozen at") || line.starts_with('{'));
        if line.starts_with('{') {
            yard.note_ready(&line);
            let tasks = list(yard.get("/api/tasks"));
            let asking = tasks.iter().find(|task| task["status"] == "needs_input").map(|task| text(&task["id"]));
            let is_at_rest = crate::log::query(&yard.data("log.db"), "SELECT stream FROM unfinished").is_empty();
            if is_at_rest && tasks.len() == 2 && tasks.iter().all(|task| task["status"] == "idle") {
                break;
            }
            // The owner never hears back, so sends again under the same key.
            let said = yard.texts("coordinator", "message");
            let message =
                if said.len() < 2 { Some(("coordinator", "Build it")) } else { asking.map(|task| (task, "Ahoy!")) };
            let request = message.map(|(chat, message)| {
                let request = yard.request(Method::POST, &format!("/api/chats/{chat}/messages"));
                request.header("idempotency-key", "one").json(&json!({ "message": message }))
            });
            sent += usize::from(request.is_some());
            std::thread::spawn(|| request.map(|request| request.send()));
            line = yard.await_output(|line| line.starts_with("frozen at"));
        }
        position = line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
        yard.kill();
        lives += 1;
    }
    assert!(lives > 60 && sent > 10, "{lives} lives, {sent} sends");
    yard.kill();
    yard.environment.remove("YARDARM_FREEZE_AT");
    yard.spawn(&["demo"]);
    yard.await_ready();

    let repo = Repo(yard.data("sample-repo"));
    let [greeting, notes] = <[Value; 2]>::try_from(list(yard.get("/api/tasks"))).unwrap();
    assert_eq!(
        (repo.file_of(&notes, "NOTES.md"), repo.file_of(&greeting, "GREETING.md")),
        ("Build it".into(), "Ahoy!".into())
    );
    assert_eq!((&notes["turns"], &greeting["turns"]), (&json!(1), &json!(2)));
    for chat in ["coordinator", "sample", text(&notes["id"]), text(&greeting["id"])] {
        let lines = yard.lines(chat);
        let calls = Vec::from_iter(
            lines.iter().filter(|line| line["call"].is_string()).map(|it| (text(&it["kind"]), text(&it["call"]))),
        );
        assert_eq!(calls.len(), BTreeSet::from_iter(&calls).len(), "a line is repeated in {chat}");
        assert!(
            lines.iter().all(|line| !text(&line["kind"]).contains("error") && line["delivery"] != "queued"),
            "{lines:?}"
        );
        assert!(!yard.texts(chat, "notice").concat().contains("tried again"), "an agent was started twice in {chat}");
    }
    let tools = |chat| {
        Vec::from_iter(yard.lines(chat).iter().filter_map(|line| line["tool"].as_str().map(String::from))).join(" ")
    };
    assert_eq!(tools("coordinator").replace("mcp__yard__", ""), "list_projects create_project send_to_captain");
    assert_eq!(tools(text(&greeting["id"])).replace("mcp__yard__", ""), "ask_user Bash Bash finish");
    assert_eq!(yard.texts("coordinator", "message").iter().filter(|message| *message == "Build it").count(), 1);
    assert_eq!(yard.texts("sample", "message").len(), 4);
}

#[test]
fn a_kill_just_after_submission_never_starts_an_agent_twice() {
    let mut yard = Yard::new();
    yard.start();
    let repo = Repo::new(&yard, "repo", "main");
    yard.ok(&["project", "add", "app", "--repo", repo.path()]);
    let starts = yard.path("starts");
    let script = format!("echo $YARDARM_TASK >> {}; seq 50; git commit --allow-empty -qm work", starts.display());
    let mut ids = Vec::new();
    for round in 0..30 {
        ids.push(yard.shell(&script));
        // Not a wait for anything: it spreads the kills over the life of a turn.
        std::thread::sleep(Duration::from_millis(round * 7));
        yard.crash_and_restart();
    }
    let printed: String = (1..=50).map(|number| format!("{number}\n")).collect();
    for id in &ids {
        let task = yard.wait(id);
        assert_eq!((&task["status"], yard.output(id)), (&json!("idle"), printed.clone()), "{task}");
        assert_eq!(repo.git(&["log", "--format=%s", text(&task["branch"])]), "work\nREADME.md");
    }
    let mut started = Vec::from_iter(std::fs::read_to_string(starts).unwrap().lines().map(String::from));
    started.sort();
    ids.sort();
    assert_eq!(started, ids);
}

#[test]
fn turns_run_on_while_the_server_is_down() {
    let mut yard = Yard::new().running();
    let (finishing, staying, left) = (yard.gate("finishing"), yard.gate("staying"), yard.gate("left"));
    let finisher = yard.shell(&format!("echo before; {finishing}; echo after; {left}"));
    let stayer = yard.shell(&format!("echo before; {staying}"));
    yard.until_printed(&finisher, "before");
    yard.until_printed(&stayer, "before");
    yard.ok(&["task", "send", &stayer, "echo queued"]);

    assert_eq!(yard.shut_down()["agents_running"], 2);
    finishing.open();
    left.open();
    for scratch in std::fs::read_dir(yard.path("tmp")).unwrap() {
        std::fs::remove_dir_all(scratch.unwrap().path()).unwrap();
    }
    yard.start();
    assert_eq!((yard.wait(&finisher)["turns"].take(), yard.output(&finisher)), (json!(1), "before\nafter\n".into()));
    assert_eq!(yard.task(&stayer)["status"], "working");
    yard.ok(&["task", "stop", &stayer]);
    assert_eq!((yard.wait(&stayer)["turns"].take(), yard.output(&stayer)), (json!(2), "before\nqueued\n".into()));
    assert_eq!(yard.shut_down()["agents_running"], 0);
}

#[test]
fn a_dead_runners_turn_is_retried_twice_and_never_beside_its_leftovers() {
    let mut yard = Yard::new().running();
    let id = yard.shell("echo $$; exec tail -f /dev/null");
    let pids = |yard: &Yard| Vec::from_iter(yard.output(&id).lines().map(|pid| pid.parse::<u32>().unwrap()));
    for attempt in 1..=3 {
        let seen = yard.until(|| Some(pids(&yard)).filter(|pids| pids.len() == attempt));
        assert_eq!(seen.iter().filter(|pid| is_alive(**pid)).count(), 1);
        if attempt == 2 {
            yard.kill();
        }
        signal(yard.runner_of(&id), Signal::KILL);
        if attempt == 2 {
            yard.start();
        }
    }
    let task = yard.wait(&id);
    assert_eq!(
        (&task["status"], &task["error"]["cause"], &task["turns"]),
        (&json!("failed"), &json!("interrupted"), &json!(1))
    );
    assert!(pids(&yard).len() == 3 && !pids(&yard).into_iter().any(is_alive));
}

pub fn board(yard: &Yard) -> Value {
    let chats = [list(yard.get("/api/tasks")), list(yard.get("/api/chats"))].concat();
    let transcripts = Vec::from_iter(chats.iter().map(|chat| yard.lines(text(&chat["id"]))));
    json!([yard.get("/api/yard"), yard.get("/api/settings"), chats, transcripts])
}

#[test]
fn views_and_snapshots_can_be_deleted_or_damaged() {
    let mut yard = Yard::new().with("YARDARM_MANAGER_AGENT", "scripted").running();
    yard.ok(&["config", "set", "local_slots", "3"]);
    // Enough events for the scheduler to have a snapshot.
    let many = json!({ "project": "app", "agent": "shell", "tasks": vec![json!({ "prompt": "true" }); 100] });
    yard.ok(&["pause"]);
    for _ in 0..5 {
        let tasks = list(yard.request(Method::POST, "/api/tasks/batch").json(&many).send().unwrap().json().unwrap());
        let stop = |task: &Value| yard.request(Method::POST, &format!("/api/tasks/{}/stop", text(&task["id"]))).send();
        assert!(tasks.iter().all(|task| stop(task).unwrap().status().is_success()));
    }
    yard.ok(&["resume"]);
    let ended = [
        yard.shell("echo fine"),
        yard.shell("echo bad; exit 1"),
        yard.new_task("scripted", "Ask the owner which greeting to use"),
    ];
    ended.iter().for_each(|id| drop(yard.wait(id)));
    yard.ok(&["task", "done", &ended[0]]);
    yard.ok(&["stop", "--all"]);
    let queued = yard.shell("echo last");
    yard.until(|| {
        list(yard.get("/api/chats"))
            .iter()
            .all(|chat| !["starting", "working"].contains(&text(&chat["status"])))
            .then_some(())
    });
    // One restart lets every receipt between actors settle.
    yard.crash_and_restart();
    yard.crash_and_restart();
    let before = board(&yard);
    yard.kill();
    assert!(
        crate::log::query(&yard.data("snapshots.db"), "SELECT stream FROM snapshots").contains(&"scheduler".into())
    );

    for damage in [|path| std::fs::remove_file(path), |path| std::fs::write(path, "not a database")] {
        for file in ["views.db", "snapshots.db"] {
            yardarm_events::sqlite::remove(&yard.data(file)).and(std::fs::write(yard.data(file), "")).unwrap();
            damage(yard.data(file)).unwrap();
        }
        yard.start();
        assert!(board(&yard) == before);
        yard.kill();
    }
    yard.start();
    yard.ok(&["resume"]);
    assert_eq!(yard.wait(&queued)["reply"], "last");
}

#[test]
fn events_that_cannot_be_read_are_reported_and_the_rest_runs() {
    let mut yard = Yard::new().with("YARDARM_LOCAL_SLOTS", 1).running();
    let (spoilt, sound) = (yard.shell("echo spoilt"), yard.shell("echo sound"));
    yard.wait(&spoilt);
    yard.wait(&sound);
    yard.kill();
    let append = |stream: &str, rows: u32, kind: &str, data: &str| {
        let last = format!("(SELECT max(version) FROM events WHERE stream = '{stream}')");
        let sql = format!(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
             INSERT INTO events SELECT NULL, '{stream}', {last} + i, '{kind}', 1, 0, 'yard', 0, 1, NULL, '{data}', zeroblob(32), 0 FROM n"
        );
        crate::log::query(&yard.data("log.db"), &sql);
    };
    append(&format!("chat/{spoilt}"), 1, "task.teleported", "{}");
    append(&format!("chat/{spoilt}"), 1, "task.routed", r#"{"route":{"priority":"ludicrous"}}"#);
    append(
        &format!("transcript/{sound}"),
        5000,
        "transcript.entry",
        r#"{"entry":{"kind":"output","text":{"$text":"x"}},"report":1}"#,
    );

    yard.start();
    let problems = list(yard.ok(&["status"])["problems"].take());
    assert!(text(&problems[0]).contains("task.teleported") && text(&problems[1]).contains("ludicrous"), "{problems:?}");
    assert_eq!(yard.refused(&["task", "send", &spoilt, "true"])["cause"], "unreadable");
    assert_eq!(yard.output(&sound).len(), "sound\n".len() + 5000);
    assert_eq!(yard.wait(&yard.shell("echo new"))["reply"], "new");
}

/// A file size limit fails the server's writes as a full disk would.
#[test]
#[cfg(target_os = "linux")]
fn a_failed_commit_fails_its_command_and_the_yard_heals() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let yard = Yard::new().running();
    let gate = yard.gate("gate");
    let id = yard.shell(&format!("echo before; {gate}; echo after"));
    yard.until_printed(&id, "before");
    let limit = |bytes| {
        prlimit(Pid::from_raw(yard.pid() as i32), Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap()
    };

    limit(Some(1));
    assert_eq!(yard.refused(&["project", "add", "lost"])["cause"], "unavailable");
    assert_eq!(yard.anonymous(Method::GET, "/healthz").send().unwrap().status(), 503);
    gate.open();
    limit(None);
    yard.await_output(|line| line.contains("the yard is running again"));

    assert_eq!((yard.wait(&id)["turns"].take(), yard.output(&id)), (json!(1), "before\nafter\n".into()));
    assert_eq!(list(yard.ok(&["project", "list"])).len(), 1);
    assert_eq!(yard.anonymous(Method::GET, "/healthz").send().unwrap().status(), 200);
}

#[test]
fn a_data_folder_has_one_server() {
    let yard = Yard::new().running();
    let refusal = yard.refused(&["serve", "--port", "0"]);
    assert!(text(&refusal["reason"]).contains(&format!("pid {}", yard.pid())), "{refusal}");
    assert_eq!(list(yard.ok(&["project", "list"])).len(), 1);
}

#[test]
fn many_agents_print_at_once_while_clients_read() {
    let yard = Yard::new().with("YARDARM_LOCAL_SLOTS", 26).running();
    let ids = Vec::from_iter(
        (0..25).map(|_| yard.shell("for i in $(seq 40); do seq $((i * 20 - 19)) $((i * 20)); sleep 0.05; done")),
    );
    let (endless, is_over) = (yard.shell("while :; do seq 20; sleep 0.05; done"), Arc::new(AtomicBool::new(false)));
    let read = yard.request(Method::GET, "/api/tasks");
    let reader = std::thread::spawn({
        let is_over = is_over.clone();
        move || {
            while !is_over.load(SeqCst) {
                assert_eq!(read.try_clone().unwrap().send().unwrap().status(), 200);
            }
        }
    });
    yard.until_printed(&endless, "20");
    yard.ok(&["task", "stop", &endless]);
    assert_eq!(yard.wait(&endless)["status"], "idle");
    let printed: String = (1..=800).map(|number| format!("{number}\n")).collect();
    for id in &ids {
        assert_eq!((yard.wait(id)["status"].take(), yard.output(id)), (json!("idle"), printed.clone()));
    }
    is_over.store(true, SeqCst);
    reader.join().unwrap();
}
