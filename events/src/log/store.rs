//! The log's SQLite file, as its one writer sees it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde_json::json;
use sqlx::migrate::Migrator;
use sqlx::{Connection, SqliteConnection};

use super::{Reader, Record, texts};
use crate::Position;
use crate::sqlite::{Database, MultiRow};

/// Names of facts.
pub(super) const MIRRORS: &str = "mirrors";
/// Records were replaced, so the file's free pages may still hold what they said.
pub(super) const REWRITTEN: &str = "rewritten";
/// Records came out of order, so the chain and the list of unfinished streams have yet to be checked.
pub(super) const DISORDERED: &str = "disordered";

const EVENTS: MultiRow = MultiRow { before: "INSERT INTO events VALUES", columns: 13, after: "" };
const REPLACED_EVENTS: MultiRow = MultiRow { before: "REPLACE INTO events VALUES", ..EVENTS };
const BLOBS: MultiRow = MultiRow { before: "INSERT OR IGNORE INTO blobs VALUES", columns: 2, after: "" };
const SECRETS: MultiRow = MultiRow { before: "INSERT OR IGNORE INTO secrets VALUES", columns: 2, after: "" };

/// What one transaction stores.
#[derive(Default)]
pub(super) struct Commit {
    /// With their texts inline.
    pub records: Vec<Record>,
    pub secrets: Vec<(String, Vec<u8>)>,
    /// Records that do not follow the head: erased ones, or ones that fill a gap.
    pub replacements: Vec<Record>,
    pub batches: Vec<Batch>,
    /// The last sequences of batches that are no longer in the stream.
    pub dropped_batches: Vec<u64>,
    pub facts: Vec<&'static str>,
}

/// One commit's place in a JetStream stream.
#[derive(Clone, Copy)]
pub(super) struct Batch {
    pub first_sequence: u64,
    pub last_sequence: u64,
    pub first_position: Position,
    pub last_position: Position,
}

pub(super) struct Store {
    connection: SqliteConnection,
    path: PathBuf,
    /// The table of that name, so that only changes to it are written.
    unfinished: HashSet<String>,
}

impl Store {
    pub async fn open(path: &Path, migrator: &Migrator) -> sqlx::Result<(Self, Reader)> {
        let Database { writer, readers } = Database::open_durable(path, migrator).await?;
        let mut store = Self { connection: writer, path: path.into(), unfinished: HashSet::new() };
        store.read_unfinished().await?;
        Ok((store, Reader::new(readers)))
    }

    pub async fn close(self) {
        let _ = self.connection.close().await;
    }

    /// After an error the store must be opened again.
    pub async fn write(&mut self, commit: &Commit) -> sqlx::Result<()> {
        // Only the last word on each stream counts.
        let flags = commit.records.iter().filter_map(|record| Some((record.actor(), record.unfinished?)));
        let (mut opened, mut finished) = (Vec::new(), Vec::new());
        for (stream, is_unfinished) in BTreeMap::from_iter(flags) {
            if is_unfinished && !self.unfinished.contains(&*stream) {
                self.unfinished.insert(stream.to_string());
                opened.push(stream);
            } else if !is_unfinished && self.unfinished.remove(&*stream) {
                finished.push(stream);
            }
        }

        // Each statement is a trip to SQLite's thread, so the usual commit makes as few as it can.
        let transaction = &mut self.connection;
        sqlx::query("BEGIN").execute(&mut *transaction).await?;
        let mut blobs = Vec::new();
        for (statement, records) in [(EVENTS, &commit.records), (REPLACED_EVENTS, &commit.replacements)] {
            let rows =
                Vec::from_iter(records.iter().map(|record| (record, texts::move_to_blobs(&record.data, &mut blobs))));
            statement
                .execute(transaction, &rows, |row, (record, data)| {
                    row.bind(record.position as i64)
                        .bind(&record.stream)
                        .bind(record.version as i64)
                        .bind(&record.kind)
                        .bind(record.schema)
                        .bind(record.time)
                        .bind(&record.who)
                        .bind(record.cause as i64)
                        .bind(record.root as i64)
                        .bind(&record.command)
                        .bind(&**data)
                        .bind(&record.hash.as_bytes()[..])
                        .bind(record.unfinished)
                })
                .await?;
        }
        BLOBS.execute(transaction, &blobs, |row, blob| row.bind(&blob.hash).bind(&blob.body)).await?;
        SECRETS.execute(transaction, &commit.secrets, |row, (id, sealed)| row.bind(id).bind(sealed)).await?;
        MultiRow { before: "REPLACE INTO batches VALUES", columns: 4, after: "" }
            .execute(transaction, &commit.batches, |row, it| {
                let numbers = [it.last_sequence, it.first_sequence, it.first_position, it.last_position];
                numbers.into_iter().fold(row, |row, number| row.bind(number as i64))
            })
            .await?;
        MultiRow { before: "DELETE FROM batches WHERE last_sequence IN (", columns: 1, after: ")" }
            .execute(transaction, &commit.dropped_batches, |row, sequence| row.bind(*sequence as i64))
            .await?;
        MultiRow { before: "REPLACE INTO facts VALUES", columns: 2, after: "" }
            .execute(transaction, &commit.facts, |row, fact| row.bind(*fact).bind(""))
            .await?;
        let end = "INSERT OR IGNORE INTO unfinished SELECT value FROM json_each(?);
                   DELETE FROM unfinished WHERE stream IN (SELECT value FROM json_each(?));
                   COMMIT";
        sqlx::query(end)
            .bind(json!(opened).to_string())
            .bind(json!(finished).to_string())
            .execute(transaction)
            .await
            .map(drop)
    }

