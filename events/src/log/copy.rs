//! Fills a new log file with records from elsewhere.

use std::path::Path;

use sqlx::migrate::Migrator;

use super::store::{Commit, Store};
use super::{Reader, Record};
use crate::limits::EVENTS_PER_READ;

pub struct NewCopy {
    store: Store,
    reader: Reader,
    commit: Commit,
}

impl NewCopy {
    pub async fn create(path: &Path, migrator: &Migrator) -> sqlx::Result<Self> {
        let (store, reader) = Store::open(path, migrator).await?;
        Ok(Self { store, reader, commit: Commit::default() })
    }

    pub async fn push(&mut self, record: Record) -> sqlx::Result<()> {
        self.commit.records.push(record);
        if self.commit.records.len() == EVENTS_PER_READ as usize {
            self.store.write(&std::mem::take(&mut self.commit)).await?;
        }
        Ok(())
    }

    /// Leaves one whole file, which can be moved.
    pub async fn finish(mut self) -> sqlx::Result<()> {
        self.store.write(&self.commit).await?;
        self.reader.close().await;
        self.store.close().await;
        Ok(())
    }
}
