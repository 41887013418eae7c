//! Removes text from the log. Each text's hash stays, so the chain still verifies, and so do all numbers.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use yardarm_actors::{Cause, Rejection};
use yardarm_events::limits::REDACTED_SECRET_MIN_BYTES;
use yardarm_events::log::{Log, Reader, Record};
use yardarm_events::*;

use super::Scan;
use super::export::Members;
use crate::data_dir::DataDir;

/// Few enough at once that other commits are not held up.
const RECORDS_PER_REWRITE: usize = 200;

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Erasure")]
pub struct Report {
    /// How many events lost text.
    pub events: u64,
    /// Events that have the string in a name, a path or the like, which cannot be erased.
    pub events_still_holding_it: Vec<Position>,
    /// Agents' session files and runners' journals that have it. Checkouts are not searched.
    pub files_still_holding_it: Vec<PathBuf>,
}

/// Each project that has this name or id, or had it when it was deleted, and whether it has been.
pub async fn find_project(reader: &Reader, id_or_name: &str) -> anyhow::Result<Vec<(ProjectId, bool)>> {
    let (mut found, mut version) = (Vec::<(ProjectId, bool)>::new(), 0);
    loop {
        let page = reader.stream_after(Stream::Registry, version).await?;
        let Some(last) = page.last() else { break };
        version = last.version;
        for event in page.iter().filter_map(|record| Some(record.decode().ok()?.event)) {
            match event {
                Event::ProjectCreated { project } | Event::ProjectChanged { project } => {
                    found.retain(|(id, _)| *id != project.id);
                    let is_it =
                        Project::same_name(&project.name, id_or_name.trim()) || project.id.to_string() == id_or_name;
                    found.extend(is_it.then_some((project.id, false)));
                }
                Event::ProjectDeleted { project } => {
                    found.iter_mut().filter(|it| it.0 == project).for_each(|it| it.1 = true)
                }
                _ => {}
            }
        }
    }
    let missing = Cause::NotFound.because("There has never been a project of that name or id.", "Check its spelling.");
    if found.is_empty() { Err(missing.into()) } else { Ok(found) }
}

/// Erases one of the two. The log must then be opened again, and the views and snapshots made anew.
pub async fn erase(
    log: &Log,
    workspace: &DataDir,
    project: Option<&str>,
    text: Option<&str>,
) -> anyhow::Result<Report> {
    let (project, report) = match (project, text) {
        (Some(name), None) => {
            let project = deleted_one(find_project(log.reader(), name).await?)?;
            (Some(project), erase_project(log, workspace, project).await?)
        }
        (None, Some(text)) if text.trim().len() >= REDACTED_SECRET_MIN_BYTES => {
            (None, erase_string(log, workspace, text.trim()).await?)
        }
        (None, Some(_)) => {
            let reason = format!("A string under {REDACTED_SECRET_MIN_BYTES} bytes would match ordinary text too.");
            return Err(Cause::InvalidInput.because(reason, "Give more of it.").into());
        }
        _ => {
            return Err(Cause::InvalidInput
                .because("It is not clear what to erase.", "Give a project or a text.")
                .into());
        }
    };
    log.note(Event::Erased { project, events: report.events }, Who::Owner).await?;
    Ok(report)
}

fn deleted_one(found: Vec<(ProjectId, bool)>) -> Result<ProjectId, Rejection> {
    match Vec::from_iter(found.iter().filter_map(|(id, is_deleted)| is_deleted.then_some(*id)))[..] {
        [project] => Ok(project),
        [] => Err(Cause::WrongState.because("That project has not been deleted.", "Delete it first.")),
        ref several => {
            Err(Cause::InvalidInput
                .because(format!("Several deleted projects had that name: {several:?}."), "Give an id."))
        }
    }
}

