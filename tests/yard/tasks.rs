//! The queue, the brake and a task's life, with the `shell` agent.

use crate::harness::*;

#[test]
fn the_queue_goes_by_priority_and_says_why_it_waits() {
    let yard = Yard::new().running();
    yard.ok(&["config", "set", "local_slots", "1"]);
    let (gate, order) = (yard.gate("gate"), yard.path("order"));
    let note = |name: &str| format!("echo {name} >> {}", order.display());
    let running = yard.shell(&gate.to_string());
    let [first, second, raised] = ["first", "second", "raised"].map(|name| yard.shell(&note(name)));
    yard.ok(&["task", "new", "app", &note("high"), "--agent", "shell", "--priority", "high"]);
    yard.ok(&["task", "priority", &raised, "high"]);
    let waiting = yard.until_task(&first, |task| task["waiting"].is_object())["waiting"].take();
    assert_eq!(waiting["reason"], "Waiting for a slot: this computer runs 1 at once.");
    assert_eq!(list(yard.ok(&["task", "list", "--status", "queued"])).len(), 4);

    gate.open();
    yard.wait(&running);
    yard.wait(&second);
    assert_eq!(std::fs::read_to_string(order).unwrap(), "raised\nhigh\nfirst\nsecond\n");
}

#[test]
fn more_slots_start_waiting_tasks_and_a_question_frees_one() {
    let yard = Yard::new().with("YARDARM_LOCAL_SLOTS", 1).running();
    let asking = yard.new_task("scripted", "Ask the owner which greeting to use");
    let [_, second] = [(); 2].map(|()| yard.shell("echo up; tail -f /dev/null"));
    assert_eq!(yard.wait(&asking)["status"], "needs_input");
    yard.until_task(&second, |task| task["waiting"]["cause"] == "slots");
    assert_eq!(yard.ok(&["config", "set", "local_slots", "2"])["source"], "saved");
    yard.until_printed(&second, "up");
    assert_eq!(yard.ok(&["config", "unset", "local_slots"])["source"], "environment");
    assert_eq!(yard.ok(&["status"])["tasks"], json!({ "needs_input": 1, "working": 2 }));
}

#[test]
fn messages_sent_mid_turn_queue_and_each_is_its_own_script() {
    let yard = Yard::new().running();
    let gate = yard.gate("gate");
    let id = yard.shell(&format!("echo one; {gate}"));
    yard.until_printed(&id, "one");
    yard.ok(&["task", "send", &id, "echo two; exit 4"]);
    yard.ok(&["task", "send", &id, "cat; echo three", "--steer"]);
    assert_eq!(yard.lines(&id).iter().filter(|line| line["delivery"] == "queued").count(), 2);
    gate.open();

    let task = yard.wait(&id);
    assert_eq!((&task["status"], &task["turns"]), (&json!("idle"), &json!(3)));
    let kinds = Vec::from_iter(yard.lines(&id).iter().map(|line| text(&line["kind"]).to_owned())).join(" ");
    assert_eq!(kinds, "message output message output error message output");
}

#[test]
fn a_task_fails_is_retried_marked_done_and_reopened() {
    let yard = Yard::new().running();
    let id = yard.shell("test -e tried || { touch tried; echo oops >&2; exit 3; }");
    let failed = yard.wait(&id);
    assert_eq!(failed["error"], json!({ "cause": "exited", "reason": "The script ended with exit status: 3.\noops" }));
    yard.ok(&["task", "retry", &id]);
    assert_eq!(yard.wait(&id)["status"], "idle");

    for wrong in ["retry", "stop", "reopen"] {
        assert_eq!(yard.refused(&["task", wrong, &id])["cause"], "wrong_state", "{wrong}");
    }
    assert_eq!(yard.ok(&["task", "done", &id])["status"], "done");
    assert_eq!(yard.ok(&["task", "reopen", &id])["status"], "idle");
    yard.ok(&["task", "done", &id]);
    yard.ok(&["task", "send", &id, "echo again; tail -f /dev/null"]);
    yard.until_printed(&id, "again");
    assert_eq!(yard.refused(&["task", "done", &id])["cause"], "wrong_state");
}

#[test]
fn the_brake_holds_across_a_restart_and_loses_nothing() {
    let mut yard = Yard::new().with("YARDARM_MANAGER_AGENT", "scripted").running();
    let gate = yard.gate("gate");
    let (finishing, endless) = (yard.shell(&format!("echo up; {gate}")), yard.shell("echo up; tail -f /dev/null"));
    yard.until_printed(&finishing, "up");
    yard.until_printed(&endless, "up");
    yard.ok(&["pause"]);
    let queued = yard.shell("echo ran");
    gate.open();
    assert_eq!(yard.wait(&finishing)["can_retry"], false);

    yard.ok(&["stop", "--all"]);
    yard.crash_and_restart();
    assert_eq!(yard.wait(&endless)["can_retry"], true);
    for chat in [&*queued, "app"] {
        assert_eq!(yard.get(&format!("/api/chats/{chat}"))["waiting"]["cause"], "paused");
    }
    yard.ok(&["resume"]);
    assert_eq!(yard.wait(&queued)["reply"], "ran");
    yard.until(|| yard.texts("coordinator", "message").concat().contains(&queued).then_some(()));
}

#[test]
fn log_follows_a_running_task() {
    use std::io::BufRead;
    let yard = Yard::new().running();
    let gate = yard.gate("gate");
    let id = yard.shell(&format!("echo one; {gate}; echo two"));
    yard.until_printed(&id, "one");
    let mut follower =
        yard.command(&["task", "log", &id, "-f", "--json"]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let lines = std::io::BufReader::new(follower.stdout.take().unwrap()).lines();
    let mut texts = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap()["text"].take());
    assert_eq!(texts.nth(1).unwrap(), "one\n");
    gate.open();
    assert_eq!(texts.next().unwrap(), "two\n");
    follower.kill().and_then(|()| follower.wait()).unwrap();
}
