//! The one task that commits.

use std::collections::BTreeMap;
use std::sync::Arc;

use sqlx::{Connection, SqliteConnection};

use super::store::{self, Commit};
use super::{Closed, Committed, Head, Record, Shared, Waiting};

pub(super) async fn run(shared: Arc<Shared>, mut connection: SqliteConnection) {
    let reason = loop {
        shared.wake_writer.notified().await;
        let (mut waiting, closed) = {
            let mut queue = shared.queue.lock();
            (std::mem::take(&mut queue.waiting), queue.closed.clone())
        };
        let held = std::mem::take(&mut waiting.held);
        let outcome = match closed {
            Some(closed) => Err(closed),
            None => commit(&shared, &mut connection, waiting).await,
        };
        if let Err(closed) = &outcome {
            shared.queue.lock().closed.get_or_insert(closed.clone());
        }
        held.into_iter().for_each(|release| release(outcome.clone()));
        if let Err(closed) = outcome {
            break closed;
        }
    };
    let late = std::mem::take(&mut shared.queue.lock().waiting.held);
    late.into_iter().for_each(|release| release(Err(reason.clone())));
    let _ = connection.close().await;
    shared.stopped.send_replace(Some(reason));
}

async fn commit(shared: &Shared, connection: &mut SqliteConnection, waiting: Waiting) -> Result<u64, Closed> {
    let mut head = *shared.head.borrow();
    if waiting.envelopes.is_empty() && waiting.secrets.is_empty() {
        return Ok(head.position);
    }
    // Only the last word on each stream counts.
    let unfinished: BTreeMap<_, _> = waiting.unfinished.into_iter().collect();
    let mut commit = Commit {
        unfinished: unfinished.into_iter().map(|(stream, open)| (stream.to_string(), open)).collect(),
        secrets: waiting.secrets.into_iter().map(|(id, sealed)| (id.to_string(), sealed)).collect(),
        ..Commit::default()
    };
    for envelope in &waiting.envelopes {
        let record = Record::encode(envelope, &head.hash, &mut commit.blobs);
        head = Head { position: record.position, hash: record.hash };
        commit.records.push(record);
    }
    store::write(connection, &commit)
        .await
        .map_err(|error| Closed(format!("could not write the log: {error}").into()))?;
    super::freeze::if_reached(head.position).await;
    shared.head.send_replace(head);
    let _ = shared.commits.send(Arc::new(Committed { envelopes: waiting.envelopes, head }));
    Ok(head.position)
}
