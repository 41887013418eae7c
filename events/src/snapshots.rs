use std::path::Path;

use sqlx::migrate::Migrator;
use sqlx::{Connection, SqlitePool};

use crate::log::Reader;
use crate::sqlite::Database;
use crate::{Position, Stream};

/// Saved actor states, which only shorten replay. Any trouble with one means replaying instead.
#[derive(Clone)]
pub struct Snapshots {
    pool: SqlitePool,
    build: String,
    log: Reader,
}

impl Snapshots {
    /// `build` names the running program; what another build saved is ignored.
    pub async fn open(path: &Path, migrator: &Migrator, build: String, log: Reader) -> sqlx::Result<Self> {
        let database = Database::open_disposable(path, migrator).await?;
        database.writer.close().await?;
        Ok(Self { pool: database.readers, build, log })
    }

    pub async fn load(&self, stream: Stream) -> Option<Vec<u8>> {
        let (position, hash, state): (i64, Vec<u8>, Vec<u8>) =
            sqlx::query_as("SELECT position, hash, state FROM snapshots WHERE stream = ? AND build = ?")
                .bind(stream.to_string())
                .bind(&self.build)
                .fetch_optional(&self.pool)
                .await
                .ok()??;
        (self.log.hash_at(position as Position).await.ok()??.as_bytes() == &hash[..]).then_some(state)
    }

    /// The event at `position` must be durable.
    pub async fn save(&self, stream: Stream, position: Position, state: Vec<u8>) -> sqlx::Result<()> {
        let hash = self.log.hash_at(position).await?.ok_or(sqlx::Error::RowNotFound)?;
        sqlx::query("INSERT OR REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?)")
            .bind(stream.to_string())
            .bind(&self.build)
            .bind(position as i64)
            .bind(&hash.as_bytes()[..])
            .bind(state)
            .execute(&self.pool)
            .await?;
        Ok(())
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}
