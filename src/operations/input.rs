//! Checks on what callers send.

use rmcp::model::JsonObject;
use serde::de::DeserializeOwned;
use serde_json::Value;
use yardarm_actors::{Cause, Rejection};
use yardarm_events::Text;

use crate::settings::Key;

/// An empty body counts as `{}`.
pub fn json_object(body: &[u8]) -> Result<JsonObject, Rejection> {
    let json = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii();
    let invalid = |reason| Cause::InvalidInput.because(reason, "Send one JSON object, in UTF-8.");
    match serde_json::from_slice(if json.is_empty() { b"{}" } else { json }) {
        Ok(Value::Object(object)) => Ok(object),
        Ok(_) => Err(invalid("The body is not a JSON object.".to_owned())),
        Err(error) => Err(invalid(format!("The body is not valid JSON: {error}."))),
    }
}

pub fn parse<T: DeserializeOwned>(input: Value) -> Result<T, Rejection> {
    serde_path_to_error::deserialize(input).map_err(|error| {
        let reason = format!("The input is not valid: {}.", Text::clipped(&error.to_string(), 500));
        Cause::InvalidInput.because(reason, "Compare it with the operation's schema.")
    })
}

pub fn invalid(reason: impl Into<String>, fix: impl Into<String>) -> Rejection {
    Cause::InvalidInput.because(reason, fix)
}

/// A caller's text, short and escaped, for use in an error.
pub fn quoted(text: &str) -> String {
    format!("{:?}", &text[..text.floor_char_boundary(120)])
}

pub fn filled(field: &str, text: &str, max_bytes: usize) -> Result<(), Rejection> {
    if text.trim().is_empty() {
        return Err(invalid(format!("The {field} is empty."), format!("Give a {field}.")));
    }
    if text.len() > max_bytes {
        let reason = format!("The {field} has {} bytes, and the limit is {max_bytes}.", text.len());
        return Err(Cause::TooLarge.because(reason, "Shorten it."));
    }
    Ok(())
}

/// Any run of spaces, line breaks or control characters becomes one space.
pub fn one_line(field: &str, text: &str, max_chars: usize) -> Result<String, Rejection> {
    let line = Vec::from_iter(words(text)).join(" ");
    filled(field, &line, usize::MAX)?;
    if line.chars().count() > max_chars {
        return Err(
            Cause::TooLarge.because(format!("The {field} is longer than {max_chars} characters."), "Shorten it.")
        );
    }
    Ok(line)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| letter.is_whitespace() || letter.is_control()).filter(|word| !word.is_empty())
}

/// A value for a setting, or for an option that overrides one.
pub fn setting(key: &Key, value: &str) -> Result<String, Rejection> {
    let value = value.trim();
    key.check(value).map_err(|expected| {
        invalid(format!("{} cannot be {}.", key.name, quoted(value)), format!("Give {expected}."))
    })?;
    Ok(value.to_owned())
}
