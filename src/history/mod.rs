//! The log as a record: replaying it for audits, copying it, erasing from it, and what outsiders see of it.
//!
//! All but erasing needs only a [`Reader`], so it works on a live yard, a stopped one or an export alike.

pub mod backup;
pub mod erase;
pub mod export;
pub mod public;
pub mod state;

use std::str::FromStr;

use anyhow::Context;
use yardarm_actors::Cause;
use yardarm_events::log::{Reader, Record};
use yardarm_events::{Envelope, Position, Timestamp};

/// A place in the log.
#[derive(Clone, Copy, Debug)]
pub enum Point {
    Position(Position),
    Time(Timestamp),
}

impl FromStr for Point {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = |_| {
            chrono::DateTime::parse_from_rfc3339(text.trim()).map(|time| Self::Time(Timestamp(time.timestamp_millis())))
        };
        let unclear = |_| "give a position, or a time with its zone, such as 2027-01-31T09:00:00Z".to_owned();
        text.trim().parse().map(Self::Position).or_else(time).map_err(unclear)
    }
}

impl Point {
    pub fn is_before(self, record: &Record) -> bool {
        match self {
            Self::Position(position) => position < record.position,
            Self::Time(time) => time.0 < record.time,
        }
    }

    pub fn is_after(self, record: &Record) -> bool {
        match self {
            Self::Position(position) => position > record.position,
            Self::Time(time) => time.0 > record.time,
        }
    }
}

pub fn rfc3339(time: Timestamp) -> String {
    let time = chrono::DateTime::from_timestamp_millis(time.0).unwrap_or_default();
    time.to_rfc3339_opts(chrono::SecondsFormat::Millis, true)
}

/// Every record after a position, a page at a time.
pub struct Scan<'a> {
    reader: &'a Reader,
    page: std::vec::IntoIter<Record>,
    after: Position,
}

impl<'a> Scan<'a> {
    pub fn after(reader: &'a Reader, after: Position) -> Self {
        Self { reader, page: Default::default(), after }
    }

    /// With its long texts inline.
    pub async fn next(&mut self) -> anyhow::Result<Option<Record>> {
        if self.page.len() == 0 {
            self.page = self.reader.after(self.after).await?.into_iter();
        }
        let Some(record) = self.page.next() else { return Ok(None) };
        self.after = record.position;
        Ok(Some(self.reader.with_blobs(record).await??))
    }
}

async fn record_at(reader: &Reader, position: Position) -> anyhow::Result<Record> {
    let missing =
        || Cause::NotFound.because(format!("There is no event {position}."), "`yardarm log export` lists them.");
    Ok(reader.with_blobs(reader.at(position).await?.ok_or_else(missing)?).await??)
}

pub async fn event_at(reader: &Reader, position: Position) -> anyhow::Result<Envelope> {
    Ok(record_at(reader, position).await?.decode()?)
}

/// An event and its causes, back to the request that began them.
pub async fn why(reader: &Reader, position: Position) -> anyhow::Result<Vec<Record>> {
    let mut chain = vec![record_at(reader, position).await?];
    loop {
        let last = &chain[chain.len() - 1];
        // Later events of a request's own append have no cause but its first.
        let earlier = if last.cause == 0 { last.root } else { last.cause };
        if earlier >= last.position {
            return Ok(chain);
        }
        chain.push(
            record_at(reader, earlier)
                .await
                .with_context(|| format!("Event {} has a cause that is not here", last.position))?,
        );
    }
}
