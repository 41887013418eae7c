//! What outlives a turn: warm agents, background processes, and commits that have not been pushed.

use reqwest::Method;
use rustix::process::Signal;

use crate::harness::*;

const COMMIT: &str = "git commit --allow-empty -qm work";

/// Starts a process that outlives its turn. The pipe gives end of file once it is gone.
fn leave_running(yard: &Yard, name: &str) -> (String, std::fs::File) {
    yard.gate(name);
    let id = yard.shell(&format!("tail -f /dev/null > {} 2>&1 &", yard.path(name).display()));
    let pipe = std::fs::File::open(yard.path(name)).unwrap();
    yard.wait(&id);
    (id, pipe)
}

#[test]
fn stop_done_the_brake_and_a_dead_runner_all_end_what_a_turn_left_running() {
    let mut yard = Yard::new().running();
    let [stopped, done, orphaned, braked] =
        ["stopped", "done", "orphaned", "braked"].map(|name| leave_running(&yard, name));
    assert_eq!(yard.shut_down()["agents_idle"], 4);
    signal(yard.runner_of(&orphaned.0), Signal::KILL);
    yard.start();
    let ends = |(_, pipe): (String, std::fs::File)| assert_eq!(std::io::read_to_string(pipe).unwrap(), "");
    ends(orphaned);
    yard.ok(&["task", "stop", &stopped.0]);
    ends(stopped);
    yard.ok(&["task", "done", &done.0]);
    ends(done);
    yard.ok(&["stop", "--all"]);
    ends(braked);
}

#[test]
fn what_an_agent_spends_between_turns_is_recorded_after_a_restart_too() {
    let mut yard = Yard::new().with("YARDARM_MANAGER_AGENT", "scripted").running();
    let gate = yard.gate("gate");
    let result = |total| format!(r#"echo '{{"type":"result","total_cost_usd":{total}}}'"#);
    yard.install_stand_in(&format!("read line; {}; {gate}; {}; read line", result(1), result(3)));
    let id = yard.new_task("claude", "go");
    assert_eq!(yard.wait(&id)["cost_usd"], 1.0);
    yard.crash_and_restart();
    gate.open();
    yard.until_task(&id, |task| task["cost_usd"] == 3.0);
}

#[test]
fn a_reply_belongs_to_its_own_message() {
    let yard = Yard::new().running();
    let id = yard.shell("true");
    let say = |script| {
        yard.request(Method::POST, &format!("/api/chats/{id}/messages")).json(&json!({ "message": script })).send()
    };
    let sent = ["echo first", "echo second"].map(|script| say(script).unwrap().json::<Value>().unwrap());
    yard.wait(&id);
    let reply = |message: &str| yard.request(Method::GET, &format!("/api/chats/{id}/messages/{message}/reply"));
    assert_eq!(
        sent.map(|sent| reply(text(&sent["message"])).send().unwrap().json::<Value>().unwrap()["reply"].take()),
        ["first", "second"]
    );
    assert_eq!(crate::api::refusal(reply("m_000000000000")).0, 404);
}

fn with_repo() -> (Yard, Repo) {
    let yard = Yard::new().running();
    let repo = Repo::new(&yard, "repo", "main");
    yard.ok(&["project", "edit", "app", "--repo", repo.path()]);
    (yard, repo)
}

#[test]
fn commits_come_back_from_a_dead_runner_and_stray_ones_are_reported() {
    let (yard, repo) = with_repo();
    let task = yard.wait(&yard.shell(&format!("{COMMIT}; kill -9 $PPID; tail -f /dev/null")));
    let id = text(&task["id"]);
    assert_eq!(
        (&task["status"], repo.git(&["rev-list", "--count", text(&task["branch"])])),
        (&json!("failed"), "4".into())
    );
    yard.ok(&["task", "send", id, "git checkout -qb redo origin/main && git commit --allow-empty -qm other"]);
    assert!(text(&yard.wait(id)["push_problem"]).contains("do not build on the task's branch"));
}

#[test]
fn a_refused_push_can_be_tried_again_and_a_stuck_one_gives_way_to_stop() {
    let (yard, repo) = with_repo();
    let task = yard.wait(&yard.shell(COMMIT));
    let (id, branch) = (text(&task["id"]), text(&task["branch"]));
    assert_eq!(yard.refused(&["task", "push", id])["cause"], "wrong_state");
    repo.git(&["checkout", "-q", branch]);
    yard.ok(&["task", "send", id, COMMIT]);
    assert!(text(&yard.wait(id)["push_problem"]).contains("yardarm task push"));
    repo.git(&["checkout", "-q", "main"]);
    assert_eq!(yard.ok(&["task", "push", id])["pushed_commit"], repo.git(&["rev-parse", branch]));

    let gate = yard.gate("gate");
    yard.install_stand_in(&format!("{gate}; tail -f /dev/null"));
    std::fs::rename(yard.path("claude"), repo.0.join(".git/hooks/pre-receive")).unwrap();
    yard.ok(&["task", "send", id, COMMIT]);
    gate.open();
    yard.ok(&["task", "stop", id]);
    assert!(text(&yard.wait(id)["push_problem"]).contains("was stopped"));
}
