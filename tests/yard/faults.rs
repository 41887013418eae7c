//! Agents that misbehave, and text that is hard to carry.

use crate::harness::*;

const INIT: &str = r#"echo '{"type":"system","subtype":"init","session_id":"s1"}'"#;
const RESULT: &str = r#"echo '{"type":"result","is_error":false,"result":"done"}'"#;

fn with_stand_in(script: &str) -> Yard {
    let yard = Yard::new().with("YARDARM_MANAGER_AGENT", "scripted").running();
    yard.install_stand_in(script);
    yard
}

#[test]
fn stop_ends_every_process_of_the_task_and_no_other() {
    let yard = Yard::new().running();
    let mut bystander = std::process::Command::new("tail").args(["-f", "/dev/null"]).spawn().unwrap();
    let id = yard.shell(
        r#"sh -c 'trap "" TERM; echo $$; while :; do tail -f /dev/null; done' &
           (env -i PATH="$PATH" perl -MPOSIX -e '$| = 1; setsid; print "$$\n"; exec qw(tail -f /dev/null)' &)
           wait"#,
    );
    let pids = yard.until(|| Some(yard.output(&id)).filter(|output| output.lines().count() == 2));
    yard.ok(&["task", "stop", &id]);
    assert_eq!(yard.wait(&id)["status"], "idle");
    assert!(pids.lines().all(|pid| !is_alive(pid.parse().unwrap())));
    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
}

#[test]
fn a_turn_settles_though_its_agent_or_a_child_lingers() {
    let yard = with_stand_in(&format!("read line; {INIT}; {RESULT}; exec tail -f /dev/null"));
    assert_eq!(yard.wait(&yard.new_task("claude", "go"))["reply"], "done");
    let task = yard.wait(&yard.shell("tail -f /dev/null & echo $!"));
    assert!(task["status"] == "idle" && is_alive(text(&task["reply"]).parse().unwrap()));
}

#[test]
fn any_bytes_from_an_agent_are_kept_as_text() {
    let bytes = r"printf 'nul \0 ff \377 \344\270'; sleep 0.7; printf '\255\n'; for i in $(seq 3000); do printf '错误很长' >&2; done; exit 1";
    let mut yard = with_stand_in(bytes);
    let ids = [yard.shell(bytes), yard.new_task("claude", "go")];
    for _ in 0..2 {
        for id in &ids {
            let task = yard.wait(id);
            assert!(task["status"] == "failed" && text(&task["error"]["reason"]).ends_with("错误很长"), "{task}");
            assert!(yard.output(id).starts_with("nul \0 ff \u{fffd} 中"));
            assert!(yard.run(&["task", "log", id], b"").status.success());
        }
        assert_eq!(list(yard.ok(&["task", "list"])).len(), 2);
        yard.crash_and_restart();
    }
}

#[test]
fn a_huge_prompt_reaches_an_agent_that_writes_before_it_reads() {
    let mut yard = with_stand_in(&format!("yes | head -c 131072 | tr -d '\\n'; echo; head -n 1 > received; {RESULT}"));
    let prompt = format!("--{}", "é\"'$(x)\\ ".repeat(100_000));
    yard.ok(&["pause"]);
    let id = yard.new_task("claude", &prompt);
    // It comes back from its blob.
    yard.crash_and_restart();
    yard.ok(&["resume"]);
    let task = yard.wait(&id);
    let received = std::fs::read(format!("{}/received", text(&task["workdir"]))).unwrap();
    assert!(serde_json::from_slice::<Value>(&received).unwrap()["message"]["content"] == prompt);
    assert!(yard.texts(&id, "message") == [prompt]);
}

#[test]
fn any_text_in_a_title_or_a_path_is_only_text() {
    // Longer than a socket's address can be, too.
    let yard = Yard::new();
    let odd = "it's a \"$(touch pwned)\" -x; é ".repeat(4);
    let data = yard.path(&odd).join("data");
    let mut yard = yard.with("YARDARM_DATA_DIR", data.display()).with("YARDARM_MANAGER_AGENT", "scripted");
    yard.start();
    let repo = Repo::new(&yard, "--upload-pack=x 'y' é", "main");
    let name = "a/b?c=d#e 100% é";
    yard.ok(&["project", "add", name, "--repo", repo.path()]);
    let title = "--title=$(touch pwned)\n\u{1b}[2J <b>..@{";
    let task = yard.ok(&["task", "new", name, "--not an option", title, "--agent", "scripted"]);
    let task = yard.wait(text(&task["id"]));
    assert_eq!((&task["title"], &task["project"]), (&json!("$(touch pwned) [2J <b>..@{"), &json!(name)));
    assert_eq!(repo.file_of(&task, "NOTES.md"), "--not an option");
    assert_eq!(yard.ok(&["project", "show", name])["repo"], repo.path());
    assert!(!yard.path("pwned").exists());
}

#[test]
fn running_totals_are_charged_by_their_steps() {
    let report =
        r#"echo "{\"type\":\"result\",\"total_cost_usd\":$(echo "$line" | sed 's/.*total \([0-9.]*\).*/\1/')}""#;
    let mut yard = with_stand_in(&format!("while read -r line; do {INIT}; {report}; done"));
    let id = yard.new_task("claude", "total 1");
    for total in ["3", "6", "0.5"] {
        yard.wait(&id);
        yard.crash_and_restart();
        yard.ok(&["task", "send", &id, &format!("total {total}")]);
    }
    assert_eq!(yard.wait(&id)["cost_usd"], 6.5);
}

#[test]
fn a_missing_cli_makes_work_wait_until_it_is_installed() {
    let yard = Yard::new().running();
    let id = yard.new_task("claude", "go");
    let task = yard.until_task(&id, |task| task["waiting"]["cause"] == "agent_missing");
    assert!(task["status"] == "queued" && text(&task["waiting"]["fix"]).contains("npm install -g"));
    assert!(String::from_utf8(yard.run(&["doctor"], b"").stdout).unwrap().contains("FIX     Claude Code   not found"));
    assert_eq!(yard.refused(&["task", "wait", &id, "--timeout", "0"])["cause"], "timeout");

    yard.install_stand_in(&format!("while read -r line; do {RESULT}; done"));
    let task = yard.wait(&id);
    assert_eq!((&task["reply"], &task["turns"]), (&json!("done"), &json!(1)));
}

#[test]
fn an_agent_that_never_stops_printing_fails_before_it_fills_the_disk() {
    let yard = with_stand_in(&format!("yes '{{\"type\":\"unknown\",\"padding\":\"{}\"}}'", "x".repeat(60_000)));
    assert_eq!(yard.wait(&yard.new_task("claude", "go"))["error"]["cause"], "too_much_output");
}
