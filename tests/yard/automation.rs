//! API tokens, public events, operations over NATS, and metrics.

use std::io::BufRead;
use std::process::{Command, Stdio};

use futures_util::StreamExt;
use reqwest::Method;

use crate::api::refusal;
use crate::harness::*;

fn token(yard: &Yard, options: &[&str]) -> String {
    text(&yard.ok(&[&["token", "create"], options].concat())["token"]).into()
}

/// Reads the event stream from its start, up to an event whose subject ends so.
fn published(nats: &NatsServer, last: &str) -> Vec<Value> {
    let read = async {
        let context = async_nats::jetstream::new(async_nats::connect(nats.url()).await.unwrap());
        // The yard would make the same stream.
        let config = async_nats::jetstream::stream::Config {
            name: "YARDARM_EVENTS".into(),
            subjects: vec!["yardarm.events.>".into()],
            ..Default::default()
        };
        let stream = context.get_or_create_stream(config).await.unwrap();
        let consumer =
            stream.create_consumer(async_nats::jetstream::consumer::pull::OrderedConfig::default()).await.unwrap();
        let (mut messages, mut events) = (consumer.messages().await.unwrap(), Vec::new());
        loop {
            let message = messages.next().await.unwrap().unwrap();
            let event: Value = serde_json::from_slice(&message.payload).unwrap();
            assert_eq!(*message.subject, format!("yardarm.events.{}", text(&event["subject"])));
            events.push(event);
            if message.subject.ends_with(last) {
                return events;
            }
        }
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(PATIENCE, read).await.unwrap() })
}

