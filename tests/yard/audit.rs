//! Exports, verification, replay and backups.

use crate::crash::board;
use crate::harness::*;

fn export(yard: &Yard, options: &[&str]) -> String {
    let output = yard.run(&[&["log", "export"], options].concat(), b"");
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn events(export: &str) -> Vec<Value> {
    export.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// With a failed task, a finished one whose prompt is a blob, and a queued one. Nothing moves in it.
fn with_history() -> (Yard, [String; 3]) {
    let mut yard = Yard::new().running();
    yard.ok(&["project", "edit", "app", "--env", "KEY=sealed-value"]);
    let ended = ["echo é; false".into(), format!("true # {}", "x".repeat(100_000))]
        .map(|script| text(&yard.wait(&yard.shell(&script))["id"]).to_owned());
    yard.ok(&["stop", "--all"]);
    let queued = yard.shell("echo ${KEY:+has the key}");
    yard.until(|| (!["starting", "working"].contains(&text(&yard.get("/api/chats/app")["status"]))).then_some(()));
    yard.crash_and_restart();
    yard.crash_and_restart();
    let [failed, finished] = ended;
    (yard, [failed, finished, queued])
}

#[test]
fn verify_names_the_first_altered_missing_or_reordered_event() {
    let (mut yard, _) = with_history();
    let (whole, head) = (export(&yard, &[]), yard.ok(&["log", "verify"]));
    let lines = Vec::from_iter(whole.lines());
    let verdict = |lines: Vec<&str>, options: &[&str]| {
        let output = yard.run(&[&["log", "verify", "--file", "-"], options].concat(), lines.join("\n").as_bytes());
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    let says = |lines: Vec<&str>, options: &[&str], words: &str| {
        let (is_sound, said) = verdict(lines, options);
        assert!(!is_sound && said.contains(words), "{said}");
    };
    let spoken = lines.iter().position(|line| line.contains("echo é")).unwrap();
    let altered = lines[spoken].replace("echo é", "echo e");
    says(
        [&lines[..spoken], &[&altered], &lines[spoken + 1..]].concat(),
        &[],
        &format!("Event {} has been altered", spoken + 1),
    );
    says([&lines[..4], &lines[5..]].concat(), &[], "Event 5 is missing");
    says([&lines[..4], &[lines[5], lines[4]], &lines[6..]].concat(), &[], "Event 5 is out of order");
    says([&lines[..4], &["{oops"]].concat(), &[], "Line 5 is not an exported event");
    says(lines[..9].to_vec(), &["--head", text(&head["head"])], "cut short");
    let as_saved_on_windows = format!("\u{feff}{}\r\n\r\n", lines.join(" \r\n"));
    assert!(verdict(vec![&as_saved_on_windows], &["--head", text(&head["head"])]).1.contains(text(&head["head"])));

    yard.ok(&["resume"]);
    assert_ne!(yard.ok(&["log", "verify", "--head", text(&head["head"])]), head);
    yard.kill();
    for (tampering, words) in [
        ("DELETE FROM blobs", "long text"),
        ("UPDATE events SET who = 'yard', time = 1 WHERE position = 7", "Event 7 has been altered"),
        ("DELETE FROM events WHERE position = 3", "Event 3 is missing"),
    ] {
        crate::log::query(&yard.data("log.db"), tampering);
        assert!(text(&yard.refused(&["log", "verify"])["reason"]).contains(words), "{tampering}");
    }
}

#[test]
fn state_diff_and_why_agree_on_a_live_yard_a_stopped_one_and_an_export() {
    let (mut yard, [failed, finished, queued]) = with_history();
    let whole = export(&yard, &[]);
    std::fs::write(yard.path("log.jsonl"), &whole).unwrap();
    let find = |kind: &str, task: &str| {
        events(&whole).into_iter().find(|it| it["kind"] == kind && text(&it["stream"]).ends_with(task)).unwrap()
    };
    let (started, created) =
        (find("turn.agent_started", &failed)["position"].to_string(), find("task.created", &failed));
    let told = events(&whole).into_iter().find(|it| it["kind"] == "message.received" && it["who"] == failed).unwrap()["position"].to_string();
    let audit = |yard: &Yard, source: &[&str]| {
        let commands = [
            &["log", "state"][..],
            &["log", "state", "--at", &started],
            &["log", "diff", &started],
            &["log", "why", &told],
        ];
        commands.map(|command| yard.ok(&[command, source].concat()))
    };

    let [now, then, diff, why] = audit(&yard, &[]);
    assert_eq!(now["tasks"], yard.get("/api/tasks"));
    assert_eq!((list(then["tasks"].clone()).len(), &then["tasks"][0]["status"]), (1, &json!("working")));
    assert_eq!(yard.get(&format!("/api/log/state?at={started}")), then);
    let change = |id: &str| list(diff.clone()).into_iter().find(|it| it["id"] == id).unwrap();
    assert_eq!(change(&failed)["fields"]["status"], json!(["working", "failed"]));
    assert_eq!([&finished, &queued].map(|id| change(id)["change"].take()), ["added", "added"]);
    let kinds = Vec::from_iter(why.as_array().unwrap().iter().map(|event| text(&event["kind"])));
    assert_eq!(kinds, ["message.received", "turn.ended", "turn.started", "message.received", "task.created"]);
    assert_eq!((&why[4], yard.get(&format!("/api/log/events/{told}/causes"))), (&created, why.clone()));

    let time = chrono::DateTime::from_timestamp_millis(created["time"].as_i64().unwrap() - 1).unwrap().to_rfc3339();
    assert_eq!(yard.ok(&["log", "state", "--at", &time])["tasks"], json!([]));
    assert_eq!(yard.refused(&["log", "state", "--at", "999999"])["cause"], "not_found");
    assert_eq!(yard.run(&["log", "state", "--at", "2027-01-02 10:00"], b"").status.code(), Some(2));

    let live = [now, then, diff, why];
    yard.kill();
    assert!(audit(&yard, &[]) == live && audit(&yard, &["--file", "log.jsonl"]) == live);

    let of_task = export(&yard, &["--task", &failed]);
    assert!(of_task.contains("echo é") && of_task.contains("slot.granted") && !of_task.contains(&finished));
    assert_eq!(events(&export(&yard, &["--project", "app", "--kind", "task.created"])).len(), 3);
    assert_eq!(events(&export(&yard, &["--since", "3", "--until", "5", "--file", "log.jsonl"])), events(&whole)[2..5]);
    assert!(
        events(&export(&yard, &["--root", &created["position"].to_string()]))
            .iter()
            .all(|it| it["root"] == created["position"])
    );
}

#[test]
fn an_export_is_imported_whole_or_not_at_all() {
    let (yard, [.., queued]) = with_history();
    let (whole, mut copy) = (export(&yard, &[]), Yard::new());
    assert!(!whole.contains("sealed-value"));
    assert_eq!(yard.run(&["log", "import", "-"], whole.as_bytes()).status.code(), Some(1));
    for bad in [whole.replace("echo é", "echo e"), export(&yard, &["--kind", "task"]), String::new()] {
        assert!(!copy.run(&["log", "import", "-"], bad.as_bytes()).status.success() && !copy.data("log.db").exists());
    }
    assert_eq!(copy.ok_with_stdin(&["log", "import", "-"], &whole), yard.ok(&["log", "verify"]));
    copy.start();
    assert!(board(&copy)[3] == board(&yard)[3]);
    copy.ok(&["project", "edit", "app", "--env", "KEY=set-again"]);
    copy.ok(&["resume"]);
    assert_eq!(copy.wait(&queued)["reply"], "has the key");
}

#[test]
fn a_running_yard_is_backed_up_and_restored_with_its_secrets() {
    let (yard, [.., queued]) = with_history();
    let (file, mut copy) = (yard.path("yard.tar"), Yard::new());
    let file = file.to_str().unwrap();
    let head = yard.ok(&["backup", file]);
    yard.refused(&["backup", file]);
    assert_eq!(yard.refused(&["restore", file])["cause"], "already_exists");
    let bytes = std::fs::read(file).unwrap();
    for bad in [&bytes[..bytes.len() / 2], b"not a backup"] {
        std::fs::write(copy.path("bad.tar"), bad).unwrap();
        assert!(text(&copy.refused(&["restore", "bad.tar"])["reason"]).contains("cannot be read as a Yardarm backup"));
    }

    assert_eq!(copy.ok(&["restore", file]), head);
    copy.start();
    assert!(board(&copy)[3] == board(&yard)[3]);
    copy.ok(&["resume"]);
    assert_eq!(copy.wait(&queued)["reply"], "has the key");
}

#[test]
fn views_are_rebuilt_under_a_running_yard_and_a_stopped_one() {
    let (mut yard, _) = with_history();
    let before = board(&yard);
    for is_running in [true, false] {
        crate::log::query(&yard.data("views.db"), "DELETE FROM lines");
        assert!(board(&yard) != before);
        if !is_running {
            yard.kill();
        }
        let output = yard.run(&["log", "rebuild"], b"");
        assert!(output.status.success() && String::from_utf8(output.stderr).unwrap().ends_with(" events\n"));
        if !is_running {
            yard.start();
        }
        assert!(board(&yard) == before);
    }
}

#[test]
fn a_restored_task_goes_on_from_its_pushed_branch() {
    let (yard, mut copy) = (Yard::new().running(), Yard::new());
    let repo = Repo::new(&yard, "repo", "main");
    yard.ok(&["project", "edit", "app", "--repo", repo.path()]);
    let work = "echo work >> work.txt && git add . && git commit -qm work";
    let id = yard.shell(work);
    yard.wait(&id);
    yard.ok(&["backup", "yard.tar"]);

    copy.ok(&["restore", yard.path("yard.tar").to_str().unwrap()]);
    copy.start();
    copy.ok(&["task", "send", &id, work]);
    assert_eq!(repo.file_of(&copy.wait(&id), "work.txt"), "work\nwork");
}
