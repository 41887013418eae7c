use std::path::Path;

use reqwest::Method;

use crate::harness::*;

pub const LEAK: &str = "leaked-string-7d41c0";

/// Outside chats' folders, where agents keep files of their own.
pub fn files_with_leak(folder: &Path) -> String {
    let grep =
        std::process::Command::new("grep").args(["-rl", "--exclude-dir=chats", LEAK]).arg(folder).output().unwrap();
    assert!(grep.stderr.is_empty(), "{grep:?}");
    String::from_utf8(grep.stdout).unwrap()
}

#[test]
fn a_leaked_string_is_erased_from_every_file_and_the_chain_holds() {
    for is_running in [true, false] {
        let mut yard = Yard::new().running();
        let gate = yard.gate("gate");
        let (leaky, running) =
            (yard.shell(&format!("echo fine; sleep 0.1; echo {LEAK}")), yard.shell(&format!("{gate}; echo on")));
        yard.ok(&["task", "send", &leaky, &format!("true # {} {LEAK}", "x".repeat(100_000))]);
        yard.wait(&leaky);
        let head = yard.ok(&["log", "verify"])["head"].take();
        assert_eq!(yard.refused(&["log", "erase", "--text", "fine"])["cause"], "invalid_input");
        if !is_running {
            yard.kill();
        }
        let report = yard.ok_with_stdin(&["log", "erase", "--text", "-"], &format!("{LEAK}\n"));
        assert_eq!((files_with_leak(&yard.data("")), &report["events_still_holding_it"]), (String::new(), &json!([])));
        assert_eq!(crate::log::query(&yard.data("log.db"), "SELECT hash FROM blobs"), [""; 0]);
        yard.ok(&["log", "verify", "--head", text(&head)]);
        if !is_running {
            yard.start();
        }

        assert_eq!(
            (yard.task(&leaky)["title"].take(), yard.texts(&leaky, "message")),
            (json!("[erased]"), vec!["[erased]".into(); 2])
        );
        assert!(yard.output(&leaky).ends_with("[erased]"));
        gate.open();
        assert_eq!(yard.wait(&running)["reply"], "on");
    }
}

#[test]
fn a_deleted_projects_text_goes_and_its_spend_stays() {
    let yard = Yard::new().with("YARDARM_MANAGER_AGENT", "scripted").running();
    yard.install_stand_in(&format!(r#"read line; echo '{{"type":"result","total_cost_usd":2,"result":"{LEAK}"}}'"#));
    yard.ok(&["project", "add", "kept"]);
    let kept = yard.ok(&["task", "new", "kept", "echo kept words", "--agent", "shell"])["id"].take();
    let task = yard.wait(&yard.new_task("claude", LEAK));
    let all_rest = || list(yard.get("/api/chats")).iter().all(|chat| chat["status"] == "idle");
    yard.until(|| (yard.texts("coordinator", "message").concat().contains(LEAK) && all_rest()).then_some(()));

    assert_eq!(yard.refused(&["log", "erase", "--project", "app"])["cause"], "wrong_state");
    yard.ok(&["project", "delete", "app"]);
    yard.ok(&["log", "erase", "--project", "app"]);
    assert_eq!(files_with_leak(&yard.data("")), "");
    let workdir = Path::new(text(&task["workdir"]));
    assert!(workdir.is_dir() && !workdir.with_file_name("instructions.md").exists());
    assert!(
        yard.request(Method::GET, "/metrics").send().unwrap().text().unwrap().contains("yardarm_cost_usd_total 2\n")
    );
    assert_eq!(yard.wait(text(&kept))["reply"], "kept words");
    yard.ok(&["log", "verify"]);
}

#[test]
fn old_transcripts_expire_on_either_backend_and_messages_stay() {
    for on_jetstream in [false, true] {
        let yard = Yard::new();
        let nats = on_jetstream.then(|| yard.nats(""));
        let yard = nats.iter().fold(yard, |yard, nats| yard.with("NATS_URL", nats.url())).running();
        let id = yard.shell("seq 3; head -c 40000 /dev/zero | tr '\\0' x; seq 1000");
        yard.wait(&id);
        yard.ok(&["config", "set", "transcript_days", "1"]);
        yard.ok(&["log", "rebuild"]);
        assert!(yard.output(&id).starts_with("1\n2\n3\n"));

        yard.ok(&["config", "set", "transcript_days", "0"]);
        while !yard.output(&id).is_empty() {
            yard.get("/api/events?timeout_seconds=1");
        }
        let export = String::from_utf8(yard.run(&["log", "export", "--kind", "transcript"], b"").stdout).unwrap();
        assert!(export.contains("$erased") && !export.contains("$text"));
        yard.ok(&["log", "rebuild"]);
        assert_eq!((yard.lines(&id).len(), yard.texts(&id, "message").len()), (1, 1));
        yard.ok(&["log", "verify"]);
    }
}