    pub async fn set_fact(&mut self, name: &str, value: Option<&str>) -> sqlx::Result<()> {
        let sql = if value.is_some() { "REPLACE INTO facts VALUES (?, ?)" } else { "DELETE FROM facts WHERE name = ?" };
        sqlx::query(sql).bind(name).bind(value).execute(&mut self.connection).await.map(drop)
    }

    /// The one with the highest sequence.
    pub async fn last_batch(&mut self) -> sqlx::Result<Option<Batch>> {
        Ok(self.batches("SELECT * FROM batches ORDER BY last_sequence DESC LIMIT 1", 0, 0).await?.pop())
    }

    pub async fn batches_over(&mut self, first: Position, last: Position) -> sqlx::Result<Vec<Batch>> {
        self.batches("SELECT * FROM batches WHERE last_position >= ? AND first_position <= ?", first, last).await
    }

    /// The ranges of positions up to `head` that no batch holds.
    pub async fn gaps(&mut self, head: Position) -> sqlx::Result<Vec<(Position, Position)>> {
        let sql = "SELECT coalesce(held, 0) + 1, first_position - 1 FROM (
                       SELECT first_position,
                              max(last_position) OVER (ORDER BY first_position ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW) AS held
                       FROM (SELECT first_position, last_position FROM batches UNION ALL SELECT ?1 + 1, ?1 + 1)
                   ) WHERE first_position > coalesce(held, 0) + 1";
        sqlx::query_as(sql).bind(head as i64).fetch_all(&mut self.connection).await
    }

    pub async fn forget_batches(&mut self) -> sqlx::Result<()> {
        sqlx::query("DELETE FROM batches").execute(&mut self.connection).await.map(drop)
    }

    /// Works out the unfinished streams from the events alone.
    pub async fn recount_unfinished(&mut self) -> sqlx::Result<()> {
        let sql = "BEGIN; DELETE FROM unfinished;
                   INSERT INTO unfinished SELECT actor FROM (
                       SELECT replace(stream, 'transcript/', 'chat/') AS actor, max(position), unfinished AS open
                       FROM events WHERE unfinished IS NOT NULL GROUP BY actor
                   ) WHERE open;
                   COMMIT";
        sqlx::query(sql).execute(&mut self.connection).await?;
        self.read_unfinished().await
    }

    /// Removes erased text from blobs, free pages and the write-ahead file.
    pub async fn scrub_if_rewritten(&mut self, reader: &Reader) -> sqlx::Result<()> {
        if reader.fact(REWRITTEN).await?.is_none() {
            return Ok(());
        }
        std::fs::File::create(super::stale_copies_mark(&self.path))?.sync_all()?;
        self.drop_unused_blobs().await?;
        sqlx::query("VACUUM").execute(&mut self.connection).await?;
        // A long read, such as a backup's, keeps the old pages in place. Then the next opening tries again.
        let is_busy: bool =
            sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(&mut self.connection).await?;
        self.set_fact(REWRITTEN, is_busy.then_some("")).await
    }

    pub async fn drop_unused_blobs(&mut self) -> sqlx::Result<()> {
        let sql = r#"DELETE FROM blobs WHERE hash NOT IN (
                         SELECT node.value FROM events, json_tree(events.data) AS node
                         WHERE instr(events.data, '{"$blob":') AND node.key = '$blob')"#;
        sqlx::query(sql).execute(&mut self.connection).await.map(drop)
    }

    async fn batches(&mut self, sql: &'static str, first: Position, last: Position) -> sqlx::Result<Vec<Batch>> {
        let rows = sqlx::query_as(sql).bind(first as i64).bind(last as i64).fetch_all(&mut self.connection).await?;
        let batch = |(last_sequence, first_sequence, first_position, last_position)| Batch {
            first_sequence,
            last_sequence,
            first_position,
            last_position,
        };
        Ok(rows.into_iter().map(batch).collect())
    }

    async fn read_unfinished(&mut self) -> sqlx::Result<()> {
        let streams = sqlx::query_scalar("SELECT stream FROM unfinished").fetch_all(&mut self.connection).await?;
        self.unfinished = streams.into_iter().collect();
        Ok(())
    }
}
