//! Checks the hash chain, in constant memory.

use futures_util::StreamExt;

use super::{Head, Reader, Record};
use crate::Position;
use crate::limits::EVENTS_PER_READ;

const PAGES_AT_ONCE: usize = 3;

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
    let last = reader.head().await?.position;
    // Pages are read and hashed side by side. Each links to the one before it by its first event alone.
    let pages = (0..last).step_by(EVENTS_PER_READ as usize).map(|after| {
        let reader = reader.clone();
        tokio::spawn(async move {
            let page = reader.range(after, last.min(after + u64::from(EVENTS_PER_READ))).await?;
            let mut inner =
                page.first().map_or(Head::EMPTY, |first| Head { position: first.position, hash: first.hash });
            let sound = page.iter().skip(1).take_while(|record| follow(&mut inner, record).is_ok()).count();
            Ok::<_, sqlx::Error>((page, sound))
        })
    });
    let (mut head, mut pages) = (Head::EMPTY, futures_util::stream::iter(pages).buffered(PAGES_AT_ONCE));
    while let Some(page) = pages.next().await {
        let (page, sound) = page.map_err(std::io::Error::other)??;
        for (index, record) in page.into_iter().enumerate() {
            if (1..=sound).contains(&index) {
                head = Head { position: record.position, hash: record.hash };
            } else if let Err(flaw) = follow(&mut head, &record) {
                return Ok(Err(flaw));
            }
            if record.names_a_blob() && reader.with_blobs(record).await?.is_err() {
                return Ok(Err(Flaw::BadBlob(head.position)));
            }
            seen(head);
        }
    }
    Ok(Ok(head))
}
