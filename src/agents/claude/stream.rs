//! Reads Claude Code's events. Unknown ones are passed over, and failures are told by events alone.

use serde_json::{Value, json};
use yardarm_actors::conversation::Report;
use yardarm_events::limits::{ENTRY_BYTES, RATE_LIMIT_DEFAULT_WAIT};
use yardarm_events::*;

use super::{Claude, Signal};

/// The CLI retries a rejected login for minutes. A few tries leave room for a token refresh.
const LOGIN_TRIES: u64 = 3;

impl Claude {
    pub(super) fn read_line(&mut self, line: &str, signals: &mut Vec<Signal>) {
        let Ok(event @ Value::Object(_)) = serde_json::from_str(&without_lone_surrogates(line)) else {
            return signals.push(Signal::entry(EntryKind::Output, Text::clipped(line, ENTRY_BYTES)));
        };
        let from_subagent = event["parent_tool_use_id"].is_string();
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => {
                // It comes back as an argument, so nothing but an id's characters may be in it.
                let is_id = |id: &&str| id.starts_with(char::is_alphanumeric) && !id.contains(char::is_control);
                let session = event["session_id"].as_str().filter(is_id);
                signals.extend(session.map(|session| Signal::Report(Report::Session(session.into()))));
            }
            ("system", "api_retry") => signals.push(retry(&event)),
            ("system", "background_tasks_changed") => {
                self.subagents_pending = items(&event["tasks"]).any(|task| text(&task["task_type"]).ends_with("agent"));
            }
            ("system", "compact_boundary") => {
                signals.push(Signal::entry(EntryKind::Notice, "The agent compacted its context."))
            }
            ("command_lifecycle", _) => self.receipt(&event, signals),
            ("stream_event", _) if !from_subagent => signals.extend(self.delta(&event["event"])),
            // The result that follows repeats the error's text.
            ("assistant", _) if event["error"].is_string() => self.api_error = Some(text(&event["error"]).into()),
            ("assistant", _) => {
                let entries = items(&event["message"]["content"]).filter_map(|block| said(block, from_subagent));
                signals.extend(entries.map(|entry| Signal::Report(Report::Entry(entry))));
            }
            ("user", _) => signals.extend(items(&event["message"]["content"]).filter_map(tool_result)),
            ("rate_limit_event", _) if event["rate_limit_info"]["status"] == "rejected" => {
                let resets = event["rate_limit_info"]["resetsAt"].as_i64();
                self.limit_resets = resets.map(|seconds| Timestamp(seconds.saturating_mul(1000)));
            }
            ("control_request", _) => signals.push(self.answer(&event)),
            ("result", _) => {
                signals.extend(usage(&event).map(|usage| Signal::Report(Report::Usage(usage))));
                signals.extend(self.result(&event));
            }
            _ => {}
        }
    }

    fn receipt(&mut self, event: &Value, signals: &mut Vec<Signal>) {
        self.gives_receipts = true;
        if event["state"] != "queued"
            && let Some(Some(steer)) = self.unread.remove(text(&event["command_uuid"]))
            && event["state"] == "started"
        {
            signals.push(Signal::Report(Report::Steered(steer)));
        }
    }

    fn delta(&mut self, event: &Value) -> Option<Signal> {
        if event["type"] == "content_block_start" {
            self.partial_word.clear();
        }
        self.partial_word.push_str(event["delta"]["text"].as_str()?);
        // Scripts such as Chinese have no spaces, and keys and tokens are ASCII.
        let (at, last) = self.partial_word.char_indices().rfind(|(_, it)| it.is_whitespace() || !it.is_ascii())?;
        Some(Signal::Delta(self.partial_word.drain(..at + last.len_utf8()).collect()))
    }

    fn answer(&self, event: &Value) -> Signal {
        let (id, request) = (&event["request_id"], &event["request"]);
        let response = match (text(&request["subtype"]), self.may_work) {
            ("can_use_tool", true) => json!({ "behavior": "allow", "updatedInput": request["input"] }),
            _ => json!({ "behavior": "deny", "message": "This is not available here." }),
        };
        let response = json!({ "subtype": "success", "request_id": id, "response": response });
        Signal::Write(json!({ "type": "control_response", "response": response }).to_string())
    }

    fn result(&mut self, event: &Value) -> Option<Signal> {
        let errors = Vec::from_iter(items(&event["errors"]).map(text)).join("\n");
        let said = event["result"].as_str().unwrap_or(&errors);
        let (api_error, limit_resets) = (self.api_error.take().unwrap_or_default(), self.limit_resets.take());
        if event["is_error"] != true {
            // A late steer or a subagent brings on another result, and the turn ends with that one.
            let more_follows = (self.gives_receipts && !self.unread.is_empty()) || self.subagents_pending;
            return (self.interrupted || !more_follows).then(|| Signal::ended(Outcome::Completed, said));
        }
        let blocked = |cause, until| Signal::Blocked(Block { cause, reason: said.into(), until });
        let status = event["api_error_status"].as_u64().unwrap_or(0);
        let lost_session =
            event["startup_failure_reason"] == "resume_target_not_found" || errors.contains("No conversation found");
        Some(match (&*api_error, status) {
            _ if lost_session => Signal::ended(Outcome::SessionLost, said),
            ("authentication_failed", _) | (_, 401) => blocked(BlockCause::SignedOut, None),
            ("rate_limit", _) | (_, 429) => {
                let now = Timestamp::now();
                let until = limit_resets.filter(|resets| *resets > now).unwrap_or(now + RATE_LIMIT_DEFAULT_WAIT);
                blocked(BlockCause::RateLimited, Some(until))
            }
            ("server_error", _) | (_, 500..) => Signal::ended(Outcome::Failed(Failure::Overloaded), said),
            _ if event["terminal_reason"] == "api_error" => Signal::ended(Outcome::Failed(Failure::ApiError), said),
            _ if said.is_empty() => Signal::ended(Outcome::Failed(Failure::AgentError), text(&event["subtype"])),
            _ => Signal::ended(Outcome::Failed(Failure::AgentError), said),
        })
    }
}

