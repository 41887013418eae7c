//! Finds the free texts in a stored payload.
//!
//! A text is `{"$text":"…"}`, `{"$blob":"<hash>"}` if it is too long to keep inline, or
//! `{"$erased":"<hash>"}`. Quotes inside JSON strings are escaped, so these openings cannot occur within one.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::Hash;
use crate::limits::INLINE_TEXT_BYTES;

const INLINE: &str = "{\"$text\":";
const ERASED: &str = "{\"$erased\":";
const BLOB: &str = "{\"$blob\":";

/// A text's JSON literal, compressed.
pub(super) struct Blob {
    pub hash: String,
    pub body: Vec<u8>,
}

pub(super) enum Piece<'a> {
    Structure(&'a str),
    /// The text as a JSON literal, quotes included.
    Inline(&'a str),
    Blob(Hash),
    Erased(Hash),
}

impl Piece<'_> {
    pub fn write(&self, json: &mut String) {
        match self {
            Self::Structure(structure) => json.push_str(structure),
            Self::Inline(literal) => json.extend([INLINE, literal, "}"]),
            Self::Blob(hash) => json.extend([BLOB, "\"", &hash.to_hex(), "\"}"]),
            Self::Erased(hash) => json.extend([ERASED, "\"", &hash.to_hex(), "\"}"]),
        }
    }
}

pub(super) fn hash(literal: &str) -> Hash {
    blake3::hash(literal.as_bytes())
}

pub(super) fn pieces(mut json: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        if let Some((piece, rest)) = leading_text(json) {
            json = rest;
            return Some(piece);
        }
        let next_text = json.match_indices('$').map(|(at, _)| at.saturating_sub(2));
        let end = next_text.into_iter().find(|at| *at > 0 && json.as_bytes()[*at..].starts_with(b"{\"$"));
        let (structure, rest) = json.split_at(end.unwrap_or(json.len()));
        json = rest;
        (!structure.is_empty()).then_some(Piece::Structure(structure))
    })
}

fn leading_text(json: &str) -> Option<(Piece<'_>, &str)> {
    let opening = [INLINE, BLOB, ERASED].into_iter().find(|opening| json.starts_with(opening))?;
    let value = &json[opening.len()..];
    let literal = serde_json::Deserializer::from_str(value).into_iter::<&RawValue>().next()?.ok()?.get();
    let rest = value.strip_prefix(literal)?.strip_prefix('}')?;
    let hash = || literal.trim_matches('"').parse().ok();
    let piece = match opening {
        INLINE => Piece::Inline(literal),
        BLOB => Piece::Blob(hash()?),
        _ => Piece::Erased(hash()?),
    };
    Some((piece, rest))
}

pub(super) fn names_a_blob(json: &str) -> bool {
    json.contains(BLOB)
}

pub(super) fn move_to_blobs<'a>(json: &'a str, blobs: &mut Vec<Blob>) -> Cow<'a, str> {
    if json.len() <= INLINE_TEXT_BYTES {
        return json.into();
    }
    let mut stored = String::new();
    for piece in pieces(json) {
        match piece {
            Piece::Inline(literal) if literal.len() > INLINE_TEXT_BYTES => {
                let hash = hash(literal);
                Piece::Blob(hash).write(&mut stored);
                let body = zstd::encode_all(literal.as_bytes(), 1).expect("compressing in memory cannot fail");
                blobs.push(Blob { hash: hash.to_string(), body });
            }
            other => other.write(&mut stored),
        }
    }
    stored.into()
}

/// None if the body is not what `expected` names.
pub(super) fn open_blob(body: &[u8], expected: Hash) -> Option<String> {
    let literal = String::from_utf8(zstd::decode_all(body).ok()?).ok()?;
    (hash(&literal) == expected).then_some(literal)
}
