//! Finds the free texts in a stored payload.
//!
//! A text is `{"$text":"…"}`, or `{"$blob":"<hash>"}` once it is too long to keep inline. Quotes
//! inside JSON strings are escaped, so these openings cannot occur within one.

use serde_json::value::RawValue;

use super::Hash;
use crate::limits::INLINE_TEXT_BYTES;

const INLINE: &str = "{\"$text\":";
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
    let inline = json.strip_prefix(INLINE);
    let value = inline.or_else(|| json.strip_prefix(BLOB))?;
    let literal = serde_json::Deserializer::from_str(value).into_iter::<&RawValue>().next()?.ok()?.get();
    let rest = value.strip_prefix(literal)?.strip_prefix('}')?;
    match inline {
        Some(_) => Some((Piece::Inline(literal), rest)),
        None => Some((Piece::Blob(literal.trim_matches('"').parse().ok()?), rest)),
    }
}

pub(super) fn write_inline(json: &mut String, literal: &str) {
    json.extend([INLINE, literal, "}"]);
}

pub(super) fn names_a_blob(json: &str) -> bool {
    json.contains(BLOB)
}

pub(super) fn move_to_blobs(json: &str, blobs: &mut Vec<Blob>) -> String {
    if json.len() <= INLINE_TEXT_BYTES {
        return json.to_owned();
    }
    let mut stored = String::new();
    for piece in pieces(json) {
        match piece {
            Piece::Structure(structure) => stored.push_str(structure),
            Piece::Inline(literal) if literal.len() <= INLINE_TEXT_BYTES => write_inline(&mut stored, literal),
            Piece::Inline(literal) => {
                let hash = hash(literal).to_string();
                stored.extend([BLOB, "\"", &hash, "\"}"]);
                let body = zstd::encode_all(literal.as_bytes(), 1).expect("compressing in memory cannot fail");
                blobs.push(Blob { hash, body });
            }
            Piece::Blob(_) => unreachable!("a fresh event names no blob"),
        }
    }
    stored
}

/// None if the body is not what `expected` names.
pub(super) fn open_blob(body: &[u8], expected: Hash) -> Option<String> {
    let literal = String::from_utf8(zstd::decode_all(body).ok()?).ok()?;
    (hash(&literal) == expected).then_some(literal)
}
