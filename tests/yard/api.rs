//! REST, OpenAPI, the stream and MCP.

use reqwest::Method;
use reqwest::blocking::RequestBuilder;

use crate::harness::*;

pub fn refusal(request: RequestBuilder) -> (u16, String) {
    let response = request.send().unwrap();
    let (status, body) = (response.status().as_u16(), response.json::<Value>().unwrap());
    let fields = Vec::from_iter(body["error"].as_object().unwrap_or_else(|| panic!("{body}")).keys());
    assert_eq!(fields, ["cause", "fix", "reason"]);
    (status, text(&body["error"]["cause"]).into())
}

#[test]
fn bad_input_gets_the_one_error_shape_and_changes_nothing() {
    let yard = Yard::new().running();
    let position = yard.position();
    let task = |fields: &str| format!(r#"{{"project":"app",{fields}}}"#);
    let (invalid, missing, large) = ((400, "invalid_input"), (404, "not_found"), (413, "too_large"));
    for (route, body, expected) in [
        ("POST /api/tasks", "{not json".into(), invalid),
        ("POST /api/tasks", "[]".into(), invalid),
        ("POST /api/tasks", "[".repeat(100_000), invalid),
        ("POST /api/tasks", task(r#""prompt":7"#), invalid),
        ("POST /api/tasks", task(r#""prompt":" ""#), invalid),
        ("POST /api/tasks", task(r#""prompt":"x","agnet":"shell""#), invalid),
        ("POST /api/tasks", task(r#""prompt":"x","agent":"hal""#), invalid),
        ("POST /api/tasks", task(r#""prompt":"x","model":"--help""#), invalid),
        ("POST /api/tasks", task(r#""prompt":"x","runs_on":"mars""#), invalid),
        ("POST /api/tasks", task(&format!(r#""prompt":"x","title":"{}""#, "x".repeat(201))), large),
        ("POST /api/tasks", task(&format!(r#""prompt":"{}""#, "x".repeat(3 << 20))), large),
        ("POST /api/tasks", " ".repeat((8 << 20) + 1), large),
        ("POST /api/tasks", r#"{"project":"nope","prompt":"x"}"#.into(), missing),
        ("POST /api/tasks/batch", task(r#""tasks":[{"prompt":"fine"},{"prompt":""}]"#), invalid),
        ("POST /api/tasks/wait", r#"{"tasks":["t_000000000000"]}"#.into(), missing),
        ("POST /api/tasks/t_000000000000/stop", String::new(), missing),
        ("POST /api/chats/coordinator/stop", String::new(), (409, "wrong_state")),
        ("GET /api/tasks/%00'", String::new(), missing),
        ("GET /api/tasks/%ff", String::new(), invalid),
        ("GET /api/tasks?limit=many", String::new(), invalid),
        ("GET /api/tasks?status=asleep", String::new(), invalid),
        ("GET /api/stream?after=soon", String::new(), invalid),
        ("GET /api/nothing", String::new(), missing),
        ("PUT /api/settings/local_slots", r#"{"value":"0"}"#.into(), invalid),
        ("PUT /api/settings/colour", r#"{"value":"red"}"#.into(), missing),
        ("DELETE /api/tasks", String::new(), (405, "invalid_input")),
    ] {
        let (method, path) = route.split_once(' ').unwrap();
        let shown = format!("{route} {}", &body[..body.len().min(80)]);
        let (status, cause) = refusal(yard.request(method.parse().unwrap(), path).body(body));
        assert_eq!((status, &*cause), expected, "{shown}");
    }
    assert_eq!(yard.position(), position);
    assert_eq!(yard.run(&["task", "frobnicate"], b"").status.code(), Some(2));
}

#[test]
fn a_request_repeated_under_its_key_happens_once_even_after_a_crash() {
    let mut yard = Yard::new().running();
    yard.ok(&["pause"]);
    let requests = [
        ("/api/projects", json!({ "name": "twice" })),
        ("/api/tasks", json!({ "project": "app", "prompt": "one" })),
        (
            "/api/tasks/batch",
            json!({ "project": "app", "common_prompt": "Shared.", "tasks": [{ "prompt": "two" }, { "prompt": "three" }] }),
        ),
        ("/api/chats/coordinator/messages", json!({ "message": "hello" })),
    ];
    for _ in 0..2 {
        for (path, body) in requests.iter().chain(&requests) {
            let response = yard.request(Method::POST, path).header("idempotency-key", "k").json(body).send().unwrap();
            assert!(response.status() == 200 && response.headers().contains_key("yardarm-position"), "{path}");
        }
        yard.crash_and_restart();
    }
    let tasks = list(yard.get("/api/tasks"));
    assert_eq!(Vec::from_iter(tasks.iter().map(|task| text(&task["title"]))), ["three", "two", "one"]);
    assert_eq!(yard.texts(text(&tasks[0]["id"]), "message"), ["Shared.\n\nthree"]);
    assert_eq!(yard.texts("coordinator", "message"), ["hello"]);
}

#[test]
fn the_stream_resumes_with_no_gap_and_no_repeat() {
    let mut yard = Yard::new().running();
    let gate = yard.gate("gate");
    let mut last_id = Stream::open(&yard, None).next().0.unwrap();
    let id = yard.shell(&format!("for i in $(seq 20); do echo $i; sleep 0.01; done; {gate}; echo end"));
    let (mut printed, mut has_crashed) = (String::new(), false);
    // A new connection for every id.
    'task: loop {
        let mut stream = Stream::open(&yard, Some(last_id));
        loop {
            let (event_id, event) = stream.next();
            if event["line"]["kind"] == "output" {
                printed += text(&event["line"]["text"]);
            }
            if event["task"]["id"] == id && event["task"]["status"] == "idle" {
                break 'task;
            }
            if let Some(event_id) = event_id {
                assert!(event_id > last_id);
                last_id = event_id;
                break;
            }
        }
        if printed.ends_with("20\n") && !std::mem::replace(&mut has_crashed, true) {
            yard.kill();
            gate.open();
            yard.start();
        }
    }
    assert_eq!(printed, (1..=20).map(|number| format!("{number}\n")).collect::<String>() + "end\n");
    assert_eq!(Stream::open(&yard, Some(1 << 40)).next().1["type"], "reset");
}

#[tokio::test]
async fn mcp_serves_the_owners_operations() {
    let yard = tokio::task::spawn_blocking(|| Yard::new().running()).await.unwrap();
    let client = reqwest::Client::builder().tls_certs_only([]).no_proxy().build().unwrap();
    let call = async |method: &str, params: Value| {
        let request = client.post(format!("{}/mcp", yard.url)).bearer_auth(yard.token());
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let response =
            request.header("accept", "application/json, text/event-stream").json(&body).send().await.unwrap();
        response.json::<Value>().await.unwrap()["result"].take()
    };
    let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
    assert_eq!(call("initialize", hello).await["serverInfo"]["name"], "yard");
    let tools = call("tools/list", json!({})).await.to_string();
    assert!(tools.contains("\"create_task\"") && !tools.contains("\"ask_user\""));

    let output = |result: &Value| serde_json::from_str::<Value>(text(&result["content"][0]["text"])).unwrap();
    let listed = call("tools/call", json!({ "name": "list_projects" })).await;
    assert_eq!(output(&listed)[0]["name"], "app");
    let refused = call("tools/call", json!({ "name": "finish", "arguments": { "summary": "x" } })).await;
    assert_eq!((&refused["isError"], &output(&refused)["error"]["cause"]), (&json!(true), &json!("forbidden")));
}

#[test]
fn the_openapi_file_is_current() {
    let served = serde_json::to_string_pretty(&Yard::new().running().get("/api/openapi.json")).unwrap() + "\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/openapi.json");
    if std::env::var_os("YARDARM_UPDATE_GENERATED").is_some() {
        std::fs::write(path, &served).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == served, "docs/openapi.json is stale: run `./yard generate`");
}
