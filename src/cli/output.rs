//! Prints results, as JSON or for a person.

use std::io::{IsTerminal, Write};

use serde_json::{Value, json};
use yardarm_actors::Rejection;

use crate::operations::wire::ErrorBody;

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    pub fn print(self, value: &Value, for_a_person: impl FnOnce(&Value) -> String) {
        let text = if self.json { value.to_string() } else { for_a_person(value) };
        let mut stdout = std::io::stdout().lock();
        let text = if stdout.is_terminal() { harmless(&text) } else { text };
        // The reader has gone, as `head` does.
        if !text.is_empty() && writeln!(stdout, "{}", text.strip_suffix('\n').unwrap_or(&text)).is_err() {
            std::process::exit(0);
        }
    }

    pub fn error(self, error: Rejection) {
        eprintln!("error: {}", harmless(format!("{}\n{}", error.reason, error.fix).trim_end()));
        self.print(&json!(ErrorBody { error }), |_| String::new());
    }
}

/// An agent's text must not be able to drive the owner's terminal.
fn harmless(text: &str) -> String {
    let is_command = |letter: char| letter.is_control() && !matches!(letter, '\n' | '\t');
    text.replace("\r\n", "\n").replace(is_command, "\u{fffd}")
}

/// A field as text; empty if it is null.
pub fn field(value: &Value, name: &str) -> String {
    match &value[name] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn dollars(chat: &Value) -> String {
    format!("${:.2}", chat["cost_usd"].as_f64().unwrap_or(0.0))
}

pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>, if_empty: &str) -> String {
    let rows: Vec<[String; N]> = [header.map(str::to_owned)].into_iter().chain(rows).collect();
    if rows.len() == 1 {
        return if_empty.to_owned();
    }
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        format!("{}\n", cells.trim_end())
    };
    rows.iter().map(line).collect()
}

/// Labelled values, leaving out the empty ones.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let filled = facts.into_iter().filter(|(_, value)| !value.is_empty());
    filled.map(|(label, value)| format!("{label:<10} {}\n", value.replace('\n', "\n           "))).collect()
}

/// A wait's reason with its fix.
pub fn waiting(wait: &Value) -> String {
    format!("{}\n{}", field(wait, "reason"), field(wait, "fix")).trim().to_owned()
}
