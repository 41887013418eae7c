//! The stored form of an event, and its link in the hash chain.

pub use blake3::Hash;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::texts::{self, Piece};
use crate::{Envelope, Position, Timestamp, Trace};

/// The shape of payloads that this version writes. Older shapes are converted in `decode`.
const SCHEMA: u32 = 1;

/// Holds plain strings, so that even an event that this version cannot read can be hashed and copied.
/// As JSON it is a line of an export, and of a JetStream message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    pub position: Position,
    pub stream: String,
    pub version: u64,
    pub kind: String,
    pub schema: u32,
    pub time: i64,
    pub who: String,
    pub cause: Position,
    pub root: Position,
    pub command: Option<String>,
    /// JSON.
    #[serde(with = "verbatim")]
    pub data: String,
    pub unfinished: Option<bool>,
    #[serde(with = "hex")]
    pub hash: Hash,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("event {position} ({kind}) in {stream} cannot be read: {reason}")]
pub struct Unreadable {
    pub position: Position,
    pub stream: String,
    pub kind: String,
    pub reason: String,
}

impl Record {
    pub(super) fn encode(envelope: &Envelope, previous: &Hash) -> Self {
        // serde writes a variant as {"kind":{…}}.
        let json = serde_json::to_string(&envelope.event).expect("events have only string keys");
        let (kind, data) = json[2..json.len() - 1].split_once("\":").expect("every variant has fields");
        let mut record = Self {
            position: envelope.position,
            stream: envelope.stream.to_string(),
            version: envelope.version,
            kind: kind.to_owned(),
            schema: SCHEMA,
            time: envelope.time.0,
            who: envelope.who.to_string(),
            cause: envelope.trace.cause,
            root: envelope.trace.root,
            command: envelope.command.map(|id| id.to_string()),
            data: data.to_owned(),
            unfinished: envelope.unfinished,
            hash: *previous,
        };
        record.hash = record.hash_after(previous);
        record
    }

    /// The hash that this record must have when it follows `previous`.
    pub fn hash_after(&self, previous: &Hash) -> Hash {
        let mut bytes = Vec::with_capacity(512);
        bytes.extend(previous.as_bytes());
        for number in [self.position, self.version, self.schema.into(), self.time as u64, self.cause, self.root] {
            bytes.extend(number.to_le_bytes());
        }
        bytes.push(self.unfinished.map_or(0, |unfinished| 1 + u8::from(unfinished)));
        for name in [&self.stream, &self.kind, &self.who, self.command.as_deref().unwrap_or_default()] {
            bytes.extend((name.len() as u32).to_le_bytes());
            bytes.extend(name.as_bytes());
        }
        for piece in texts::pieces(&self.data) {
            // JSON holds no NUL, so a text's hash cannot pass for structure.
            match piece {
                Piece::Structure(json) => bytes.extend(json.as_bytes()),
                Piece::Inline(literal) => bytes.extend([0].iter().chain(texts::hash(literal).as_bytes())),
                Piece::Blob(hash) | Piece::Erased(hash) => bytes.extend([0].iter().chain(hash.as_bytes())),
            }
        }
        blake3::hash(&bytes)
    }

    /// Erases each inline text that is picked, leaving its hash. Says whether there was any.
    pub fn erase_texts(&mut self, picks: impl Fn(&str) -> bool) -> bool {
        let is_picked =
            |literal| serde_json::from_str::<String>(literal).is_ok_and(|text| !text.is_empty() && picks(&text));
        let mut data = String::new();
        for piece in texts::pieces(&self.data) {
            match piece {
                Piece::Inline(literal) if is_picked(literal) => Piece::Erased(texts::hash(literal)).write(&mut data),
                other => other.write(&mut data),
            }
        }
        std::mem::replace(&mut self.data, data) != self.data
    }

    pub(super) fn erased_texts(&self) -> usize {
        texts::pieces(&self.data).filter(|piece| matches!(piece, Piece::Erased(_))).count()
    }

    pub fn names_a_blob(&self) -> bool {
        texts::names_a_blob(&self.data)
    }

    /// The stream of the actor that wrote it.
    pub(super) fn actor(&self) -> std::borrow::Cow<'_, str> {
        self.stream
            .strip_prefix("transcript/")
            .map_or(self.stream.as_str().into(), |chat| format!("chat/{chat}").into())
    }

    /// `data` must have its blobs put back.
    pub fn decode(&self) -> Result<Envelope, Unreadable> {
        let decode = || -> Result<Envelope, Box<dyn std::error::Error>> {
            if self.schema > SCHEMA {
                return Err("it was written by a newer version of Yardarm".into());
            }
            Ok(Envelope {
                position: self.position,
                stream: self.stream.parse()?,
                version: self.version,
                time: Timestamp(self.time),
                who: self.who.parse()?,
                trace: Trace { cause: self.cause, root: self.root },
                command: self.command.as_deref().map(str::parse).transpose()?,
                unfinished: self.unfinished,
                event: serde_json::from_str(&format!("{{\"{}\":{}}}", self.kind, self.data))?,
            })
        };
        // serde goes on to list every variant that it knows.
        decode().map_err(|error| self.unreadable(error.to_string().split(", expected").next().unwrap_or_default()))
    }

    pub(super) fn unreadable(&self, reason: &str) -> Unreadable {
        Unreadable {
            position: self.position,
            stream: self.stream.clone(),
            kind: self.kind.clone(),
            reason: reason.to_owned(),
        }
    }
}

/// The hash covers the payload's exact bytes, so they pass through JSON untouched.
mod verbatim {
    use super::*;

    pub fn serialize<S: serde::Serializer>(json: &str, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<&RawValue>(json).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
        Ok(Box::<str>::from(Box::<RawValue>::deserialize(deserializer)?).into())
    }
}

mod hex {
    use super::*;

    pub fn serialize<S: serde::Serializer>(hash: &Hash, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hash.to_hex())
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Hash, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
