//! The log on a real SQLite file.

use std::path::Path;
use std::sync::{Arc, Mutex};

use sqlx::migrate::Migrator;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};
use strum::EnumCount;
use yardarm_events::log::{Head, Log};
use yardarm_events::*;

static SCHEMA: Migrator = sqlx::migrate!("migrations/log");

/// The first column of each row.
pub fn query(database: &Path, sql: &str) -> Vec<String> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(query_async(database, sql))
}

async fn query_async(database: &Path, sql: &str) -> Vec<String> {
    let mut connection = sqlx::sqlite::SqliteConnectOptions::new().filename(database).connect().await.unwrap();
    let rows = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap();
    connection.close().await.unwrap();
    rows
}

fn append(log: &Log, events: impl IntoIterator<Item = Event>) {
    let mut append = log.begin();
    for event in events {
        let (position, trace) = (append.next_position(), Trace { cause: 0, root: 1 });
        let (stream, time, who) = (Stream::Registry, Timestamp(1_800_000_000_000), Who::Owner);
        append.push(Envelope {
            position,
            stream,
            version: position,
            time,
            who,
            trace,
            command: None,
            event,
            unfinished: None,
        });
    }
    append.enqueue(false);
}

fn summary(text: impl Into<Text>) -> Event {
    Event::Summarized { summary: text.into(), noop: false }
}

/// What is stored must open for good, so lines are only ever added to the golden file.
#[tokio::test]
async fn every_kind_of_event_is_stored_as_the_golden_file_says() {
    let golden: Vec<&str> = include_str!("golden_events.jsonl").lines().collect();
    let folder = tempfile::tempdir().unwrap();
    let log = Log::open(&folder.path().join("log.db"), &SCHEMA, None).await.unwrap();
    append(&log, golden.iter().map(|line| serde_json::from_str(line).expect(line)));
    log.flush().await.unwrap();

    let records = log.reader().after(0).await.unwrap();
    assert_eq!(Vec::from_iter(records.iter().map(|it| format!("{{\"{}\":{}}}", it.kind, it.data))), golden);
    assert_eq!(std::collections::BTreeSet::from_iter(records.iter().map(|record| &record.kind)).len(), Event::COUNT);
    assert_eq!(records[20].hash.to_string(), "9fe7760d1b21eab9e0af3a97af00d53d8bbc25d6a919b3d53f965185e221e204");
}

#[tokio::test]
async fn a_long_text_becomes_one_blob_and_the_chain_covers_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.db");
    let log = Log::open(&path, &SCHEMA, None).await.unwrap();
    let long = r#"{"$text":"é\"}"#.repeat(10_000);
    let events = [summary(&*long), summary(r#"{"$blob":"00"} $"#), summary(&*long)];
    append(&log, events.clone());
    log.flush().await.unwrap();

    let mut previous = Head::EMPTY.hash;
    for (record, event) in log.reader().after(0).await.unwrap().into_iter().zip(events) {
        assert!(record.data.len() < 200 && record.hash_after(&previous) == record.hash);
        let inline = serde_json::to_string(&event).unwrap();
        let mut other =
            log::Record { data: inline[inline.find(':').unwrap() + 1..inline.len() - 1].into(), ..record.clone() };
        assert_eq!(other.hash_after(&previous), record.hash);
        other.data = other.data.replacen("$text\":\"", "$text\":\"x", 1);
        assert_ne!(other.hash_after(&previous), record.hash);
        previous = record.hash;
        assert_eq!(log.reader().decode(record).await.unwrap().unwrap().event, event);
    }
    assert_eq!(query_async(&path, "SELECT 'small' FROM blobs WHERE length(body) < 1000").await, ["small"]);

    query_async(&path, "UPDATE blobs SET body = x'00'").await;
    let first = log.reader().after(0).await.unwrap().remove(0);
    assert!(log.reader().decode(first).await.unwrap().unwrap_err().reason.contains("blob"));
}

#[tokio::test]
async fn what_is_held_is_released_in_order_after_one_shared_commit() {
    let folder = tempfile::tempdir().unwrap();
    let log = Log::open(&folder.path().join("log.db"), &SCHEMA, None).await.unwrap();
    let (mut commits, released) = (log.subscribe(), Arc::new(Mutex::new(Vec::new())));
    for number in 0..100 {
        append(&log, [summary("x")]);
        let released = released.clone();
        log.hold(move |durable| released.lock().unwrap().push((number, durable.unwrap())));
    }
    assert!(released.lock().unwrap().is_empty());
    log.flush().await.unwrap();
    assert_eq!(*released.lock().unwrap(), Vec::from_iter((0..100).map(|number| (number, 100))));
    assert_eq!(commits.recv().await.unwrap().envelopes.len(), 100);
}

#[tokio::test]
async fn a_failed_commit_keeps_nothing_and_closes_the_log() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("log.db");
    let log = Log::open(&path, &SCHEMA, None).await.unwrap();
    append(&log, [summary("kept")]);
    log.flush().await.unwrap();
    query_async(
        &path,
        "CREATE TRIGGER full BEFORE INSERT ON events WHEN NEW.position = 4 BEGIN SELECT RAISE(ABORT, 'full'); END",
    )
    .await;

    append(&log, ["a", "b", "c"].map(summary));
    assert!(log.flush().await.unwrap_err().to_string().contains("full"));
    append(&log, [summary("late")]);
    assert!(log.flush().await.is_err());
    log.stopped().await;
    assert_eq!(Log::open(&path, &SCHEMA, None).await.unwrap().head().position, 1);
}
