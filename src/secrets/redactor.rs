use std::borrow::Cow;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use serde::{Deserialize, Serialize};
use yardarm_actors::conversation::Report;
use yardarm_events::limits::{ENTRY_BYTES, MESSAGE_BYTES, REDACTED_SECRET_MIN_BYTES, REPLY_BYTES};
use yardarm_events::{Entry, Text};

/// Begins the marker of a secret in a message, which the message's reader gets back.
const TYPED: &str = "[typed secret ";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Secret {
    pub name: String,
    pub value: String,
}

#[derive(Default)]
pub struct Redactor {
    matcher: Option<AhoCorasick>,
    /// Each way in which a secret may be written, with its name.
    forms: Vec<Secret>,
}

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let mut forms = Vec::new();
        for Secret { name, value } in secrets {
            // Output arrives by the line, and a tool's input as JSON.
            let quoted = serde_json::Value::from(&**value).to_string();
            let mut written = Vec::from_iter(
                [&**value, &quoted[1..quoted.len() - 1]].into_iter().chain(value.lines().map(str::trim)),
            );
            written.dedup();
            written.retain(|form| form.len() >= REDACTED_SECRET_MIN_BYTES);
            forms.extend(written.into_iter().map(|form| Secret { name: name.clone(), value: form.into() }));
        }
        let mut builder = AhoCorasick::builder();
        // The default, a DFA, takes long to build for long patterns.
        builder.match_kind(MatchKind::LeftmostLongest).kind(Some(AhoCorasickKind::ContiguousNFA));
        let matcher = builder.build(forms.iter().map(|form| &form.value));
        Self { matcher: Some(matcher.expect("secrets are limited in size and number")), forms }
    }

    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        self.replace(text, |form| format!("[secret {}]", form.name))
    }

    /// For a message, whose reader must get what its sender wrote: "production" may be a variable's
    /// value and an ordinary word at once. Only `restore` with the same key undoes it.
    pub fn conceal(&self, text: &str, key: &[u8; 32]) -> String {
        // A marker that is pasted or forged must not fetch a value that its sender never had.
        self.replace(&text.replace(TYPED, "[secret "), |form| typed_marker(form, key)).into_owned()
    }

    pub fn restore(&self, text: &str, key: &[u8; 32]) -> String {
        let forms = self.forms.iter().filter(|_| text.contains(TYPED));
        forms.fold(text.to_owned(), |text, form| text.replace(&typed_marker(form, key), &form.value))
    }

    fn replace<'t>(&self, text: &'t str, marker: impl Fn(&Secret) -> String) -> Cow<'t, str> {
        let Some(matcher) = self.matcher.as_ref().filter(|matcher| matcher.is_match(text)) else { return text.into() };
        let mut replaced = String::new();
        matcher.replace_all_with(text, &mut replaced, |found, _, replaced| {
            replaced.push_str(&marker(&self.forms[found.pattern().as_usize()]));
            true
        });
        replaced.into()
    }

    /// Hides secrets first and then shortens, so that no cut leaves half of one behind.
    pub fn clip(&self, text: &str, limit: usize) -> Text {
        Text::clipped(&self.redact(text), limit)
    }

    pub fn report(&self, report: Report) -> Report {
        match report {
            Report::Entry(entry) => {
                let limit = if entry.call.is_some() { ENTRY_BYTES } else { MESSAGE_BYTES };
                Report::Entry(Entry { text: self.clip(entry.text.as_str(), limit), ..entry })
            }
            Report::Ended { outcome, text } => Report::Ended { outcome, text: self.clip(text.as_str(), REPLY_BYTES) },
            other => other,
        }
    }
}

fn typed_marker(form: &Secret, key: &[u8; 32]) -> String {
    format!("{TYPED}{}#{}]", form.name, &blake3::keyed_hash(key, form.value.as_bytes()).to_hex()[..8])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn secret(name: &str, value: &str) -> Secret {
        Secret { name: name.into(), value: value.into() }
    }

    #[test]
    fn a_message_comes_back_exactly_and_a_pasted_marker_fetches_nothing() {
        let (redactor, key) = (Redactor::new(&[secret("ACCOUNT", "type: service\nkey: 0123456789")]), [7; 32]);
        let concealed = redactor.conceal("echo type: service", &key);
        assert!(!concealed.contains("service"));
        assert_eq!(redactor.restore(&concealed, &key), "echo type: service");
        assert!(!redactor.restore(&redactor.conceal(&concealed, &key), &key).contains("service"));
    }

    #[test]
    fn hides_a_value_whole_by_the_line_and_inside_json() {
        let redactor = Redactor::new(&[secret("KEY", "first \"line\"\nsecond line")]);
        assert_eq!(redactor.redact("a first \"line\"\nsecond line b"), "a [secret KEY] b");
        assert_eq!(redactor.redact("second line"), "[secret KEY]");
        assert_eq!(redactor.redact(r#"{"k":"first \"line\"\nsecond line"}"#), r#"{"k":"[secret KEY]"}"#);
    }

    #[test]
    fn leaves_short_values_alone() {
        let redactor = Redactor::new(&[secret("DEBUG", "1"), secret("EMPTY", "")]);
        assert_eq!(redactor.redact("1 of 10"), "1 of 10");
    }
}
