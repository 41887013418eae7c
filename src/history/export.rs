//! The log as JSON Lines: one event per line, with its texts inline and its hash.

use std::collections::HashSet;
use std::io::{BufRead, Write};
use std::path::Path;

use anyhow::Context;
use yardarm_events::log::copy::NewCopy;
use yardarm_events::log::verify::{self, Flaw};
use yardarm_events::log::{Head, Reader, Record};
use yardarm_events::*;

use super::{Point, Scan};
use crate::yard::LOG_SCHEMA;

#[derive(Default)]
pub struct Filter {
    pub since: Option<Point>,
    pub until: Option<Point>,
    pub members: Option<Members>,
    /// A kind, or the start of one.
    pub kind: Option<String>,
    pub root: Option<Position>,
}

/// Tells which records concern one project or one task. It must see them in order.
pub struct Members {
    project: Option<ProjectId>,
    pub chats: HashSet<String>,
}

impl Members {
    pub fn of_task(task: TaskId) -> Self {
        Self { project: None, chats: [task.to_string()].into() }
    }

    pub fn of_project(project: ProjectId) -> Self {
        Self { project: Some(project), chats: [project.to_string()].into() }
    }

    /// Whether it is in one of their chats, or is something that one of them said elsewhere.
    pub fn own(&mut self, record: &Record) -> bool {
        let chat = record.stream.split_once('/').map_or("", |(_, chat)| chat);
        if record.kind == "task.created"
            && let Ok(Event::TaskCreated { spec }) = record.decode().map(|envelope| envelope.event)
            && Some(spec.project) == self.project
        {
            self.chats.insert(chat.to_owned());
        }
        self.chats.contains(chat) || (record.kind == "message.received" && self.chats.contains(&record.who))
    }

    fn are_concerned(&mut self, record: &Record) -> bool {
        let is_shared = ["registry", "scheduler"].contains(&&*record.stream);
        self.own(record) || (is_shared && record.data.split('"').any(|word| self.chats.contains(word)))
    }
}

/// Returns how many it wrote.
pub async fn write(reader: &Reader, mut filter: Filter, mut out: impl Write) -> anyhow::Result<u64> {
    let (head, mut scan, mut count) = (reader.head().await?.position, Scan::after(reader, 0), 0);
    while let Some(record) =
        scan.next().await?.filter(|it| it.position <= head && !filter.until.is_some_and(|until| until.is_before(it)))
    {
        if filter.members.as_mut().is_none_or(|members| members.are_concerned(&record))
            && !filter.since.is_some_and(|since| since.is_after(&record))
            && filter.kind.as_ref().is_none_or(|kind| record.kind.starts_with(kind))
            && filter.root.is_none_or(|root| record.root == root)
        {
            let line =
                serde_json::to_string(&record).with_context(|| format!("Event {} is damaged", record.position))?;
            writeln!(out, "{line}")?;
            count += 1;
        }
    }
    out.flush()?;
    Ok(count)
}

/// An export's records. Blank lines, a byte-order mark and Windows line ends are passed over.
pub fn read(input: impl BufRead) -> impl Iterator<Item = anyhow::Result<Record>> {
    (1u64..).zip(input.lines()).filter_map(|(number, line)| {
        let parse = |line: String| match line.trim_start_matches('\u{feff}').trim() {
            "" => Ok(None),
            json => anyhow::Ok(Some(serde_json::from_str(json)?)),
        };
        line.map_err(Into::into)
            .and_then(parse)
            .with_context(|| format!("Line {number} is not an exported event"))
            .transpose()
    })
}

/// Shows each sound record to `seen`, and returns the last one's head.
pub async fn verify(
    mut records: impl Iterator<Item = anyhow::Result<Record>>,
    mut seen: impl AsyncFnMut(Record) -> anyhow::Result<()>,
) -> anyhow::Result<Result<Head, Flaw>> {
    let mut head = Head::EMPTY;
    while let Some(record) = records.next().transpose()? {
        match verify::follow(&mut head, &record) {
            Ok(()) if record.names_a_blob() => return Ok(Err(Flaw::BadBlob(record.position))),
            Ok(()) => seen(record).await?,
            Err(Flaw::Missing(position)) if records.any(|later| later.is_ok_and(|it| it.position == position)) => {
                return Ok(Err(Flaw::Reordered(position)));
            }
            Err(flaw) => return Ok(Err(flaw)),
        }
    }
    Ok(Ok(head))
}

/// Makes a log file of a whole, sound export.
pub async fn import(input: impl BufRead, log: &Path) -> anyhow::Result<Head> {
    let (mut copy, mut ends_an_append) = (NewCopy::create(log, &LOG_SCHEMA).await?, false);
    let keep = async |record: Record| {
        ends_an_append = record.unfinished.is_some();
        Ok(copy.push(record).await?)
    };
    let head = verify(read(input), keep).await?.context("Only a whole, unaltered export can be imported")?;
    anyhow::ensure!(head.position > 0, "The file holds no events");
    anyhow::ensure!(ends_an_append, "The export is cut short: event {} is half of one change", head.position);
    copy.finish().await?;
    Ok(head)
}

/// Makes a log file of any export, filtered or flawed, to be read and thrown away.
pub async fn load(input: impl BufRead, log: &Path) -> anyhow::Result<Reader> {
    let mut copy = NewCopy::create(log, &LOG_SCHEMA).await?;
    for record in read(input) {
        copy.push(record?).await.context("The file has an event twice")?;
    }
    copy.finish().await.context("The file has an event twice")?;
    Ok(Reader::open(log).await?)
}
