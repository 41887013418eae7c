//! Writes commits to SQLite.

use sqlx::{Connection, SqliteConnection};

use super::Record;
use super::texts::Blob;
use crate::sqlite::MultiRow;

/// What one transaction stores.
#[derive(Default)]
pub(super) struct Commit {
    pub records: Vec<Record>,
    pub blobs: Vec<Blob>,
    pub secrets: Vec<(String, Vec<u8>)>,
    pub unfinished: Vec<(String, bool)>,
}

const EVENTS: MultiRow = MultiRow { before: "INSERT INTO events VALUES", columns: 12, after: "" };
const BLOBS: MultiRow = MultiRow { before: "INSERT OR IGNORE INTO blobs VALUES", columns: 2, after: "" };
const SECRETS: MultiRow = MultiRow { before: "INSERT OR IGNORE INTO secrets VALUES", columns: 2, after: "" };
const OPENED: MultiRow = MultiRow { before: "INSERT OR IGNORE INTO unfinished VALUES", columns: 1, after: "" };
const FINISHED: MultiRow = MultiRow { before: "DELETE FROM unfinished WHERE stream IN (", columns: 1, after: ")" };

pub(super) async fn write(connection: &mut SqliteConnection, commit: &Commit) -> sqlx::Result<()> {
    let mut transaction = connection.begin().await?;
    BLOBS.execute(&mut transaction, &commit.blobs, |row, blob| row.bind(&blob.hash).bind(&blob.body)).await?;
    SECRETS.execute(&mut transaction, &commit.secrets, |row, (id, sealed)| row.bind(id).bind(sealed)).await?;
    EVENTS
        .execute(&mut transaction, &commit.records, |row, record| {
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
                .bind(&record.data)
                .bind(&record.hash.as_bytes()[..])
        })
        .await?;
    let (opened, finished): (Vec<_>, Vec<_>) = commit.unfinished.iter().partition(|(_, open)| *open);
    OPENED.execute(&mut transaction, &opened, |row, (stream, _)| row.bind(stream)).await?;
    FINISHED.execute(&mut transaction, &finished, |row, (stream, _)| row.bind(stream)).await?;
    transaction.commit().await
}
