//! Reads the views.

use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::migrate::Migrator;
use sqlx::sqlite::SqliteRow;
use sqlx::{QueryBuilder, Row, Sqlite, SqlitePool};
use tokio::sync::{Notify, watch};
use tokio::task::JoinHandle;
use yardarm_events::limits::PAGE_ROWS;
use yardarm_events::log::{Closed, Log, Reader};
use yardarm_events::sqlite::Database;
use yardarm_events::*;

use crate::fold::Fold;
use crate::projector::{Projector, Shared};
use crate::store;
use crate::{Chat, Directory, Line, Status};

#[derive(Clone)]
pub(crate) struct Progress {
    pub position: Position,
    pub directory: Arc<Directory>,
}

#[derive(Clone)]
pub struct Views {
    shared: Arc<Shared>,
    /// How far single chats and the directory have come. They are read from memory.
    progress: watch::Receiver<Progress>,
    /// How far the file has come.
    stored: watch::Receiver<Position>,
    log: Log,
}

#[derive(Default)]
pub struct TaskFilter {
    pub project: Option<ProjectId>,
    /// Any status if empty.
    pub statuses: Vec<Status>,
    /// Only tasks created before this position.
    pub before: Option<Position>,
    pub limit: u32,
}

/// What changed after one position, up to another.
pub struct Changes {
    pub through: Position,
    pub directory: Option<Arc<Directory>>,
    pub chats: Vec<Chat>,
    pub lines: Vec<Line>,
}

impl Views {
    /// Returns once the views have caught up; they then follow the log until it stops.
    pub async fn open(path: &Path, migrator: &Migrator, log: Log) -> sqlx::Result<Self> {
        let (mut projector, storing) = start(path, migrator, log.reader()).await?;
        let watcher = log.clone();
        // Failing to store stops the log, since nobody could read what it took.
        tokio::spawn(async move {
            if let Ok(Err(error)) = storing.await {
                watcher.abandon(format!("could not write the views: {error}"));
            }
        });
        projector.catch_up(log.head().position, drop).await?;
        let (shared, progress, stored) =
            (projector.shared.clone(), projector.folded.subscribe(), projector.stored.clone());
        tokio::spawn(projector.run(log.clone()));
        Ok(Self { shared, progress, stored, log })
    }

    /// Builds views in a file of their own, beside any server, and tells `reached` how far it has come.
    pub async fn build(
        path: &Path,
        migrator: &Migrator,
        log: &Reader,
        reached: impl FnMut(Position),
    ) -> sqlx::Result<()> {
        let (mut projector, storing) = start(path, migrator, log).await?;
        projector.catch_up(log.head().await?.position, reached).await?;
        // The writer closes last, which leaves one whole file.
        projector.shared.pool.close().await;
        projector.shared.hurry.notify_one();
        drop(projector);
        storing.await.map_err(std::io::Error::other)?
    }

    /// Waits for the last commit, once the log has stopped. The views can still be read afterwards.
    pub async fn finished(&self) {
        let _ = self.stored.clone().wait_for(|_| false).await.map(drop);
    }

    /// The file, once it has everything that `position` has said so far.
    pub async fn file(&self) -> sqlx::Result<&SqlitePool> {
        let position = self.position();
        if *self.stored.borrow() < position {
            self.shared.hurry.notify_one();
            self.stored.clone().wait_for(|stored| *stored >= position).await.map_err(|_| sqlx::Error::WorkerCrashed)?;
        }
        Ok(&self.shared.pool)
    }

    pub fn position(&self) -> Position {
        self.progress.borrow().position
    }

    /// Waits until the views include this position.
    pub async fn reach(&self, position: Position) -> Result<(), Closed> {
        if self.position() >= position || self.progress.clone().wait_for(|at| at.position >= position).await.is_ok() {
            return Ok(());
        }
        Err(self.log.stopped().await)
    }

    pub fn directory(&self) -> Arc<Directory> {
        self.progress.borrow().directory.clone()
    }

    pub async fn chat(&self, id: ChatId) -> sqlx::Result<Option<Chat>> {
        let in_memory = self.shared.fold.lock().chats.get(&id).cloned();
        if in_memory.is_some() { Ok(in_memory) } else { read_chat(&self.shared.pool, id).await }
    }

    /// Newest first. A deleted project's are left out.
    pub async fn tasks(&self, filter: &TaskFilter) -> sqlx::Result<Vec<Chat>> {
        let mut query = QueryBuilder::<Sqlite>::new("SELECT body FROM chats WHERE ");
        match filter.project {
            Some(project) => query.push("project = ").push_bind(project.to_string()),
            // The plus keeps SQLite from the project index, which would mean sorting every task.
            None => query.push("+project IN (SELECT value FROM json_each(").push_bind(self.live_projects()).push("))"),
        };
        if !filter.statuses.is_empty() {
            query.push(" AND status IN (SELECT value FROM json_each(").push_bind(to_json(&filter.statuses)).push("))");
        }
        if let Some(before) = filter.before {
            query.push(" AND created < ").push_bind(before as i64);
        }
        query.push(" ORDER BY created DESC LIMIT ").push_bind(filter.limit);
        query.build().try_map(body).fetch_all(self.file().await?).await
    }

