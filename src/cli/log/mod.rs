//! `yardarm log`, `backup` and `restore`. They read the data folder itself, so no server need be running.

mod audit;
mod upkeep;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::Context as _;
use clap::{Args, Subcommand, ValueEnum};
use serde_json::json;
use yardarm_actors::Cause;
use yardarm_events::log::{Head, Reader};
use yardarm_events::{Position, TaskId};

pub use self::upkeep::{backup, restore};
use super::Context;
use crate::history::{Point, export};

#[derive(Subcommand)]
pub enum Command {
    /// Print events as JSON Lines
    Export(Export),
    /// Make a yard from a whole export, in a data folder that has none
    Import {
        /// Or - for stdin
        file: PathBuf,
    },
    /// Check the hash chain, and print its head
    Verify {
        #[command(flatten)]
        source: Source,
        /// A head hash printed earlier, which must still be in the chain
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
    },
    /// Make the views anew from the log
    Rebuild,
    /// Show the board as it was
    State {
        #[command(flatten)]
        source: Source,
        /// [default: now]
        #[arg(long, value_name = "POSITION_OR_TIME")]
        at: Option<Point>,
    },
    /// Show what changed on the board between two positions or times
    Diff {
        #[command(flatten)]
        source: Source,
        from: Point,
        /// [default: now]
        to: Option<Point>,
    },
    /// Show an event's chain of causes, back to the request that began it
    Why {
        #[command(flatten)]
        source: Source,
        position: Position,
    },
    /// Erase a deleted project's text, or a leaked string, for good
    Erase(Erase),
    /// Move a stopped yard's log between SQLite and JetStream
    Migrate {
        #[arg(long)]
        to: Backend,
        /// To SQLite, when NATS is gone: take the local copy as it is
        #[arg(long)]
        from_mirror: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Backend {
    Sqlite,
    #[value(alias = "nats")]
    Jetstream,
}

#[derive(Args)]
pub struct Source {
    /// Read this export, or - for stdin, in place of the yard's log
    #[arg(long)]
    file: Option<PathBuf>,
}

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    source: Source,
    /// From this event on
    #[arg(long, value_name = "POSITION_OR_TIME")]
    since: Option<Point>,
    /// Up to this event
    #[arg(long, value_name = "POSITION_OR_TIME")]
    until: Option<Point>,
    /// Only what concerns this project, by its name or id
    #[arg(long)]
    project: Option<String>,
    /// Only what concerns this task
    #[arg(long, conflicts_with = "project", value_name = "ID")]
    task: Option<TaskId>,
    /// Only kinds that begin so, such as turn. or task.created
    #[arg(long)]
    kind: Option<String>,
    /// Only what the request at this position set off
    #[arg(long, value_name = "POSITION")]
    root: Option<Position>,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Erase {
    /// A deleted project's name or id
    #[arg(long)]
    project: Option<String>,
    /// Every text that holds this string; - reads it from stdin, which keeps it out of your shell's history
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
}

pub async fn run(context: &Context, command: Command) -> anyhow::Result<()> {
    match command {
        Command::Export(export) => audit::export(context, export).await,
        Command::Verify { source, head } => audit::verify(context, source, head).await,
        Command::State { source, at } => audit::state(context, source, at).await,
        Command::Diff { source, from, to } => audit::diff(context, source, from, to).await,
        Command::Why { source, position } => audit::why(context, source, position).await,
        Command::Import { file } => upkeep::import(context, &file).await,
        Command::Rebuild => upkeep::rebuild(context).await,
        Command::Erase(erase) => upkeep::erase(context, erase).await,
        Command::Migrate { to, from_mirror } => upkeep::migrate(context, to, from_mirror).await,
    }
}

impl Source {
    /// An export is loaded into a scratch folder, which lasts as long as the second value.
    async fn open(&self, context: &Context) -> anyhow::Result<(Reader, Option<tempfile::TempDir>)> {
        let Some(file) = &self.file else { return Ok((own_log(context).await?, None)) };
        let scratch = tempfile::tempdir()?;
        Ok((export::load(input(file)?, &scratch.path().join("log.db")).await?, Some(scratch)))
    }
}

async fn own_log(context: &Context) -> anyhow::Result<Reader> {
    let path = context.data.log();
    let fix = "Set YARDARM_DATA_DIR. This command reads the data folder, so run it on the server's computer.";
    anyhow::ensure!(path.exists(), Cause::NotFound.because(format!("There is no log at {}.", path.display()), fix));
    Reader::open(&path).await.with_context(|| format!("{} cannot be opened", path.display()))
}

fn input(file: &Path) -> anyhow::Result<Box<dyn BufRead>> {
    if file == Path::new("-") {
        return Ok(Box::new(std::io::stdin().lock()));
    }
    Ok(Box::new(BufReader::with_capacity(
        1 << 16,
        File::open(file).with_context(|| format!("{} cannot be read", file.display()))?,
    )))
}

fn print_head(context: &Context, done: &str, head: Head) {
    let summary = json!({ "events": head.position, "head": head.hash.to_string() });
    context.output.print(&summary, |_| format!("{done} {} events.\nHead: {}", head.position, head.hash));
}