fn retry(event: &Value) -> Signal {
    let attempt = event["attempt"].as_u64().unwrap_or(1);
    if event["error"] == "authentication_failed" && attempt >= LOGIN_TRIES {
        let reason = "The model's API rejects Claude Code's login.".into();
        return Signal::Blocked(Block { cause: BlockCause::SignedOut, reason, until: None });
    }
    let problem =
        event["error_status"].as_u64().map_or("could not be reached".into(), |code| format!("answered {code}"));
    Signal::entry(EntryKind::Notice, format!("The model's API {problem}; trying again ({attempt})."))
}

fn said(block: &Value, from_subagent: bool) -> Option<Entry> {
    let entry = match text(&block["type"]) {
        "text" if !from_subagent => Entry::new(EntryKind::Text, text(&block["text"])),
        "thinking" if !from_subagent => Entry::new(EntryKind::Thinking, text(&block["thinking"])),
        "tool_use" => Entry {
            tool: Some(text(&block["name"]).into()),
            call: Some(text(&block["id"]).into()),
            ..Entry::new(EntryKind::ToolCall, block["input"].to_string())
        },
        _ => return None,
    };
    (!entry.text.as_str().trim().is_empty()).then_some(entry)
}

fn tool_result(block: &Value) -> Option<Signal> {
    let call = Some(block["tool_use_id"].as_str()?.to_owned());
    let parts = items(&block["content"]).map(|part| part["text"].as_str().unwrap_or("[not text]"));
    let output = block["content"].as_str().map_or_else(|| Vec::from_iter(parts).join("\n"), str::to_owned);
    let kind = if block["is_error"] == true { EntryKind::ToolError } else { EntryKind::ToolResult };
    Some(Signal::Report(Report::Entry(Entry { call, ..Entry::new(kind, output) })))
}

/// None when nothing was spent, so that an early failure's zero is not taken for a reset counter.
fn usage(result: &Value) -> Option<Usage> {
    let micros = |dollars: &Value| (dollars.as_f64().unwrap_or(0.0) * 1e6).round() as Micros;
    let step = |(model, used): (&String, &Value)| {
        let tokens = |name| used[name].as_u64().unwrap_or(0);
        let usage = ModelUsage {
            cost: micros(&used["costUSD"]),
            input_tokens: tokens("inputTokens"),
            cache_write_tokens: tokens("cacheCreationInputTokens"),
            cache_read_tokens: tokens("cacheReadInputTokens"),
            output_tokens: tokens("outputTokens"),
        };
        (model.clone(), usage)
    };
    let steps = result["model_usage_since_last_result"].as_object().map(|steps| steps.iter().map(step).collect());
    let usage = Usage { total: micros(&result["total_cost_usd"]), steps };
    (usage.total > 0 || usage.steps.as_ref().is_some_and(|steps| !steps.is_empty())).then_some(usage)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// JavaScript can cut a string inside a character. It then escapes the half, which no UTF-8 string can
/// hold; whole characters it writes as they are.
fn without_lone_surrogates(line: &str) -> std::borrow::Cow<'_, str> {
    if !line.contains("\\ud") || serde_json::from_str::<Value>(line).is_ok() {
        return line.into();
    }
    let mend = |between_backslashes: &str| {
        let mut pieces = between_backslashes.split("\\ud");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |mended, piece| mended + "\u{fffd}" + piece.get(3..).unwrap_or_default())
    };
    Vec::from_iter(line.split("\\\\").map(mend)).join("\\\\").into()
}

#[cfg(test)]
#[path = "stream_tests.rs"]
mod tests;
