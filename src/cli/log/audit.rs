//! The commands that only read.

use std::io::{BufWriter, ErrorKind};

use serde_json::{Value, json};
use yardarm_actors::Cause;
use yardarm_events::log::{self, Hash, Record};
use yardarm_events::{Position, Text, Timestamp};

use super::{Export, Source, input, own_log, print_head};
use crate::cli::output::{field, items, table};
use crate::cli::{Context, task};
use crate::history::export::{self, Filter, Members};
use crate::history::{self, Point, erase, state};

pub async fn export(context: &Context, options: Export) -> anyhow::Result<()> {
    let (reader, _scratch) = options.source.open(context).await?;
    let mut members = options.task.map(Members::of_task);
    if let Some(name) = &options.project {
        members = erase::find_project(&reader, name).await?.last().map(|(project, _)| Members::of_project(*project));
    }
    let filter = Filter { since: options.since, until: options.until, members, kind: options.kind, root: options.root };
    match export::write(&reader, filter, BufWriter::new(std::io::stdout().lock())).await {
        // The reader has gone, as `head` does.
        Err(error) if error.downcast_ref::<std::io::Error>().is_some_and(|it| it.kind() == ErrorKind::BrokenPipe) => {
            Ok(())
        }
        written => written.map(drop),
    }
}

pub async fn verify(context: &Context, source: Source, saved: Option<String>) -> anyhow::Result<()> {
    let not_a_hash =
        |_| Cause::InvalidInput.because("That is not a head hash.", "Give the 64 digits that `log verify` printed.");
    let saved = saved.map(|hash| hash.trim().parse::<Hash>().map_err(not_a_hash)).transpose()?;
    let mut has_saved = saved.is_none();
    let outcome = match &source.file {
        None => log::verify::whole_log(&own_log(context).await?, |head| has_saved |= Some(head.hash) == saved).await?,
        Some(file) => {
            let seen = async |record: Record| {
                has_saved |= Some(record.hash) == saved;
                Ok(())
            };
            export::verify(export::read(input(file)?), seen).await?
        }
    };
    let broken = |reason: String| Cause::Unreadable.because(reason, "Compare it with a backup or an earlier export.");
    let head = outcome.map_err(|flaw| broken(format!("{flaw}.")))?;
    anyhow::ensure!(head.position > 0, broken("There are no events to verify.".into()));
    if !has_saved {
        return Err(broken(format!(
            "The saved head is not among these {} events: the log was cut short or rewritten.",
            head.position
        ))
        .into());
    }
    print_head(context, "Verified", head);
    Ok(())
}

pub async fn state(context: &Context, source: Source, at: Option<Point>) -> anyhow::Result<()> {
    let (reader, _scratch) = source.open(context).await?;
    let state = state::at(&reader, at, &context.data).await?;
    context.output.print(&json!(state), |shown| {
        let (time, brake) = (history::rfc3339(state.time), if state.paused { ", paused" } else { "" });
        format!(
            "At event {} ({time}){brake}. Projects: {}.\n{}",
            state.position,
            state.projects.len(),
            task::list(&shown["tasks"])
        )
    });
    Ok(())
}

pub async fn diff(context: &Context, source: Source, from: Point, to: Option<Point>) -> anyhow::Result<()> {
    let (reader, _scratch) = source.open(context).await?;
    let (from, to) =
        tokio::try_join!(state::at(&reader, Some(from), &context.data), state::at(&reader, to, &context.data))?;
    let row = |difference: &Value| {
        let fields = difference["fields"].as_object().into_iter().flatten();
        let details = match &*field(difference, "change") {
            "changed" => Vec::from_iter(fields.map(|(name, values)| format!("{name}: {} -> {}", values[0], values[1]))),
            _ => fields
                .filter(|(name, _)| ["name", "title", "status"].contains(&name.as_str()))
                .map(|(_, values)| values[usize::from(values[0].is_null())].to_string())
                .collect(),
        };
        [field(difference, "change"), field(difference, "entity"), field(difference, "id"), brief(&details.join(", "))]
    };
    let differences = json!(state::diff(&from, &to));
    context
        .output
        .print(&differences, |all| table(["CHANGE", "WHAT", "ID", "DETAILS"], items(all).map(row), "Nothing changed."));
    Ok(())
}

pub async fn why(context: &Context, source: Source, position: Position) -> anyhow::Result<()> {
    let (reader, _scratch) = source.open(context).await?;
    let chain = history::why(&reader, position).await?;
    let row = |record: &Record| {
        let data: Value = serde_json::from_str(&record.data).unwrap_or_default();
        let texts = ["/message/text", "/spec/title", "/entry/text", "/text", "/question", "/summary"];
        let text = texts.iter().find_map(|path| data.pointer(path)?["$text"].as_str()).unwrap_or_default();
        let time = history::rfc3339(Timestamp(record.time));
        [record.position.to_string(), time, record.who.clone(), record.kind.clone(), record.stream.clone(), brief(text)]
    };
    context
        .output
        .print(&json!(chain), |_| table(["EVENT", "TIME", "WHO", "KIND", "STREAM", "TEXT"], chain.iter().map(row), ""));
    Ok(())
}

fn brief(text: &str) -> String {
    Text::clipped(text, 240).as_str().replace('\n', " ")
}
