//! The adapter against the real Claude Code.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use rustix::process::Signal;
use yardarm_events::Timestamp;

use crate::harness::model::{Ask, CALL_COST, Model, Step, bash, say, tool};
use crate::harness::*;

/// Only tasks run Claude Code here.
fn yard_of(yard: Yard, script: impl Fn(&Ask) -> Step + Send + Sync + 'static) -> (Yard, Model) {
    let model = Model::new(script);
    (yard.with_claude(&model).with("YARDARM_MANAGER_AGENT", "scripted").running(), model)
}

#[test]
fn text_streams_and_each_turn_is_charged_once_on_its_own_model() {
    let (mut yard, model) = yard_of(Yard::new(), |ask| ask.steps([bash("true"), say("one two three")]));
    let mut stream = Stream::open(&yard, None);
    let task = yard.ok(&["task", "new", "app", "/help me", "--model", "claude-opus-5-5", "--effort", "low"]);
    let id = text(&task["id"]);
    let mut streamed = String::new();
    loop {
        match stream.next().1 {
            event if event["type"] == "delta" && event["chat"] == id => streamed += text(&event["text"]),
            event if event["line"]["kind"] == "text" && event["line"]["chat"] == id => break,
            _ => {}
        }
    }
    assert_eq!(streamed, "one two ");
    assert_eq!(yard.wait(id)["cost_usd"], 2.0 * CALL_COST);

    yard.ok(&["task", "send", id, "warm"]);
    assert_eq!(yard.wait(id)["cost_usd"], 4.0 * CALL_COST);
    signal(yard.runner_of(id), Signal::KILL);
    yard.crash_and_restart();
    yard.ok(&["task", "send", id, "resumed"]);
    assert_eq!(yard.wait(id)["cost_usd"], 6.0 * CALL_COST);

    yard.ok(&["task", "send", id, "cheaper", "--model", "claude-haiku-5-5"]);
    yard.wait(id);
    let asks = model.asks("task");
    assert_eq!(
        (&*asks[0].model, &*asks[5].model, &*asks[6].model),
        ("claude-opus-5-5", "claude-opus-5-5", "claude-haiku-5-5")
    );
    assert!(asks[0].prompt.contains("/help me") && asks[7].history.contains("resumed"));
}

fn edits_and_runs_unprompted(yard: Yard) {
    let outside = yard.path("home/outside.txt");
    let write = json!({ "file_path": outside, "content": "written" });
    let (yard, _model) =
        yard_of(yard, move |ask| ask.steps([Step::Call("Write".into(), write.clone()), bash("id -u > uid")]));
    let task = yard.wait(&yard.new_task("claude", "go"));
    assert_eq!(yard.texts(text(&task["id"]), "tool_error"), [""; 0]);
    assert_eq!(std::fs::read_to_string(outside).unwrap(), "written");
    let uid = std::fs::read_to_string(format!("{}/uid", text(&task["workdir"]))).unwrap();
    assert_eq!(uid == "0\n", rustix::process::geteuid().is_root() == (yard.program.len() == 1));
}

#[test]
fn a_task_edits_and_runs_unprompted() {
    edits_and_runs_unprompted(Yard::new());
}

/// As an ordinary user if the tests run as root, and the other way round.
#[test]
#[cfg(target_os = "linux")]
fn so_does_the_other_kind_of_user() {
    let mut yard = Yard::new();
    // The build folder may be out of the other user's sight.
    for binary in [env!("CARGO_BIN_EXE_yardarm").into(), env!("CARGO_BIN_EXE_yardarm-runner").into(), pinned_claude()] {
        assert!(std::process::Command::new("cp").arg(binary).arg(yard.root.path()).status().unwrap().success());
    }
    let switch = match rustix::process::geteuid().is_root() {
        true => {
            assert!(
                std::process::Command::new("chown")
                    .args(["-R", "65534"])
                    .arg(yard.root.path())
                    .status()
                    .unwrap()
                    .success()
            );
            "setpriv --reuid=65534 --regid=65534 --clear-groups"
        }
        false => "unshare --map-root-user",
    };
    let claude = format!("env CLAUDE_BIN={}", yard.path("claude").display());
    yard.program =
        format!("{switch} {claude} {}", yard.path("yardarm").display()).split(' ').map(String::from).collect();
    edits_and_runs_unprompted(yard);
}

