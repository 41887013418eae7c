use std::borrow::Cow;

use aho_corasick::{AhoCorasick, MatchKind};
use serde::{Deserialize, Serialize};
use yardarm_actors::conversation::Report;
use yardarm_events::limits::{ENTRY_BYTES, MESSAGE_BYTES, REDACTED_SECRET_MIN_BYTES, REPLY_BYTES};
use yardarm_events::{Entry, SecretId, Text};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Secret {
    /// What stands for it in stored text.
    pub marker: String,
    pub value: String,
}

impl Secret {
    pub fn named(name: &str, value: String) -> Self {
        Self { marker: format!("[secret {name}]"), value }
    }

    /// Projects may use one name for different values, so the marker tells them apart.
    pub(super) fn variable(name: &str, id: SecretId, value: String) -> Self {
        Self::named(&format!("{name}#{:05x}", id.bits() & 0xfffff), value)
    }
}

#[derive(Default)]
pub struct Redactor {
    matcher: Option<AhoCorasick>,
    markers: Vec<String>,
}

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let (mut patterns, mut markers) = (Vec::new(), Vec::new());
        for Secret { marker, value } in secrets {
            // Output arrives by the line, and a tool's input as JSON.
            let quoted = serde_json::Value::from(&**value).to_string();
            let forms = [&**value, &quoted[1..quoted.len() - 1]].into_iter().chain(value.lines().map(str::trim));
            for form in forms.filter(|form| form.len() >= REDACTED_SECRET_MIN_BYTES) {
                patterns.push(form.to_owned());
                markers.push(marker.clone());
            }
        }
        let matcher = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(patterns);
        Self { matcher: Some(matcher.expect("secrets are limited in size and number")), markers }
    }

    pub fn redact<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match &self.matcher {
            Some(matcher) if matcher.is_match(text) => matcher.replace_all(text, &self.markers).into(),
            _ => text.into(),
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hides_a_value_whole_by_the_line_and_inside_json() {
        let redactor = Redactor::new(&[Secret::named("KEY", "first \"line\"\nsecond line".into())]);
        assert_eq!(redactor.redact("a first \"line\"\nsecond line b"), "a [secret KEY] b");
        assert_eq!(redactor.redact("second line"), "[secret KEY]");
        assert_eq!(redactor.redact(r#"{"k":"first \"line\"\nsecond line"}"#), r#"{"k":"[secret KEY]"}"#);
    }

    #[test]
    fn leaves_short_values_alone() {
        let redactor = Redactor::new(&[Secret::named("DEBUG", "1".into()), Secret::named("EMPTY", String::new())]);
        assert_eq!(redactor.redact("1 of 10"), "1 of 10");
    }
}