#[test]
fn a_token_reaches_only_its_scope_and_only_until_it_is_revoked() {
    let mut yard = Yard::new().running();
    yard.ok(&["project", "add", "other"]);
    let (own, foreign) =
        (yard.shell("true"), yard.ok(&["task", "new", "other", "true", "--agent", "shell"])["id"].take());
    let tokens = [
        token(&yard, &["reader"]),
        token(&yard, &["writer", "--scope", "write"]),
        token(&yard, &["app", "--scope", "write", "--project", "app"]),
    ];
    yard.crash_and_restart();
    let status = |token: &str, route: &str, body: &Value| {
        let (method, path) = route.split_once(' ').unwrap();
        yard.anonymous(method.parse().unwrap(), path).bearer_auth(token).json(body).send().unwrap().status().as_u16()
    };
    let (none, shell) = (json!({}), |project| json!({ "project": project, "prompt": "true", "agent": "shell" }));
    for (route, body, expected) in [
        (format!("GET /api/tasks/{own}"), &none, [200, 200, 200]),
        (format!("GET /api/chats/{}/lines", text(&foreign)), &none, [200, 200, 404]),
        ("POST /api/tasks/wait".into(), &json!({ "tasks": [own] }), [200, 200, 200]),
        ("POST /api/tasks".into(), &shell("app"), [403, 200, 200]),
        ("POST /api/tasks".into(), &shell("other"), [403, 200, 404]),
        ("POST /api/chats/coordinator/messages".into(), &json!({ "message": "hello" }), [403, 200, 404]),
        ("GET /api/stream".into(), &none, [200, 200, 403]),
        ("GET /metrics".into(), &none, [200, 200, 403]),
        (format!("POST /api/tasks/{own}/done"), &none, [403; 3]),
        ("POST /api/tokens".into(), &json!({ "name": "mine" }), [403; 3]),
        ("POST /api/sign-in-links".into(), &none, [403; 3]),
        ("PATCH /api/projects/app".into(), &none, [403; 3]),
        ("PUT /api/settings/model".into(), &none, [403; 3]),
    ] {
        assert_eq!(tokens.each_ref().map(|token| status(token, &route, body)), expected, "{route}");
    }
    let confined = |path| yard.anonymous(Method::GET, path).bearer_auth(&tokens[2]).send().unwrap().text().unwrap();
    assert!(!(confined("/api/tasks") + &confined("/api/events?after=0")).contains(text(&foreign)));
    let mcp = yard
        .anonymous(Method::POST, "/mcp")
        .bearer_auth(&tokens[0])
        .header("accept", "application/json, text/event-stream");
    let tools = mcp.json(&json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" })).send().unwrap().text().unwrap();
    assert!(tools.contains("\"list_tasks\"") && !tools.contains("\"create_task\""), "{tools}");

    yard.ok(&["token", "revoke", "reader"]);
    assert_eq!(refusal(yard.anonymous(Method::GET, "/api/tasks").bearer_auth(&tokens[0])).0, 401);
    let stored =
        String::from_utf8(yard.run(&["log", "export"], b"").stdout).unwrap() + &yard.ok(&["token", "list"]).to_string();
    assert!(tokens.iter().all(|token| !stored.contains(token)));
}

#[test]
fn a_sqlite_yard_publishes_every_event_through_an_outage_as_watch_prints_them() {
    let yard = Yard::new();
    let nats = yard.nats("");
    let mut yard = yard.with("YARDARM_AUTOMATION_NATS_URL", nats.url()).running();
    let mut watch = yard.command(&["watch", "--json", "--after", "0"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut watched = std::io::BufReader::new(watch.stdout.take().unwrap()).lines();
    let first = watched.next();
    let id = yard.shell("echo private-words; exit 1");
    published(&nats, &format!("{id}.turn_failed"));

    let port = nats.port;
    drop(nats);
    yard.ok(&["task", "send", &id, "true"]);
    yard.wait(&id);
    yard.crash_and_restart();
    let nats = yard.nats(&format!("port: {port}"));
    yard.ok(&["task", "done", &id]);

    let events = published(&nats, ".done");
    let watched = first
        .into_iter()
        .chain(watched)
        .take(events.len())
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_eq!(Vec::from_iter(watched), events);
    watch.kill().and_then(|()| watch.wait()).unwrap();
    let of_task = Vec::from_iter(
        events.iter().filter(|event| event["data"]["id"] == id).map(|event| text(&event["data"]["event"])),
    );
    assert_eq!(of_task, ["created", "turn_started", "turn_failed", "turn_started", "turn_finished", "done"]);
    assert!(!json!(events).to_string().contains("private-words"));
}

#[test]
fn the_manuals_example_runs_with_the_python_client() {
    let yard = Yard::new();
    let nats = yard.nats("");
    let yard = yard.with("NATS_URL", nats.url()).running();
    // The yard answers requests from before it publishes its first event.
    published(&nats, ".created");
    let run = |token: String| {
        let root = env!("CARGO_MANIFEST_DIR");
        let mut python = Command::new(format!("{root}/tests/python/venv/bin/python"));
        python.env_clear().env("NATS_URL", nats.url()).env("YARDARM_TOKEN", token);
        let output = python.args([&format!("{root}/docs/run_task.py"), "app", "echo $((6 * 7))"]).output();
        let output = output.expect("run `./yard test`, which installs nats-py");
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let printed = "yardarm.task.created\nyardarm.task.turn_started\nyardarm.task.turn_finished\nidle 42\n";
    assert_eq!(run(token(&yard, &["writer", "--scope", "write", "--project", "app"])), printed);
    assert!(run(token(&yard, &["reader"])).contains("create_task is not yours to call"));
    assert!(run("made-up".into()).contains("not signed in"));
}

#[test]
fn metrics_count_tasks_and_spans_carry_the_root() {
    let yard = Yard::new().with("YARDARM_LOG", "debug").running();
    let task = yard.wait(&yard.shell("false"));
    let span = format!("turn{{chat={} root={}}}", text(&task["id"]), task["created"]);
    yard.await_output(|line| line.contains(&span));
    let metrics = yard.request(Method::GET, "/metrics").send().unwrap().text().unwrap();
    for line in [
        "yardarm_tasks{status=\"failed\"} 1",
        "yardarm_tasks{status=\"idle\"} 0",
        "yardarm_slots 4",
        "# TYPE yardarm_log_commits_total counter",
    ] {
        assert!(metrics.lines().any(|known| known == line), "{line} in {metrics}");
    }
    assert_eq!(refusal(yard.anonymous(Method::GET, "/metrics")).0, 401);
}