    /// How many tasks have each status.
    pub async fn task_counts(&self) -> sqlx::Result<Vec<(Status, u64)>> {
        let sql = "SELECT json_quote(status), count(*) FROM chats
                   WHERE +project IN (SELECT value FROM json_each(?)) GROUP BY status";
        let count = |row: SqliteRow| Ok((from_json(row.try_get(0)?)?, row.try_get(1)?));
        sqlx::query(sql).bind(self.live_projects()).try_map(count).fetch_all(self.file().await?).await
    }

    pub async fn total_cost(&self) -> sqlx::Result<Micros> {
        sqlx::query_scalar("SELECT coalesce(sum(body ->> 'cost'), 0) FROM chats").fetch_one(self.file().await?).await
    }

    /// The Coordinator and those Captains that have been spoken to.
    pub async fn managers(&self) -> sqlx::Result<Vec<Chat>> {
        sqlx::query("SELECT body FROM chats WHERE project IS NULL").try_map(body).fetch_all(self.file().await?).await
    }

    /// The last `limit` lines before a `seq`, oldest first.
    pub async fn lines_before(&self, chat: ChatId, before: Option<u64>, limit: u32) -> sqlx::Result<Vec<Line>> {
        let sql =
            "SELECT * FROM (SELECT * FROM lines WHERE chat = ? AND seq < ? ORDER BY seq DESC LIMIT ?) ORDER BY seq";
        self.lines(sql, chat, before.unwrap_or(u64::MAX), limit).await
    }

    /// The first `limit` lines after a `seq`.
    pub async fn lines_after(&self, chat: ChatId, after: u64, limit: u32) -> sqlx::Result<Vec<Line>> {
        self.lines("SELECT * FROM lines WHERE chat = ? AND seq > ? ORDER BY seq LIMIT ?", chat, after, limit).await
    }

    /// A page of what has changed from `after` up to at most `until`. Whatever changes again meanwhile comes in a later page.
    pub async fn changes(&self, after: Position, until: Position) -> sqlx::Result<Changes> {
        let Progress { position, directory } = self.progress.borrow().clone();
        let through = position.min(until).min(after.saturating_add(PAGE_ROWS.into()));
        let lines = sqlx::query("SELECT * FROM lines WHERE seq >= ? AND seq < ? ORDER BY seq")
            .bind(Line::first_seq(after + 1) as i64)
            .bind(Line::first_seq(through + 1) as i64);
        let chats = sqlx::query("SELECT body FROM chats WHERE position > ? AND position <= ? ORDER BY position")
            .bind(after as i64)
            .bind(through as i64);
        let file = self.file().await?;
        Ok(Changes {
            through,
            lines: lines.try_map(line).fetch_all(file).await?,
            chats: chats.try_map(body).fetch_all(file).await?,
            directory: (after + 1..=through).contains(&directory.position).then_some(directory),
        })
    }

    async fn lines(&self, sql: &'static str, chat: ChatId, seq: u64, limit: u32) -> sqlx::Result<Vec<Line>> {
        let query = sqlx::query(sql).bind(chat.to_string()).bind(i64::try_from(seq).unwrap_or(i64::MAX)).bind(limit);
        query.try_map(line).fetch_all(self.file().await?).await
    }

    fn live_projects(&self) -> String {
        to_json(&Vec::from_iter(self.directory().projects.keys()))
    }
}

async fn start(
    path: &Path,
    migrator: &Migrator,
    log: &Reader,
) -> sqlx::Result<(Projector, JoinHandle<sqlx::Result<()>>)> {
    let Database { mut writer, readers: pool } = Database::open_disposable(path, migrator).await?;
    let (head, directory) = store::resume(&mut writer, log).await?;
    let directory = Arc::new(directory);
    let shared =
        Arc::new(Shared { fold: Mutex::new(Fold::resume(head, directory.clone())), hurry: Notify::new(), pool });
    let (folded, (storer, stored)) =
        (watch::Sender::new(Progress { position: head.position, directory }), watch::channel(head.position));
    let storing = tokio::spawn(store::run(writer, shared.clone(), folded.subscribe(), storer));
    Ok((Projector { shared, reader: log.clone(), folded, stored }, storing))
}

pub(crate) async fn read_chat(executor: &SqlitePool, id: ChatId) -> sqlx::Result<Option<Chat>> {
    sqlx::query("SELECT body FROM chats WHERE id = ?").bind(id.to_string()).try_map(body).fetch_optional(executor).await
}

fn body<T: DeserializeOwned>(row: SqliteRow) -> sqlx::Result<T> {
    from_json(row.try_get("body")?)
}

/// Moving a line rewrites its columns, not its body.
fn line(row: SqliteRow) -> sqlx::Result<Line> {
    let delivery = row.try_get::<Option<&str>, _>("delivery")?.and_then(|delivery| delivery.parse().ok());
    Ok(Line { seq: row.try_get("seq")?, delivery, ..body(row)? })
}

pub(crate) fn from_json<T: DeserializeOwned>(json: &str) -> sqlx::Result<T> {
    serde_json::from_str(json).map_err(sqlx::Error::decode)
}

pub(crate) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("views have only string keys")
}
