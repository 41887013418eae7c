//! How the log, the snapshots and the views all use SQLite.

use std::fmt::Write;
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use sqlx::migrate::Migrator;
use sqlx::query::Query;
use sqlx::sqlite::{SqliteArguments, SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Sqlite, SqliteConnection, SqlitePool};

const READERS: u32 = 4;
const ROWS_BUFFERED: usize = 1024;
const ROWS_PER_INSERT: usize = 512;
const ROW_STEP: usize = 32;

pub type Statement<'q> = Query<'q, Sqlite, SqliteArguments>;

/// A database with its one writer and a few readers.
pub struct Database {
    pub writer: SqliteConnection,
    pub readers: SqlitePool,
}

impl Database {
    /// Every commit is synced to disk.
    pub async fn open_durable(path: &Path, migrator: &Migrator) -> sqlx::Result<Self> {
        Self::open(path, migrator, SqliteSynchronous::Full).await
    }

    /// For what can be rebuilt from the log: a damaged or outdated file is replaced by an empty one.
    pub async fn open_disposable(path: &Path, migrator: &Migrator) -> sqlx::Result<Self> {
        if !path.exists() {
            // A write-ahead file left by a deleted database must not be taken for this one's.
            remove(path)?;
        }
        match Self::open(path, migrator, SqliteSynchronous::Normal).await {
            Err(error) => {
                tracing::info!("starting {} afresh: {error}", path.display());
                remove(path)?;
                Self::open(path, migrator, SqliteSynchronous::Normal).await
            }
            opened => opened,
        }
    }

    async fn open(path: &Path, migrator: &Migrator, synchronous: SqliteSynchronous) -> sqlx::Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            // Fewer writes than with the default under load, and still little to sync for one event.
            .page_size(8 * 1024)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(synchronous)
            .busy_timeout(Duration::from_secs(10))
            .statement_cache_capacity(256)
            .row_buffer_size(ROWS_BUFFERED)
            .disable_statement_logging();
        let mut writer = options.connect().await?;
        if let Err(error) = migrator.run_direct(None, &mut writer, false).await {
            writer.close().await?;
            return Err(error.into());
        }
        Ok(Self { writer, readers: readers().connect_lazy_with(options) })
    }
}

pub async fn open_read_only(path: &Path) -> sqlx::Result<SqlitePool> {
    let options = SqliteConnectOptions::new().filename(path).read_only(true).row_buffer_size(ROWS_BUFFERED);
    readers().connect_with(options.disable_statement_logging()).await
}

fn readers() -> SqlitePoolOptions {
    SqlitePoolOptions::new().max_connections(READERS).test_before_acquire(false).idle_timeout(None).max_lifetime(None)
}

/// Deletes a database with its side files.
pub fn remove(path: &Path) -> std::io::Result<()> {
    for suffix in ["", "-wal", "-shm"] {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        match std::fs::remove_file(name) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// A statement that takes many rows at once: `{before} (?,?),(?,?),… {after}`.
pub struct MultiRow {
    pub before: &'static str,
    pub columns: usize,
    pub after: &'static str,
}

impl MultiRow {
    /// Rows go in multiples of a step and then the rest, so that a batch takes two of a few prepared statements.
    pub async fn execute<'r, Row>(
        &self,
        connection: &mut SqliteConnection,
        mut rows: &'r [Row],
        bind: impl Fn(Statement<'r>, &'r Row) -> Statement<'r>,
    ) -> sqlx::Result<()> {
        while !rows.is_empty() {
            let count =
                if rows.len() < ROW_STEP { rows.len() } else { ROWS_PER_INSERT.min(rows.len() / ROW_STEP * ROW_STEP) };
            let (chunk, rest) = rows.split_at(count);
            let statement = chunk.iter().fold(sqlx::query(AssertSqlSafe(self.sql(count))), &bind);
            statement.execute(&mut *connection).await?;
            rows = rest;
        }
        Ok(())
    }

    fn sql(&self, rows: usize) -> String {
        let row = format!(",(?{})", ",?".repeat(self.columns - 1));
        let mut sql = format!("{} {}", self.before, &row.repeat(rows)[1..]);
        let _ = write!(sql, " {}", self.after);
        sql
    }
}
