use super::*;
use crate::agents::Adapter;

/// Plays a recorded stream, with each message after the first sent as a steer.
fn replay(name: &str) -> String {
    let path = format!("{}/tests/captures/claude/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let (mut claude, mut told, mut is_running) = (Claude::default(), format!("# {name}\n"), false);
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let event: Value = serde_json::from_str(line).unwrap();
        if let Some(uuid) = event["_stdin"]["uuid"].as_str() {
            claude
                .unread
                .insert(uuid.into(), std::mem::replace(&mut is_running, true).then(|| MessageId::from_bits(1)));
        }
        for signal in if line.starts_with("{\"_") { Vec::new() } else { claude.read(line) } {
            let shown = match signal {
                Signal::Report(Report::Session(_)) => continue,
                Signal::Report(Report::Entry(it)) => {
                    format!("{:?} {} {:?}", it.kind, it.tool.unwrap_or_default(), it.text)
                }
                Signal::Report(Report::Usage(it)) => {
                    format!("spent {:?}", it.steps.unwrap().into_values().map(|it| it.cost).sum::<u64>())
                }
                Signal::Blocked(it) => format!("blocked {:?}, timed {}: {}", it.cause, it.until.is_some(), it.reason),
                Signal::Report(Report::Ended { outcome, text }) => {
                    is_running = false;
                    format!("ended {outcome:?}: {text}")
                }
                other => format!("{other:?}"),
            };
            told += &format!("{}\n", shown[..shown.floor_char_boundary(90)].trim_end());
        }
    }
    told
}

#[test]
fn recorded_streams() {
    let names = "basic-turn steer interrupt subagent background-task retry-recovers error-401 error-429 error-529 \
                 error-not-logged-in error-unknown-session rate-limit-rejected";
    insta::assert_snapshot!(Vec::from_iter(names.split_whitespace().map(replay)).join("\n"));
}

#[test]
fn half_a_character_does_not_lose_the_result() {
    let signals = Claude::default().read(r#"{"type":"result","result":"cut \ud83d, kept \\ud83d 😀"}"#);
    assert_eq!(signals, [Signal::ended(Outcome::Completed, "cut \u{fffd}, kept \\ud83d 😀")]);
}

#[test]
fn streamed_text_is_never_cut_inside_a_word() {
    let mut claude = Claude::default();
    let mut delta =
        |text| claude.read(&json!({ "type": "stream_event", "event": { "delta": { "text": text } } }).to_string());
    assert_eq!(delta("the key is sk-"), [Signal::Delta("the key is ".into())]);
    assert_eq!(delta("abc"), []);
    assert_eq!(delta("def 好"), [Signal::Delta("sk-abcdef 好".into())]);
}
