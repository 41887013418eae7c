//! Follows the log and commits the views.

use std::sync::Arc;

use sqlx::{Connection, SqliteConnection};
use tokio::sync::broadcast::error::RecvError;
use tokio::sync::watch;
use yardarm_events::log::{Hash, Head, Log, Reader};
use yardarm_events::sqlite::MultiRow;
use yardarm_events::{Envelope, Position};

use crate::Directory;
use crate::fold::Fold;
use crate::views::{Progress, from_json, read_chat, to_json};

const CHATS: MultiRow = MultiRow {
    before: "INSERT INTO chats VALUES",
    columns: 6,
    after: "ON CONFLICT (created) DO UPDATE SET status = excluded.status, position = excluded.position, body = excluded.body",
};
const LINES: MultiRow = MultiRow { before: "INSERT INTO lines VALUES", columns: 4, after: "" };
const MOVES: MultiRow = MultiRow {
    before: "UPDATE lines SET seq = move.column2, delivery = move.column3 FROM (VALUES",
    columns: 3,
    after: ") AS move WHERE seq = move.column1",
};

pub(crate) struct Projector {
    connection: SqliteConnection,
    reader: Reader,
    fold: Fold,
    /// The last event folded.
    head: Head,
    /// What has been committed.
    pub progress: watch::Sender<Progress>,
}

impl Projector {
    /// Views that stem from another log are emptied.
    pub async fn resume(mut connection: SqliteConnection, reader: Reader) -> sqlx::Result<Self> {
        let stored: Option<(Position, Vec<u8>, String)> =
            sqlx::query_as("SELECT * FROM progress").fetch_optional(&mut connection).await?;
        let (mut head, mut directory) = (Head::EMPTY, Directory::default());
        if let Some((position, hash, stored)) = stored
            && let Ok(hash) = Hash::from_slice(&hash)
            && reader.hash_at(position).await? == Some(hash)
        {
            (head, directory) = (Head { position, hash }, from_json(&stored)?);
        } else {
            let reset =
                "DELETE FROM progress; DELETE FROM chats; DELETE FROM lines; INSERT INTO progress VALUES (0, x'', ?)";
            sqlx::query(reset).bind(to_json(&directory)).execute(&mut connection).await?;
        }
        let directory = Arc::new(directory);
        let progress = watch::Sender::new(Progress { position: head.position, directory: directory.clone() });
        Ok(Self { connection, reader, fold: Fold { directory, ..Fold::default() }, head, progress })
    }

    /// Runs until the log stops. Failing to commit stops the log, since nobody could read what it took.
    pub async fn run(mut self, log: Log) {
        if let Err(error) = self.follow(&log).await {
            log.abandon(format!("could not write the views: {error}"));
        }
        self.close().await;
    }

    pub async fn close(self) {
        let _ = self.connection.close().await;
    }

    async fn follow(&mut self, log: &Log) -> sqlx::Result<()> {
        let mut commits = log.subscribe();
        let mut stopped = std::pin::pin!(log.stopped());
        self.catch_up(log.head().position, drop).await?;
        loop {
            let mut next = tokio::select! {
                biased;
                commit = commits.recv() => commit,
                _ = &mut stopped => return Ok(()),
            };
            loop {
                match next {
                    Ok(commit) if commit.head.position <= self.head.position => {}
                    Ok(commit) if commit.envelopes[0].position == self.head.position + 1 => {
                        for envelope in &commit.envelopes {
                            self.apply(envelope).await?;
                        }
                        self.head = commit.head;
                    }
                    Ok(_) | Err(RecvError::Lagged(_) | RecvError::Closed) => {
                        self.catch_up(log.head().position, drop).await?
                    }
                }
                if commits.is_empty() {
                    break;
                }
                next = commits.recv().await;
            }
            self.commit().await?;
        }
    }

    /// Reads from the log what was not heard as it happened.
    pub async fn catch_up(&mut self, until: Position, mut reached: impl FnMut(Position)) -> sqlx::Result<()> {
        let reader = self.reader.clone();
        while self.head.position < until {
            let page = reader.after(self.head.position).await?;
            if page.is_empty() {
                return Err(sqlx::Error::RowNotFound);
            }
            for record in page {
                self.head = Head { position: record.position, hash: record.hash };
                match reader.decode(record).await? {
                    Ok(envelope) => self.apply(&envelope).await?,
                    Err(unreadable) => {
                        tracing::warn!("{unreadable}");
                        Arc::make_mut(&mut self.fold.directory).note(&unreadable);
                    }
                }
            }
            self.commit().await?;
            reached(self.head.position);
        }
        Ok(())
    }

    async fn apply(&mut self, envelope: &Envelope) -> sqlx::Result<()> {
        if let Some(id) = self.fold.needs(envelope) {
            self.fold.chats.extend(read_chat(&mut self.connection, id).await?.map(|chat| (id, chat)));
        }
        self.fold.apply(envelope);
        Ok(())
    }

    async fn commit(&mut self) -> sqlx::Result<()> {
        let committed = self.progress.borrow().position;
        if committed == self.head.position {
            return Ok(());
        }
        let Fold { directory, chats, new_lines, moved_lines, expired_lines } = &mut self.fold;
        let changed: Vec<_> = chats.values().filter(|chat| chat.position > committed).collect();
        let lines: Vec<_> = std::mem::take(new_lines).into_values().collect();
        let moves = std::mem::take(moved_lines);

        let mut transaction = self.connection.begin().await?;
        CHATS
            .execute(&mut transaction, &changed, |row, chat| {
                row.bind(chat.created as i64)
                    .bind(chat.id.to_string())
                    .bind(chat.task.as_ref().map(|task| task.spec.project.to_string()))
                    .bind(<&str>::from(chat.status()))
                    .bind(chat.position as i64)
                    .bind(to_json(chat))
            })
            .await?;
        LINES
            .execute(&mut transaction, &lines, |row, line| {
                let delivery = line.delivery.map(<&str>::from);
                row.bind(line.seq as i64).bind(line.chat.to_string()).bind(delivery).bind(to_json(line))
            })
            .await?;
        MOVES
            .execute(&mut transaction, &moves, |row, (from, to, delivery)| {
                row.bind(*from as i64).bind(*to as i64).bind(<&str>::from(delivery))
            })
            .await?;
        if let Some(before) = expired_lines.take() {
            let sql = "DELETE FROM lines WHERE seq < ?
                       AND body ->> 'kind' IN ('text', 'thinking', 'output', 'tool_call', 'tool_result', 'tool_error')";
            sqlx::query(sql).bind(before as i64).execute(&mut *transaction).await?;
        }
        sqlx::query("UPDATE progress SET position = ?, hash = ?, directory = coalesce(?, directory)")
            .bind(self.head.position as i64)
            .bind(&self.head.hash.as_bytes()[..])
            .bind((directory.position > committed).then(|| to_json(directory)))
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;

        chats.retain(|_, chat| chat.status().is_busy());
        self.progress.send_replace(Progress { position: self.head.position, directory: directory.clone() });
        Ok(())
    }
}