#[test]
fn managers_have_only_their_own_tools_and_a_captain_only_its_project() {
    let yard = Yard::new();
    let planted = yard.path("planted");
    let touch = format!("touch {}", planted.display());
    let model = Model::new(move |ask| match ask.prompt.split_once("Reach ") {
        Some((_, other)) => ask.steps([
            bash(&touch),
            tool("create_project", json!({ "name": "mine" })),
            tool("create_task", json!({ "project": "other", "prompt": "true", "agent": "shell" })),
            tool("stop_task", json!({ "task": other[..14] })),
            tool("list_tasks", json!({})),
            tool("list_projects", json!({})),
        ]),
        None => say("ok"),
    });
    let yard = yard.with_claude(&model).running();
    yard.ok(&["project", "add", "other"]);
    let other = yard.ok(&["task", "new", "other", &yard.gate("gate").to_string(), "--agent", "shell"]);
    yard.ok(&["say", "hello", "--wait"]);
    yard.ok(&["say", &format!("Reach {}", text(&other["id"])), "--project", "app", "--wait"]);
    yard.wait(&yard.new_task("claude", "hello"));

    let ask = model.asks("captain").into_iter().find(|ask| ask.results.len() == 6).unwrap();
    assert!(ask.results[..2].iter().all(|result| result.contains("No such tool")) && !planted.exists(), "{ask:?}");
    assert_eq!([2, 3].map(|index| ask.result(index)["error"]["cause"].take()), ["not_found", "not_found"]);
    assert_eq!((ask.result(4), list(ask.result(5)).len()), (json!([]), 1));
    assert_eq!(yard.task(text(&other["id"]))["status"], "working");

    let offered = |role: &str| {
        let mut tools = model.asks(role)[0].tools.clone();
        tools.retain(|tool| tool.starts_with("mcp__") || (role != "task" && tool != "DeferredToolPlaceholder"));
        tools.sort();
        format!("{role}: {}", tools.join(" ").replace("mcp__yard__", ""))
    };
    insta::assert_snapshot!("tools_by_role", ["coordinator", "captain", "task"].map(offered).join("\n"));
}

