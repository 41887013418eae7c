use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// Free text from a person or an agent.
///
/// The log hashes it apart from the rest of its event, so that it can move to a blob or be erased
/// and the chain still holds. For that reason `apply` may carry it but never branch on it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Text(Body);

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
enum Body {
    #[serde(rename = "$text")]
    Plain(Arc<str>),
    /// Only its hash is left.
    #[serde(rename = "$erased")]
    Erased(Arc<str>),
}

impl Default for Text {
    fn default() -> Self {
        Self(Body::Plain(Arc::default()))
    }
}

impl Text {
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Body::Plain(text) => text,
            Body::Erased(_) => "[erased]",
        }
    }

    /// At most `limit` bytes: the start and the end, which is where the news usually is.
    pub fn clipped(text: &str, limit: usize) -> Self {
        if text.len() <= limit {
            return text.into();
        }
        const NOTE_BYTES: usize = 64;
        let half = limit.saturating_sub(NOTE_BYTES) / 2;
        let (head, tail) = (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
        format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..]).into()
    }
}

impl<T: Into<Arc<str>>> From<T> for Text {
    fn from(body: T) -> Self {
        Self(Body::Plain(body.into()))
    }
}

impl fmt::Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.as_str().fmt(out)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.as_str().fmt(out)
    }
}
