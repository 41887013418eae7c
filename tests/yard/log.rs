//! The log's contract, which holds on SQLite and on JetStream alike.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use sqlx::migrate::Migrator;
use sqlx::{AssertSqlSafe, ConnectOptions, Connection};
use strum::EnumCount;
use yardarm_events::log::jetstream::{JetStream, Nats};
use yardarm_events::log::{Log, verify};
use yardarm_events::*;

use crate::harness::NatsServer;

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

struct Backend {
    jetstream: Option<(JetStream, NatsServer)>,
    folder: tempfile::TempDir,
}

impl Backend {
    fn new(on_jetstream: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let jetstream = on_jetstream.then(|| NatsServer::start(&folder.path().join("nats"), "")).map(|server| {
            let (user, token, credentials_file, ca_file, client_certificate) = Default::default();
            let (servers, stream) = (vec![server.url().parse().unwrap()], "LOG".into());
            (
                JetStream::new(Nats {
                    servers,
                    stream,
                    replicas: 1,
                    user,
                    token,
                    credentials_file,
                    ca_file,
                    client_certificate,
                }),
                server,
            )
        });
        Self { jetstream, folder }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("log.db")
    }

    async fn open(&self) -> Log {
        Log::open(&self.path(), &SCHEMA, self.jetstream.as_ref().map(|(jetstream, _)| jetstream)).await.unwrap()
    }
}

macro_rules! on_both_backends {
    ($($test:ident),*) => {$(
        mod $test {
            #[tokio::test]
            async fn sqlite() {
                super::$test(super::Backend::new(false)).await
            }

            #[tokio::test]
            async fn jetstream() {
                super::$test(super::Backend::new(true)).await
            }
        }
    )*};
}

on_both_backends!(
    every_kind_of_event_is_stored_as_the_golden_file_says,
    a_long_text_becomes_one_blob_and_the_chain_covers_it,
    what_is_held_is_released_in_order_and_only_once_durable,
    a_failed_commit_is_never_half_kept_and_closes_the_log,
    what_is_durable_is_there_on_opening_again
);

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
async fn every_kind_of_event_is_stored_as_the_golden_file_says(backend: Backend) {
    let golden: Vec<&str> = include_str!("golden_events.jsonl").lines().collect();
    let log = backend.open().await;
    append(&log, golden.iter().map(|line| serde_json::from_str(line).expect(line)));
    log.flush().await.unwrap();

    let records = log.reader().after(log.epoch()).await.unwrap();
    assert_eq!(Vec::from_iter(records.iter().map(|it| format!("{{\"{}\":{}}}", it.kind, it.data))), golden);
    assert_eq!(std::collections::BTreeSet::from_iter(records.iter().map(|record| &record.kind)).len(), Event::COUNT);
    // A JetStream log begins with its leader's random name, so only the other has a hash to pin.
    assert!(
        log.epoch() > 0
            || records[20].hash.to_string() == "9fe7760d1b21eab9e0af3a97af00d53d8bbc25d6a919b3d53f965185e221e204"
    );
}

async fn a_long_text_becomes_one_blob_and_the_chain_covers_it(backend: Backend) {
    let (log, path) = (backend.open().await, backend.path());
    let long = r#"{"$text":"é\"}"#.repeat(10_000);
    let events = [summary(&*long), summary(r#"{"$blob":"00"} $"#), summary(&*long)];
    let start = log.head();
    append(&log, events.clone());
    log.flush().await.unwrap();

    let mut previous = start.hash;
    for (record, event) in log.reader().after(log.epoch()).await.unwrap().into_iter().zip(events) {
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
    let first = log.reader().after(log.epoch()).await.unwrap().remove(0);
    assert!(log.reader().decode(first).await.unwrap().unwrap_err().reason.contains("blob"));
}

async fn what_is_held_is_released_in_order_and_only_once_durable(backend: Backend) {
    let (log, released) = (backend.open().await, Arc::new(Mutex::new(Vec::new())));
    let positions = log.epoch() + 1..=log.epoch() + 1000;
    for position in positions.clone() {
        append(&log, [summary("x")]);
        let (released, watcher) = (released.clone(), log.clone());
        log.hold(move |durable| {
            released.lock().unwrap().push((position, durable.unwrap().min(watcher.head().position)))
        });
    }
    log.flush().await.unwrap();
    let released = released.lock().unwrap();
    assert!(released.iter().map(|(position, _)| *position).eq(positions));
    assert!(released.iter().all(|(position, durable)| durable >= position));
    assert!(log.stats().commits < 1000, "no two appends shared a commit");
}

async fn a_failed_commit_is_never_half_kept_and_closes_the_log(backend: Backend) {
    let (log, path) = (backend.open().await, backend.path());
    append(&log, [summary("kept")]);
    log.flush().await.unwrap();
    query_async(
        &path,
        "CREATE TRIGGER full BEFORE INSERT ON events WHEN NEW.data LIKE '%\"c\"%' BEGIN SELECT RAISE(ABORT, 'full'); END",
    )
    .await;

    append(&log, ["a", "b", "c"].map(summary));
    assert!(log.flush().await.unwrap_err().to_string().contains("full"));
    append(&log, [summary("late")]);
    assert!(log.flush().await.is_err());
    log.stopped().await;
    query_async(&path, "DROP TRIGGER full").await;
    // JetStream is the authority, and took the commit before its mirror refused it. Either way it is all or nothing.
    backend.open().await;
    let kept = query_async(&path, "SELECT data FROM events WHERE stream = 'registry'");
    assert_eq!(kept.await.len(), if backend.jetstream.is_some() { 4 } else { 1 });
}

async fn what_is_durable_is_there_on_opening_again(backend: Backend) {
    let (log, secret) = (backend.open().await, SecretId::fresh());
    log.keep_secret(secret, b"sealed".into());
    let variables = [("KEY".into(), secret)].into();
    let project = Project { id: ProjectId::fresh(), name: "app".into(), repo: None, base_branch: None, variables };
    append(&log, [Event::ProjectCreated { project }, summary("erase me"), summary("keep me ".repeat(300_000))]);
    let last = log.flush().await.unwrap();
    let mut erased = log.reader().at(last - 1).await.unwrap().unwrap();
    assert!(erased.erase_texts(|_| true));
    log.rewrite(vec![erased], true).await.unwrap();
    let records = log.reader().after(0).await.unwrap();
    log.close().await;
    if backend.jetstream.is_some() {
        sqlite::remove(&backend.path()).unwrap();
    }

    let log = backend.open().await;
    assert_eq!(log.reader().after(0).await.unwrap()[..records.len()], records);
    assert!(!records.iter().any(|record| record.data.contains("erase me")));
    assert_eq!(log.reader().secret(secret).await.unwrap().unwrap(), b"sealed");
    assert_eq!(verify::whole_log(log.reader(), drop).await.unwrap(), Ok(log.head()));
}
