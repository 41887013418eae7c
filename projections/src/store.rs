//! Writes what has been folded to the views' file, with its position.
//!
//! It writes when a reader needs the file, and otherwise only now and then, so a task that starts and
//! ends in between costs one row and not one for each change.

use std::sync::Arc;
use std::time::Duration;

use sqlx::{Connection, SqliteConnection};
use tokio::sync::watch;
use yardarm_events::Position;
use yardarm_events::log::{Hash, Head, Reader};
use yardarm_events::sqlite::MultiRow;

use crate::Directory;
use crate::fold::Unstored;
use crate::projector::Shared;
use crate::views::{Progress, from_json, to_json};

const LONGEST_DELAY: Duration = Duration::from_millis(250);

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

/// Where the file stands. Views that stem from another log are emptied.
pub(crate) async fn resume(connection: &mut SqliteConnection, log: &Reader) -> sqlx::Result<(Head, Directory)> {
    let stored: Option<(Position, Vec<u8>, String)> =
        sqlx::query_as("SELECT * FROM progress").fetch_optional(&mut *connection).await?;
    if let Some((position, hash, directory)) = stored
        && let Ok(hash) = Hash::from_slice(&hash)
        && log.hash_at(position).await? == Some(hash)
    {
        return Ok((Head { position, hash }, from_json(&directory)?));
    }
    let reset = "DELETE FROM progress; DELETE FROM chats; DELETE FROM lines; INSERT INTO progress VALUES (0, x'', ?)";
    sqlx::query(reset).bind(to_json(&Directory::default())).execute(connection).await?;
    Ok((Head::EMPTY, Directory::default()))
}

/// Ends once the projector has, and all is written. `stored` closes only after the file has.
pub(crate) async fn run(
    mut connection: SqliteConnection,
    shared: Arc<Shared>,
    mut folded: watch::Receiver<Progress>,
    stored: watch::Sender<Position>,
) -> sqlx::Result<()> {
    let mut position = *stored.borrow();
    while folded.wait_for(|folded| folded.position > position).await.is_ok() {
        let _ = tokio::time::timeout(LONGEST_DELAY, shared.hurry.notified()).await;
        let mut unstored = shared.fold.lock().take_unstored();
        unstored.chats.sort_unstable_by_key(|chat| chat.created);
        write(&mut connection, &unstored, position).await?;
        shared.fold.lock().release(&unstored.chats);
        position = unstored.head.position;
        stored.send_replace(position);
    }
    connection.close().await
}

async fn write(connection: &mut SqliteConnection, unstored: &Unstored, since: Position) -> sqlx::Result<()> {
    let Unstored { head, directory, chats, lines, moves, expired_lines } = unstored;
    let mut transaction = connection.begin().await?;
    CHATS
        .execute(&mut transaction, chats, |row, chat| {
            row.bind(chat.created as i64)
                .bind(chat.id.to_string())
                .bind(chat.task.as_ref().map(|task| task.spec.project.to_string()))
                .bind(<&str>::from(chat.status()))
                .bind(chat.position as i64)
                .bind(to_json(chat))
        })
        .await?;
    LINES
        .execute(&mut transaction, &Vec::from_iter(lines.values()), |row, line| {
            let delivery = line.delivery.map(<&str>::from);
            row.bind(line.seq as i64).bind(line.chat.to_string()).bind(delivery).bind(to_json(line))
        })
        .await?;
    MOVES
        .execute(&mut transaction, moves, |row, (from, to, delivery)| {
            row.bind(*from as i64).bind(*to as i64).bind(<&str>::from(delivery))
        })
        .await?;
    if let Some(before) = expired_lines {
        let sql = "DELETE FROM lines WHERE seq < ?
                   AND body ->> 'kind' IN ('text', 'thinking', 'output', 'tool_call', 'tool_result', 'tool_error')";
        sqlx::query(sql).bind(*before as i64).execute(&mut *transaction).await?;
    }
    sqlx::query("UPDATE progress SET position = ?, hash = ?, directory = coalesce(?, directory)")
        .bind(head.position as i64)
        .bind(&head.hash.as_bytes()[..])
        .bind((directory.position > since).then(|| to_json(directory)))
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await
}
