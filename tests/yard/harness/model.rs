//! A scripted Anthropic API on loopback, for the real Claude Code to talk to.

use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use super::{Value, json, list};

/// What Claude Code charges for one answer of `claude-opus-5-5`, given the usage that each reports.
pub const CALL_COST: f64 = 0.00125;

/// One request to the model.
#[derive(Clone, Debug)]
pub struct Ask {
    /// `coordinator`, `captain` or `task`.
    pub role: &'static str,
    pub model: String,
    pub tools: Vec<String>,
    /// What it has been told since its last final answer.
    pub prompt: String,
    /// The results of the tools that it has called since then.
    pub results: Vec<String>,
    /// The whole conversation, as JSON.
    pub history: String,
}

pub enum Step {
    Say(String),
    Call(String, Value),
    Refuse(u16, Vec<(&'static str, String)>),
}

pub fn say(text: impl Into<String>) -> Step {
    Step::Say(text.into())
}

pub fn tool(name: &str, input: Value) -> Step {
    Step::Call(format!("mcp__yard__{name}"), input)
}

pub fn bash(command: impl ToString) -> Step {
    Step::Call("Bash".into(), json!({ "command": command.to_string() }))
}

impl Ask {
    /// The step that follows those already taken, and after the last of them a plain answer.
    pub fn steps(&self, steps: impl IntoIterator<Item = Step>) -> Step {
        steps.into_iter().nth(self.results.len()).unwrap_or_else(|| say("ok"))
    }

    pub fn result(&self, index: usize) -> Value {
        self.results.get(index).and_then(|result| serde_json::from_str(result.lines().next()?).ok()).unwrap_or_default()
    }

    fn read(request: &Value) -> Self {
        let system = request["system"].to_string();
        let roles = [("You are the Coordinator", "coordinator"), ("You are a project's Captain", "captain")];
        let role = roles.iter().find(|(heading, _)| system.contains(heading)).map_or("task", |(_, role)| role);
        let blocks = |content: &Value| content.as_array().cloned().unwrap_or(vec![json!({ "text": content })]);
        let (mut prompt, mut results) = (String::new(), Vec::new());
        for message in list(request["messages"].clone()) {
            let content = blocks(&message["content"]);
            if message["role"] == "assistant" && content.iter().all(|block| block["type"] != "tool_use") {
                (prompt, results) = Default::default();
            }
            for block in content.iter().filter(|_| message["role"] != "assistant") {
                match block["text"].as_str() {
                    Some(text) => prompt += text,
                    None => {
                        results.push(blocks(&block["content"]).iter().filter_map(|it| it["text"].as_str()).collect())
                    }
                }
            }
        }
        let tools =
            request["tools"].as_array().into_iter().flatten().map(|tool| super::text(&tool["name"]).into()).collect();
        Self {
            role,
            model: super::text(&request["model"]).into(),
            tools,
            prompt,
            results,
            history: request["messages"].to_string(),
        }
    }
}

pub struct Model {
    pub url: String,
    asks: Arc<Mutex<Vec<Ask>>>,
}

impl Model {
    /// The script may block, to keep a turn open.
    pub fn new(script: impl Fn(&Ask) -> Step + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let model = Self { url: format!("http://{}", listener.local_addr().unwrap()), asks: Arc::default() };
        let (script, asks) = (Arc::new(script), model.asks.clone());
        let answer = move |axum::Json(request): axum::Json<Value>| async move {
            let ask = Ask::read(&request);
            // Titles and summaries come with no tools.
            if ask.tools.is_empty() {
                return respond(&request, say("ok"));
            }
            asks.lock().unwrap().push(ask.clone());
            respond(&request, tokio::task::spawn_blocking(move || script(&ask)).await.unwrap())
        };
        let router = axum::Router::new().route("/v1/messages", axum::routing::post(answer));
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async { axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), router).await })
        });
        model
    }

    pub fn asks(&self, role: &str) -> Vec<Ask> {
        self.asks.lock().unwrap().iter().filter(|ask| ask.role == role).cloned().collect()
    }
}

fn respond(request: &Value, step: Step) -> Response {
    let id = uuid::Uuid::new_v4().simple();
    let (start, deltas, stop_reason): (_, Vec<Value>, _) = match step {
        Step::Say(text) => {
            let words = text.split_inclusive(' ').map(|word| json!({ "type": "text_delta", "text": word }));
            (json!({ "type": "text", "text": "" }), words.collect(), "end_turn")
        }
        Step::Call(name, input) => {
            let start = json!({ "type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {} });
            (start, vec![json!({ "type": "input_json_delta", "partial_json": input.to_string() })], "tool_use")
        }
        Step::Refuse(status, headers) => {
            let kinds = [(401, "authentication_error"), (429, "rate_limit_error"), (529, "overloaded_error")];
            let kind = kinds.iter().find(|(known, _)| *known == status).map_or("invalid_request_error", |it| it.1);
            let headers: HeaderMap =
                headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
            let error = json!({ "type": "error", "error": { "type": kind, "message": format!("scripted {status}") } });
            return (StatusCode::from_u16(status).unwrap(), headers, axum::Json(error)).into_response();
        }
    };
    let usage = json!({ "input_tokens": 100, "cache_creation_input_tokens": 50, "cache_read_input_tokens": 1000, "output_tokens": 1 });
    let message = json!({
        "id": format!("msg_{id}"), "type": "message", "role": "assistant", "model": request["model"], "content": [], "usage": usage,
    });
    let mut events = vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": start }),
    ];
    events.extend(deltas.iter().map(|delta| json!({ "type": "content_block_delta", "index": 0, "delta": delta })));
    events.extend([
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "usage": { "output_tokens": 20 }, "delta": { "stop_reason": stop_reason } }),
        json!({ "type": "message_stop" }),
    ]);
    let body: String =
        events.iter().map(|event| format!("event: {}\ndata: {event}\n\n", super::text(&event["type"]))).collect();
    ([("content-type", "text/event-stream")], body).into_response()
}
