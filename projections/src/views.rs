//! Reads the views.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::migrate::Migrator;
use sqlx::sqlite::SqliteRow;
use sqlx::{QueryBuilder, Row, Sqlite, SqliteExecutor, SqlitePool};
use tokio::sync::watch;
use yardarm_events::limits::PAGE_ROWS;
use yardarm_events::log::{Closed, Log, Reader};
use yardarm_events::sqlite::Database;
use yardarm_events::*;

use crate::projector::Projector;
use crate::{Chat, Directory, Line, Status};

#[derive(Clone)]
pub(crate) struct Progress {
    pub position: Position,
    pub directory: Arc<Directory>,
}

#[derive(Clone)]
pub struct Views {
    pool: SqlitePool,
    progress: watch::Receiver<Progress>,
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
        let Database { writer, readers } = Database::open_disposable(path, migrator).await?;
        let mut projector = Projector::resume(writer, log.reader().clone()).await?;
        projector.catch_up(log.head().position, drop).await?;
        let progress = projector.progress.subscribe();
        tokio::spawn(projector.run(log.clone()));
        Ok(Self { pool: readers, progress, log })
    }

    /// Builds views in a file of their own, beside any server, and tells `reached` how far it has come.
    pub async fn build(
        path: &Path,
        migrator: &Migrator,
        log: &Reader,
        reached: impl FnMut(Position),
    ) -> sqlx::Result<()> {
        let mut projector =
            Projector::resume(Database::open_disposable(path, migrator).await?.writer, log.clone()).await?;
        projector.catch_up(log.head().await?.position, reached).await?;
        projector.close().await;
        Ok(())
    }

    /// Waits for the last commit, once the log has stopped. The views can still be read afterwards.
    pub async fn finished(&self) {
        let _ = self.reach(Position::MAX).await;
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
        read_chat(&self.pool, id).await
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
        query.build().try_map(body).fetch_all(&self.pool).await
    }

    /// How many tasks have each status.
    pub async fn task_counts(&self) -> sqlx::Result<Vec<(Status, u64)>> {
        let sql = "SELECT json_quote(status), count(*) FROM chats
                   WHERE +project IN (SELECT value FROM json_each(?)) GROUP BY status";
        let count = |row: SqliteRow| Ok((from_json(row.try_get(0)?)?, row.try_get(1)?));
        sqlx::query(sql).bind(self.live_projects()).try_map(count).fetch_all(&self.pool).await
    }

    pub async fn total_cost(&self) -> sqlx::Result<Micros> {
        sqlx::query_scalar("SELECT coalesce(sum(body ->> 'cost'), 0) FROM chats").fetch_one(&self.pool).await
    }

    /// The Coordinator and those Captains that have been spoken to.
    pub async fn managers(&self) -> sqlx::Result<Vec<Chat>> {
        sqlx::query("SELECT body FROM chats WHERE project IS NULL").try_map(body).fetch_all(&self.pool).await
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
        Ok(Changes {
            through,
            lines: lines.try_map(line).fetch_all(&self.pool).await?,
            chats: chats.try_map(body).fetch_all(&self.pool).await?,
            directory: (after + 1..=through).contains(&directory.position).then_some(directory),
        })
    }

    async fn lines(&self, sql: &'static str, chat: ChatId, seq: u64, limit: u32) -> sqlx::Result<Vec<Line>> {
        let query = sqlx::query(sql).bind(chat.to_string()).bind(i64::try_from(seq).unwrap_or(i64::MAX)).bind(limit);
        query.try_map(line).fetch_all(&self.pool).await
    }

    fn live_projects(&self) -> String {
        to_json(&Vec::from_iter(self.directory().projects.keys()))
    }
}

pub(crate) async fn read_chat(executor: impl SqliteExecutor<'_>, id: ChatId) -> sqlx::Result<Option<Chat>> {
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