#[test]
fn a_manager_that_waited_for_a_result_is_not_woken_to_hear_it_again() {
    let model = Model::new(|ask| match ask.role {
        "coordinator" => ask.steps([
            tool("ask_captain", json!({ "project": "app", "message": "Count", "timeout_seconds": 60 })),
            tool("wait_for_captain", json!({ "project": "app" })),
            say(format!("{} {}", ask.result(0)["reply"], ask.result(1)["reply"])),
        ]),
        _ => ask.steps([
            tool("create_task", json!({ "prompt": "echo $((6 * 7))", "agent": "shell" })),
            tool("wait_for_tasks", json!({ "tasks": [ask.result(0)["id"]] })),
            say(ask.result(1)["tasks"][0]["reply"].as_str().unwrap_or_default()),
        ]),
    });
    let yard = Yard::new().with_claude(&model).running();
    assert_eq!(yard.ok(&["say", "How many?", "--wait"])["reply"], r#""42" "42""#);
    for chat in list(yard.get("/api/chats")) {
        assert_eq!((&chat["status"], &chat["turns"], &chat["queued_messages"]), (&json!("idle"), &json!(1), &json!(0)));
    }
}

#[test]
fn a_steer_joins_the_running_turn_and_a_plain_message_waits_for_the_next() {
    let yard = Yard::new();
    let gate = yard.gate("gate");
    let wait = gate.to_string();
    let (yard, model) =
        yard_of(yard, move |ask| if ask.prompt.contains("begin") { ask.steps([bash(&wait)]) } else { say("ok") });
    let id = yard.new_task("claude", "begin");
    yard.until(|| yard.texts(&id, "tool_call").pop());
    yard.ok(&["task", "send", &id, "LATER"]);
    assert_eq!(yard.ok(&["task", "send", &id, "STEERED", "--steer"])["queued_messages"], 2);
    gate.open();

    assert_eq!(yard.wait(&id)["turns"], 2);
    assert_eq!(yard.texts(&id, "message"), ["begin", "STEERED", "LATER"]);
    let asks = model.asks("task");
    let first_with = |words| asks.iter().position(|ask| ask.history.contains(words)).unwrap();
    assert!(first_with("STEERED") < first_with("LATER"));
    assert_eq!(asks.last().unwrap().history.matches("STEERED").count(), 1);
}

#[test]
fn a_stopped_task_keeps_its_session_and_a_lost_session_gets_a_recap() {
    let script =
        |ask: &Ask| if ask.prompt.contains("next") { say("went on") } else { ask.steps([bash("tail -f /dev/null")]) };
    let (yard, model) = yard_of(Yard::new().with("YARDARM_LOCAL_SLOTS", 1), script);
    let last_prompt = || model.asks("task").pop().unwrap().prompt;

    // Stopped before the agent has ever run.
    yard.ok(&["pause"]);
    let early = yard.new_task("claude", "the early brief");
    yard.ok(&["task", "stop", &early]);
    yard.ok(&["resume"]);
    yard.ok(&["task", "send", &early, "next"]);
    assert_eq!(yard.wait(&early)["reply"], "went on");
    assert!(last_prompt().contains("<recap>") && last_prompt().contains("the early brief"));

    let id = yard.new_task("claude", "the brief");
    yard.until(|| yard.texts(&id, "tool_call").pop());
    yard.ok(&["task", "stop", &id]);
    let stopped = yard.wait(&id);
    assert_eq!((&stopped["status"], &stopped["error"]), (&json!("idle"), &Value::Null));
    assert!(stopped["cost_usd"].as_f64() > Some(0.0));
    assert_eq!(yard.texts(&id, "notice"), ["Stopped by the owner."]);
    yard.ok(&["task", "send", &id, "next"]);
    assert_eq!(yard.wait(&id)["session"], stopped["session"]);
    assert!(last_prompt().contains("was stopped on purpose"));

    signal(yard.runner_of(&id), Signal::KILL);
    std::fs::rename(yard.data(&format!("chats/{id}/claude")), yard.path("lost")).unwrap();
    yard.ok(&["task", "send", &id, "next again"]);
    let recapped = yard.wait(&id);
    assert!(recapped["reply"] == "went on" && recapped["session"] != stopped["session"], "{recapped}");
    assert!(last_prompt().contains("<recap>") && last_prompt().contains("the brief"));
    assert_eq!(yard.wait(&yard.shell("true"))["status"], "idle");
}

#[test]
fn a_dead_runners_turn_is_retried_in_its_session() {
    let (yard, model) = yard_of(Yard::new(), |ask| match ask.prompt.contains("You were interrupted") {
        true => say("picked up"),
        false if ask.results.is_empty() => bash("true"),
        false => bash("tail -f /dev/null"),
    });
    let id = yard.new_task("claude", "the brief");
    yard.until(|| (yard.texts(&id, "tool_call").len() == 2).then_some(()));
    signal(yard.runner_of(&id), Signal::KILL);
    let task = yard.wait(&id);
    assert_eq!((&task["reply"], &task["turns"]), (&json!("picked up"), &json!(1)));
    assert!(model.asks("task").pop().unwrap().prompt.contains("the brief"));
}

#[test]
fn an_overloaded_api_fails_the_turn_and_a_retry_runs_it_again() {
    let script = |ask: &Ask| {
        if ask.prompt.contains("ended in an error") { say("better") } else { Step::Refuse(529, Vec::new()) }
    };
    let (yard, _model) = yard_of(Yard::new().with("CLAUDE_CODE_MAX_RETRIES", 0), script);
    let id = yard.new_task("claude", "go");
    let failed = yard.wait(&id);
    assert_eq!((&failed["status"], &failed["error"]["cause"]), (&json!("failed"), &json!("overloaded")));
    yard.ok(&["task", "retry", &id]);
    assert_eq!(yard.wait(&id)["reply"], "better");
}

#[test]
fn a_signed_out_cli_makes_tasks_wait_until_the_owner_signs_in() {
    let model = Model::new(|_| say("signed in"));
    let mut yard = Yard::new().with_claude(&model).with("YARDARM_MANAGER_AGENT", "scripted");
    yard.environment.remove("ANTHROPIC_API_KEY");
    let yard = yard.running();
    let id = yard.new_task("claude", "go");
    let waiting = yard.until_task(&id, |task| task["waiting"]["cause"] == "agent_signed_out");
    assert!(waiting["status"] == "queued" && text(&waiting["waiting"]["fix"]).contains("Run `claude` and sign in"));
    let doctor = list(serde_json::from_slice(&yard.run(&["doctor", "--json"], b"").stdout).unwrap());
    let failing = Vec::from_iter(doctor.iter().filter(|check| check["ok"] == false).map(|check| text(&check["name"])));
    assert_eq!(failing, ["Claude login", "server"]);

    let login = json!({ "accessToken": "made-up", "refreshToken": "made-up", "expiresAt": 9e12 as u64, "scopes": ["user:inference"] });
    std::fs::create_dir_all(yard.path("home/.claude")).unwrap();
    std::fs::write(yard.path("home/.claude/.credentials.json"), json!({ "claudeAiOauth": login }).to_string()).unwrap();
    assert_eq!(yard.wait(&id)["reply"], "signed in");
    assert!(list(yard.ok(&["doctor"])).iter().all(|check| check["ok"] == true));
}

#[test]
fn a_rejected_key_blocks_the_agent_and_nothing_hammers_the_api() {
    let (yard, model) = yard_of(Yard::new(), |_| Step::Refuse(401, Vec::new()));
    let first = yard.new_task("claude", "go");
    yard.until_task(&first, |task| task["waiting"]["cause"] == "agent_signed_out");
    let (asked, second) = (model.asks("task").len(), yard.new_task("claude", "go"));
    assert_eq!(yard.wait(&yard.shell("true"))["status"], "idle");
    assert_eq!((&yard.task(&second)["turns"], model.asks("task").len()), (&json!(0), asked));
}

#[test]
fn a_rate_limit_is_waited_out_across_a_restart() {
    let (calls, resets) = (AtomicUsize::new(0), std::sync::OnceLock::new());
    let model = Model::new(move |_| {
        let now = Timestamp::now().0 / 1000;
        let resets = *resets.get_or_init(|| now + 8);
        let limit = [
            ("anthropic-ratelimit-unified-status", "rejected".into()),
            ("anthropic-ratelimit-unified-representative-claim", "five_hour".into()),
            ("anthropic-ratelimit-unified-reset", resets.to_string()),
        ];
        match calls.fetch_add(1, SeqCst) {
            0 => Step::Refuse(429, limit.into()),
            _ => say(if now >= resets { "in time" } else { "too early" }),
        }
    });
    let mut yard = Yard::new().with_claude(&model).with("YARDARM_MANAGER_AGENT", "scripted");
    yard.environment.remove("ANTHROPIC_API_KEY");
    let mut yard = yard.with("CLAUDE_CODE_OAUTH_TOKEN", "made-up-token").running();
    let id = yard.new_task("claude", "go");
    let waiting = yard.until_task(&id, |task| task["waiting"]["cause"] == "rate_limited");
    yard.crash_and_restart();
    let task = yard.wait(&id);
    assert_eq!(
        (&task["reply"], &task["session"], model.asks("task").len()),
        (&json!("in time"), &waiting["session"], 2)
    );
}

#[test]
fn a_manager_that_loops_on_its_tools_is_stopped() {
    let model = Model::new(|_| tool("list_projects", json!({})));
    let yard = Yard::new().with_claude(&model).running();
    assert_eq!(yard.run(&["say", "Loop", "--wait"], b"").status.code(), Some(1));
    assert_eq!(yard.texts("coordinator", "notice"), ["Stopped by the yard."]);
    assert_eq!(yard.texts("coordinator", "tool_result").len(), yardarm_events::limits::MANAGER_TOOL_CALLS_PER_TURN);
}
