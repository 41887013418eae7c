//! A commit as NATS messages.
//!
//! The payload is JSON Lines: any sealed secrets that its events name, then the events with their texts
//! inline. One that is too large for a message goes in parts, and counts only once its last part is stored.

use std::ops::RangeInclusive;

use async_nats::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::Event;
use crate::log::store::Batch;
use crate::log::{LogError, Reader, Record};

/// `index/count`, from 1.
const PART: &str = "Yardarm-Part";
/// The hash of the commit's last event.
const HEAD: &str = "Yardarm-Head";
/// `first/last`: the sequences of the commit that this is an erased copy of.
const REPLACES: &str = "Yardarm-Replaces";

const HEADER_BYTES: usize = 1024;
pub const PUT_BACK_BYTES: usize = 512 * 1024;

#[derive(Serialize, Deserialize)]
struct SecretLine {
    secret: String,
    sealed: Vec<u8>,
}

pub async fn encode(records: &[Record], fresh: &[(String, Vec<u8>)], reader: &Reader) -> Result<Vec<u8>, LogError> {
    let mut payload = Vec::with_capacity(records.len() * 400);
    for record in records.iter().filter(|record| record.kind.starts_with("project.")) {
        let Ok(Event::ProjectCreated { project } | Event::ProjectChanged { project }) =
            record.decode().map(|it| it.event)
        else {
            continue;
        };
        for id in project.variables.into_values() {
            let secret = id.to_string();
            let sealed = fresh.iter().find(|(fresh, _)| *fresh == secret).map(|(_, sealed)| sealed.clone());
            if let Some(sealed) = sealed.or(reader.secret(id).await?) {
                write_line(&mut payload, &SecretLine { secret, sealed })?;
            }
        }
    }
    records.iter().try_for_each(|record| write_line(&mut payload, record))?;
    Ok(payload)
}

fn write_line(payload: &mut Vec<u8>, line: &impl Serialize) -> Result<(), LogError> {
    serde_json::to_writer(&mut *payload, line)
        .map_err(|error| LogError::Refused(format!("An event is damaged: {error}")))?;
    payload.push(b'\n');
    Ok(())
}

pub fn split<'a>(
    payload: &'a [u8],
    max_payload: usize,
    last: &Record,
    replaces: Option<Batch>,
) -> Vec<(HeaderMap, &'a [u8])> {
    let parts = payload.chunks(max_payload.saturating_sub(HEADER_BYTES).max(1));
    let count = parts.len();
    let message = |(index, part)| {
        let mut headers = HeaderMap::new();
        headers.insert(PART, format!("{index}/{count}"));
        headers.insert(HEAD, last.hash.to_string());
        replaces.inspect(|old| headers.insert(REPLACES, format!("{}/{}", old.first_sequence, old.last_sequence)));
        (headers, part)
    };
    (1..).zip(parts).map(message).collect()
}

pub fn head_of(headers: &HeaderMap) -> Option<crate::log::Hash> {
    headers.get(HEAD)?.as_str().parse().ok()
}

fn pair(headers: &HeaderMap, name: &'static str) -> Option<(u64, u64)> {
    let (first, second) = headers.get(name)?.as_str().split_once('/')?;
    Some((first.parse().ok()?, second.parse().ok()?))
}

pub struct Received {
    pub batch: Batch,
    pub records: Vec<Record>,
    pub secrets: Vec<(String, Vec<u8>)>,
    pub replaces: Option<RangeInclusive<u64>>,
}

/// Joins parts. Those of a commit that was cut short, or partly deleted, are dropped.
#[derive(Default)]
pub struct Assembler {
    payload: Vec<u8>,
    parts: u64,
    last_sequence: u64,
}

impl Assembler {
    pub fn take(
        &mut self,
        sequence: u64,
        headers: Option<&HeaderMap>,
        part: &[u8],
    ) -> Result<Option<Received>, LogError> {
        let foreign = |detail: &str| {
            LogError::Refused(format!("Message {sequence} of the stream is not a Yardarm commit: {detail}"))
        };
        let (index, count) =
            headers.and_then(|headers| pair(headers, PART)).ok_or_else(|| foreign("it has no part number"))?;
        if index == 1 {
            *self = Self::default();
        } else if index != self.parts + 1 || sequence != self.last_sequence + 1 {
            return Ok(None);
        }
        self.payload.extend(part);
        (self.parts, self.last_sequence) = (index, sequence);
        if index < count {
            return Ok(None);
        }
        let (mut records, mut secrets) = (Vec::<Record>::new(), Vec::new());
        for line in self.payload.split_inclusive(|byte| *byte == b'\n') {
            let parsed = match line.starts_with(b"{\"secret\"") {
                true => {
                    serde_json::from_slice(line).map(|SecretLine { secret, sealed }| secrets.push((secret, sealed)))
                }
                false => serde_json::from_slice(line).map(|record| records.push(record)),
            };
            parsed.map_err(|error| foreign(&error.to_string()))?;
        }
        let (first, last) = records.first().zip(records.last()).ok_or_else(|| foreign("it has no events"))?;
        let (first_sequence, first_position, last_position) = (sequence + 1 - count, first.position, last.position);
        let batch = Batch { first_sequence, last_sequence: sequence, first_position, last_position };
        let replaces = headers.and_then(|headers| pair(headers, REPLACES)).map(|(first, last)| first..=last);
        Ok(Some(Received { batch, records, secrets, replaces }))
    }
}