async fn erase_project(log: &Log, workspace: &DataDir, project: ProjectId) -> anyhow::Result<Report> {
    let mut members = Members::of_project(project);
    let events = rewrite(log, 0, true, |record| Some(members.own(record) && record.erase_texts(|_| true))).await?.0;
    // The agents' sessions and the runners' journals hold the same words. The checkouts are the owner's.
    for chat in members.chats.iter().filter_map(|chat| chat.parse().ok()) {
        for entry in std::fs::read_dir(workspace.chat(chat)).into_iter().flatten().flatten() {
            if entry.path() != workspace.workdir(chat) {
                std::fs::remove_dir_all(entry.path()).or_else(|_| std::fs::remove_file(entry.path()))?;
            }
        }
    }
    Ok(Report { events, ..Report::default() })
}

async fn erase_string(log: &Log, workspace: &DataDir, string: &str) -> anyhow::Result<Report> {
    // A tool's input is stored as JSON inside its text.
    let quoted = serde_json::to_string(string)?;
    let holds_it = |text: &str| text.contains(string) || text.contains(&quoted[1..quoted.len() - 1]);
    let mut report = Report::default();
    let erase = |record: &mut Record| {
        let is_changed = record.erase_texts(holds_it);
        report.events_still_holding_it.extend(holds_it(&record.data).then_some(record.position));
        Some(is_changed)
    };
    report.events = rewrite(log, 0, true, erase).await?.0;

    let files = walkdir::WalkDir::new(workspace.path().join("chats")).into_iter();
    let files = files.filter_entry(|entry| entry.depth() != 2 || entry.file_name() != "work").flatten();
    let has_it = |path: &PathBuf| std::fs::read(path).is_ok_and(|bytes| holds_it(&String::from_utf8_lossy(&bytes)));
    report.files_still_holding_it =
        files.filter(|it| it.file_type().is_file()).map(|it| it.into_path()).filter(has_it).collect();
    Ok(report)
}

/// Erases what agents said and printed longer ago than this. Messages, questions and summaries stay.
pub async fn expire_transcripts(log: &Log, age: Duration) -> anyhow::Result<()> {
    let last = log.reader().last_of_kind(Stream::Log, "log.transcripts_expired").await?;
    let after = match last.map(|record| record.decode()).transpose()?.map(|envelope| envelope.event) {
        Some(Event::TranscriptsExpired { through }) => through,
        _ => 0,
    };
    let (now, mut has_entries) = (Timestamp::now(), false);
    let expire = |record: &mut Record| {
        (Timestamp(record.time) + age <= now).then(|| {
            let is_entry =
                record.kind == "transcript.entry" && !record.data.starts_with(r#"{"entry":{"kind":"notice""#);
            has_entries |= is_entry;
            is_entry && record.erase_texts(|_| true)
        })
    };
    let (_, through) = rewrite(log, after, false, expire).await?;
    if has_entries {
        log.note(Event::TranscriptsExpired { through }, Who::Yard).await?;
    }
    Ok(())
}

/// `change` says whether it changed the record, or None to stop. Returns how many changed, and the last position seen.
async fn rewrite(
    log: &Log,
    after: Position,
    must_scrub: bool,
    mut change: impl FnMut(&mut Record) -> Option<bool>,
) -> anyhow::Result<(u64, Position)> {
    // Two at once could each write back a text that the other had erased.
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _turn = ONE_AT_A_TIME.lock().await;
    let (mut scan, mut changed, mut count, mut through) = (Scan::after(log.reader(), after), Vec::new(), 0, after);
    let head = log.head().position;
    while let Some(mut record) = scan.next().await?.filter(|record| record.position <= head)
        && let Some(is_changed) = change(&mut record)
    {
        (through, count) = (record.position, count + u64::from(is_changed));
        changed.extend(is_changed.then_some(record));
        if changed.len() == RECORDS_PER_REWRITE {
            log.rewrite(std::mem::take(&mut changed), must_scrub).await?;
        }
    }
    // Also with nothing left to change, since an earlier run may have been cut short before its scrub.
    log.rewrite(changed, must_scrub).await?;
    Ok((count, through))
}
