//! Reads what is durable.

use sqlx::sqlite::SqliteRow;
use sqlx::{Row, SqlitePool};

use super::texts::{self, Piece};
use super::{Hash, Head, Record, Unreadable};
use crate::limits::EVENTS_PER_READ;
use crate::sqlite::Statement;
use crate::{Envelope, Position, SecretId, Stream};

#[derive(Clone)]
pub struct Reader {
    pool: SqlitePool,
}

impl Reader {
    pub(super) fn new(pool: SqlitePool) -> Self {
        Self { pool }
    }

    pub(super) async fn head(&self) -> sqlx::Result<Head> {
        let last = self.records(sqlx::query("SELECT * FROM events ORDER BY position DESC LIMIT 1")).await?;
        Ok(last.first().map_or(Head::EMPTY, |record| Head { position: record.position, hash: record.hash }))
    }

    pub async fn hash_at(&self, position: Position) -> sqlx::Result<Option<Hash>> {
        let query = sqlx::query("SELECT * FROM events WHERE position = ?").bind(position as i64);
        Ok(self.records(query).await?.first().map(|record| record.hash))
    }

    /// The next page of the whole log.
    pub async fn after(&self, position: Position) -> sqlx::Result<Vec<Record>> {
        let query = sqlx::query("SELECT * FROM events WHERE position > ? ORDER BY position LIMIT ?");
        self.records(query.bind(position as i64).bind(EVENTS_PER_READ)).await
    }

    /// The next page of one stream.
    pub async fn stream_after(&self, stream: Stream, version: u64) -> sqlx::Result<Vec<Record>> {
        let query = sqlx::query("SELECT * FROM events WHERE stream = ? AND version > ? ORDER BY version LIMIT ?");
        self.records(query.bind(stream.to_string()).bind(version as i64).bind(EVENTS_PER_READ)).await
    }

    pub async fn last_of(&self, stream: Stream) -> sqlx::Result<Option<Record>> {
        let query = sqlx::query("SELECT * FROM events WHERE stream = ? ORDER BY version DESC LIMIT 1");
        Ok(self.records(query.bind(stream.to_string())).await?.pop())
    }

    /// Streams whose actors await something. Names that this version does not know are left out.
    pub async fn unfinished(&self) -> sqlx::Result<Vec<Stream>> {
        let names: Vec<String> = sqlx::query_scalar("SELECT stream FROM unfinished").fetch_all(&self.pool).await?;
        Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
    }

    pub async fn secret(&self, id: SecretId) -> sqlx::Result<Option<Vec<u8>>> {
        let query = sqlx::query_scalar("SELECT sealed FROM secrets WHERE id = ?");
        query.bind(id.to_string()).fetch_optional(&self.pool).await
    }

    /// The outer error is the disk's, and may pass. The inner one is the event's, and stays.
    pub async fn decode(&self, mut record: Record) -> sqlx::Result<Result<Envelope, Unreadable>> {
        if texts::names_a_blob(&record.data) {
            let mut whole = String::new();
            for piece in texts::pieces(&record.data) {
                match piece {
                    Piece::Structure(structure) => whole.push_str(structure),
                    Piece::Inline(literal) => texts::write_inline(&mut whole, literal),
                    Piece::Blob(hash) => match self.blob(hash).await? {
                        Some(literal) => texts::write_inline(&mut whole, &literal),
                        None => return Ok(Err(record.unreadable("its blob is missing or damaged"))),
                    },
                }
            }
            record.data = whole;
        }
        Ok(record.decode())
    }

    async fn blob(&self, hash: Hash) -> sqlx::Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT body FROM blobs WHERE hash = ?");
        let body: Option<Vec<u8>> = query.bind(hash.to_string()).fetch_optional(&self.pool).await?;
        Ok(body.and_then(|body| texts::open_blob(&body, hash)))
    }

    async fn records(&self, query: Statement<'_>) -> sqlx::Result<Vec<Record>> {
        query.try_map(record).fetch_all(&self.pool).await
    }
}

fn record(row: SqliteRow) -> sqlx::Result<Record> {
    Ok(Record {
        position: row.try_get(0)?,
        stream: row.try_get(1)?,
        version: row.try_get(2)?,
        kind: row.try_get(3)?,
        schema: row.try_get(4)?,
        time: row.try_get(5)?,
        who: row.try_get(6)?,
        cause: row.try_get(7)?,
        root: row.try_get(8)?,
        command: row.try_get(9)?,
        data: row.try_get(10)?,
        // A damaged hash is for verification to report; it need not keep the event from being read.
        hash: Hash::from_slice(row.try_get(11)?).unwrap_or(Head::EMPTY.hash),
    })
}
