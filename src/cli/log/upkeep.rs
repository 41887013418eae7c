//! The commands that make, move or change a log.

use std::fs::File;
use std::path::Path;

use anyhow::{Context as _, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use yardarm_actors::Cause;
use yardarm_events::log::Log;
use yardarm_events::log::jetstream::{self, JetStream};
use yardarm_projections::Views;

use super::{Backend, Erase, input, own_log, print_head};
use crate::cli::output::{field, items};
use crate::cli::{Context, text};
use crate::history::{backup, erase, export};
use crate::nats;
use crate::yard::{LOG_SCHEMA, VIEWS_SCHEMA, discard_derived_files};

/// Locks a data folder that has no yard in it.
async fn empty_folder(context: &Context) -> anyhow::Result<File> {
    let reason = format!("{} already holds a yard.", context.data.path().display());
    ensure!(
        !context.data.log().exists(),
        Cause::AlreadyExists.because(reason, "Set YARDARM_DATA_DIR to a new folder.")
    );
    context.data.lock().await
}

async fn stopped_yard(context: &Context) -> anyhow::Result<File> {
    ensure!(
        context.data.running_server().is_none(),
        Cause::WrongState.because("The yard is running.", "Stop its server first.")
    );
    context.data.lock().await
}

fn jetstream(context: &Context) -> anyhow::Result<Option<JetStream>> {
    Ok(nats::settings(nats::LOG_URL, &context.environment)?.map(JetStream::new))
}

pub async fn import(context: &Context, file: &Path) -> anyhow::Result<()> {
    let (_lock, staging) = (empty_folder(context).await?, tempfile::tempdir_in(context.data.path())?);
    let log = staging.path().join("log.db");
    let head = export::import(input(file)?, &log).await?;
    std::fs::rename(log, context.data.log())?;
    print_head(context, "Imported", head);
    Ok(())
}

pub async fn backup(context: &Context, file: &Path) -> anyhow::Result<()> {
    print_head(context, "Backed up", backup::save(&context.data, &own_log(context).await?, file).await?);
    Ok(())
}

pub async fn restore(context: &Context, file: &Path) -> anyhow::Result<()> {
    let _lock = empty_folder(context).await?;
    print_head(context, "Restored", backup::restore(&context.data, file).await?);
    Ok(())
}

/// Builds beside the views that are in use, so a running yard pauses only to change over.
pub async fn rebuild(context: &Context) -> anyhow::Result<()> {
    let (reader, staging) = (own_log(context).await?, tempfile::tempdir_in(context.data.path())?);
    let (head, views) = (reader.head().await?, staging.path().join("views.db"));
    let bar = ProgressBar::new(head.position)
        .with_style(ProgressStyle::with_template("{bar:40} {pos}/{len} events, {eta} left")?);
    let mut tenths = 0;
    let reached = |position| {
        bar.set_position(position);
        // With no terminal to draw on, a line for each tenth.
        if bar.is_hidden() && std::mem::replace(&mut tenths, position * 10 / head.position) != tenths {
            eprintln!("{position}/{} events", head.position);
        }
    };
    Views::build(&views, &VIEWS_SCHEMA, &reader, reached).await?;
    bar.finish_and_clear();
    std::fs::rename(views, context.data.rebuilt_views())?;
    if context.data.running_server().is_some() {
        context.client()?.call("restart_yard", json!({})).await?;
    }
    print_head(context, "Rebuilt the views from", head);
    Ok(())
}

pub async fn erase(context: &Context, Erase { project, text: string }: Erase) -> anyhow::Result<()> {
    let string = string.map(text).transpose()?;
    let report = match context.client() {
        Ok(client) => client.call("erase_from_log", json!({ "project": project, "text": string })).await?,
        Err(_) => json!(erase_while_stopped(context, project.as_deref(), string.as_deref()).await?),
    };
    context.output.print(&report, |report| {
        let left = |label: &str, name: &str| {
            let places = items(&report[name]).map(|place| place.as_str().map_or(place.to_string(), str::to_owned));
            places.map(|place| format!("Still in {label}{place}\n")).collect::<String>()
        };
        let left = left("event ", "events_still_holding_it") + &left("", "files_still_holding_it");
        format!(
            "Erased text from {} events.\n{left}Earlier exports and backups still have it.",
            field(report, "events")
        )
    });
    Ok(())
}

async fn erase_while_stopped(
    context: &Context,
    project: Option<&str>,
    string: Option<&str>,
) -> anyhow::Result<erase::Report> {
    own_log(context).await?.close().await;
    let (_lock, jetstream) = (stopped_yard(context).await?, jetstream(context)?);
    let open = async || Log::open(&context.data.log(), &LOG_SCHEMA, jetstream.as_ref()).await;
    let log = open().await?;
    let report = erase::erase(&log, &context.data, project, string).await?;
    log.close().await;
    discard_derived_files(&context.data)?;
    // Opening is what scrubs the file.
    open().await?.close().await;
    Ok(report)
}

pub async fn migrate(context: &Context, to: Backend, from_mirror: bool) -> anyhow::Result<()> {
    let (_lock, log) = (stopped_yard(context).await?, context.data.log());
    let needed = || jetstream(context)?.context("Say where NATS is, with --nats or NATS_URL");
    let head = match to {
        Backend::Jetstream => {
            own_log(context).await?.close().await;
            let scratch = tempfile::tempdir_in(context.data.path())?;
            jetstream::move_to_jetstream(&log, &scratch.path().join("log.db"), &LOG_SCHEMA, &needed()?).await?
        }
        Backend::Sqlite => {
            jetstream::move_to_sqlite(&log, &LOG_SCHEMA, (!from_mirror).then(needed).transpose()?.as_ref()).await?
        }
    };
    print_head(context, "Moved and verified", head);
    Ok(())
}
