//! Checks the hash chain, in constant memory.

use super::{Head, Reader, Record};
use crate::Position;

/// The first thing that is wrong.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Flaw {
    #[error("Event {0} has been altered")]
    Altered(Position),
    #[error("Event {0} is missing")]
    Missing(Position),
    #[error("Event {0} is out of order")]
    Reordered(Position),
    #[error("The long text of event {0} is missing or has been altered")]
    BadBlob(Position),
}

/// Takes a record that claims to follow `head`.
pub fn follow(head: &mut Head, record: &Record) -> Result<(), Flaw> {
    let expected = head.position + 1;
    if record.position > expected {
        return Err(Flaw::Missing(expected));
    }
    if record.position < expected {
        return Err(Flaw::Reordered(record.position));
    }
    if record.hash_after(&head.hash) != record.hash {
        return Err(Flaw::Altered(expected));
    }
    *head = Head { position: expected, hash: record.hash };
    Ok(())
}

/// Shows each sound event's head to `seen`, and returns the last.
pub async fn whole_log(reader: &Reader, mut seen: impl FnMut(Head)) -> sqlx::Result<Result<Head, Flaw>> {
    let (mut head, mut page) = (Head::EMPTY, reader.after(0).await?);
    while let Some(last) = page.last().map(|record| record.position) {
        // SQLite reads the next page on its own thread while this one is hashed.
        let ahead = reader.clone();
        let next = tokio::spawn(async move { ahead.after(last).await });
        for record in page {
            if let Err(flaw) = follow(&mut head, &record) {
                return Ok(Err(flaw));
            }
            if record.names_a_blob() && reader.with_blobs(record).await?.is_err() {
                return Ok(Err(Flaw::BadBlob(head.position)));
            }
            seen(head);
        }
        page = next.await.map_err(std::io::Error::other)??;
    }
    Ok(Ok(head))
}
