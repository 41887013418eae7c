//! Reads what is durable.

use sqlx::{Row, SqlitePool};

use super::texts::{self, Piece};
use super::{Hash, Head, Record, Unreadable};
use crate::limits::EVENTS_PER_READ;
use crate::sqlite::Statement;
use crate::{Envelope, Position, SecretId, Stream};

/// A page of events as one string, which is several times faster than fetching each column of each row.
/// JSON escapes control characters, so none is in a field.
macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT group_concat(concat(position, x'1f', stream, x'1f', version, x'1f', kind, x'1f', schema,
                 x'1f', time, x'1f', who, x'1f', cause, x'1f', root, x'1f', command, x'1f',
                 unfinished, x'1f', hex(hash), x'1f', data), x'1e')
             FROM (SELECT * FROM events ",
            $rest,
            ")"
        )
    };
}

#[derive(Clone)]
pub struct Reader {
    pool: SqlitePool,
}

impl Reader {
    pub(super) fn new(pool: SqlitePool) -> Self {
        Self { pool }
    }

    /// For a log that may be in use by a server. Nothing is written or created.
    pub async fn open(path: &std::path::Path) -> sqlx::Result<Self> {
        crate::sqlite::open_read_only(path).await.map(Self::new)
    }

    pub async fn head(&self) -> sqlx::Result<Head> {
        let last = self.records(sqlx::query(select!("ORDER BY position DESC LIMIT 1"))).await?;
        Ok(last.first().map_or(Head::EMPTY, |record| Head { position: record.position, hash: record.hash }))
    }

    pub async fn at(&self, position: Position) -> sqlx::Result<Option<Record>> {
        Ok(self.records(sqlx::query(select!("WHERE position = ?")).bind(position as i64)).await?.pop())
    }

    pub async fn hash_at(&self, position: Position) -> sqlx::Result<Option<Hash>> {
        Ok(self.at(position).await?.map(|record| record.hash))
    }

    /// The events of some kinds, out of the next page of the whole log up to `until`. Also says where that page ends.
    pub async fn kinds_after(
        &self,
        kinds: &[&str],
        after: Position,
        until: Position,
    ) -> sqlx::Result<(Vec<Record>, Position)> {
        let end = until.min(after.saturating_add(EVENTS_PER_READ.into()));
        let sql = select!("WHERE position > ? AND position <= ? AND kind IN (SELECT value FROM json_each(?))");
        let query = sqlx::query(sql).bind(after as i64).bind(end as i64).bind(serde_json::json!(kinds).to_string());
        Ok((self.records(query).await?, end))
    }

    pub async fn last_of_kind(&self, stream: Stream, kind: &str) -> sqlx::Result<Option<Record>> {
        let query = sqlx::query(select!("WHERE stream = ? AND kind = ? ORDER BY version DESC LIMIT 1"));
        Ok(self.records(query.bind(stream.to_string()).bind(kind)).await?.pop())
    }

    /// The JetStream stream that this copy mirrors.
    pub async fn mirrored_stream(&self) -> sqlx::Result<Option<String>> {
        self.fact(super::store::MIRRORS).await
    }

    pub(super) async fn fact(&self, name: &str) -> sqlx::Result<Option<String>> {
        sqlx::query_scalar("SELECT value FROM facts WHERE name = ?").bind(name).fetch_optional(&self.pool).await
    }

    /// Writes the whole log, as it is at one instant, to a new file.
    pub async fn copy_to(&self, path: &std::path::Path) -> sqlx::Result<()> {
        sqlx::query("VACUUM INTO ?").bind(path.to_string_lossy()).execute(&self.pool).await.map(drop)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }

    /// The next page of the whole log.
    pub async fn after(&self, position: Position) -> sqlx::Result<Vec<Record>> {
        let query = sqlx::query(select!("WHERE position > ? ORDER BY position LIMIT ?"));
        self.records(query.bind(position as i64).bind(EVENTS_PER_READ)).await
    }

    pub(super) async fn range(&self, after: Position, last: Position) -> sqlx::Result<Vec<Record>> {
        if last <= after {
            return Ok(Vec::new());
        }
        let query = sqlx::query(select!("WHERE position > ? AND position <= ? ORDER BY position"));
        self.records(query.bind(after as i64).bind(last as i64)).await
    }

    /// The next page of one stream.
    pub async fn stream_after(&self, stream: Stream, version: u64) -> sqlx::Result<Vec<Record>> {
        let query = sqlx::query(select!("WHERE stream = ? AND version > ? ORDER BY version LIMIT ?"));
        self.records(query.bind(stream.to_string()).bind(version as i64).bind(EVENTS_PER_READ)).await
    }

    pub async fn last_of(&self, stream: Stream) -> sqlx::Result<Option<Record>> {
        let query = sqlx::query(select!("WHERE stream = ? ORDER BY version DESC LIMIT 1"));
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
    pub async fn decode(&self, record: Record) -> sqlx::Result<Result<Envelope, Unreadable>> {
        Ok(self.with_blobs(record).await?.and_then(|record| record.decode()))
    }

    /// The same record with its long texts inline.
    pub async fn with_blobs(&self, mut record: Record) -> sqlx::Result<Result<Record, Unreadable>> {
        if record.names_a_blob() {
            let mut whole = String::new();
            for piece in texts::pieces(&record.data) {
                match piece {
                    Piece::Blob(hash) => match self.blob(hash).await? {
                        Some(literal) => Piece::Inline(&literal).write(&mut whole),
                        None => return Ok(Err(record.unreadable("its blob is missing or damaged"))),
                    },
                    other => other.write(&mut whole),
                }
            }
            record.data = whole;
        }
        Ok(Ok(record))
    }

    async fn blob(&self, hash: Hash) -> sqlx::Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT body FROM blobs WHERE hash = ?");
        let body: Option<Vec<u8>> = query.bind(hash.to_string()).fetch_optional(&self.pool).await?;
        Ok(body.and_then(|body| texts::open_blob(&body, hash)))
    }

    async fn records(&self, query: Statement<'_>) -> sqlx::Result<Vec<Record>> {
        let row = query.fetch_one(&self.pool).await?;
        let rows = row.try_get::<Option<&str>, _>(0)?.unwrap_or_default().split_terminator('\x1e');
        let damaged = || sqlx::Error::Decode("a row of the log is damaged".into());
        let mut records: Vec<Record> = rows.map(record).collect::<Option<_>>().ok_or_else(damaged)?;
        records.sort_by_key(|record| record.position);
        Ok(records)
    }
}

fn record(row: &str) -> Option<Record> {
    let mut fields = row.splitn(13, '\x1f');
    let mut next = || fields.next();
    Some(Record {
        position: next()?.parse().ok()?,
        stream: next()?.into(),
        version: next()?.parse().ok()?,
        kind: next()?.into(),
        schema: next()?.parse().ok()?,
        time: next()?.parse().ok()?,
        who: next()?.into(),
        cause: next()?.parse().ok()?,
        root: next()?.parse().ok()?,
        command: Some(next()?).filter(|id| !id.is_empty()).map(Into::into),
        unfinished: Some(next()?).filter(|flag| !flag.is_empty()).map(|flag| flag != "0"),
        // A damaged hash is for verification to report; it need not keep the event from being read.
        hash: next()?.parse().unwrap_or(Head::EMPTY.hash),
        data: next()?.into(),
    })
}
