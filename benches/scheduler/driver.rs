//! A server with a no-op box, and the load on it. Both are in this process, so its CPU time covers both.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;
use yardarm::data_dir::DataDir;
use yardarm::server::Server;
use yardarm::turns::Boxes;
use yardarm::yard::{Home, Yard};
use yardarm_actors::Command;
use yardarm_actors::conversation::{self, Report, Reported, TurnEffect};
use yardarm_events::{Outcome, Text, Who};

#[path = "../../tests/yard/harness/nats_server.rs"]
mod nats_server;

const CAP: usize = 64;
const IN_FLIGHT: usize = 256;

/// What the box tells the driver.
static STARTED_AT: Mutex<Option<Instant>> = Mutex::new(None);
static RUNNING: AtomicUsize = AtomicUsize::new(0);
static ENDED: AtomicUsize = AtomicUsize::new(0);
/// A permit for each task that may be submitted. A task's durable end adds one.
static CREDIT: Semaphore = Semaphore::const_new(0);
static AN_END: Notify = Notify::const_new();

/// Ends every turn at once, Captains' and the Coordinator's too.
struct NoOp;

impl Boxes for NoOp {
    fn carry_out(&self, yard: &Arc<Yard>, TurnEffect { chat, attempt, last_report, trace, .. }: TurnEffect) {
        if chat.is_task() {
            *STARTED_AT.lock() = Some(Instant::now());
            assert!(RUNNING.fetch_add(1, SeqCst) < CAP, "the cap was exceeded");
        }
        let report = Report::Ended { outcome: Outcome::Completed, text: Text::default() };
        let record = conversation::Command::Record(vec![Reported { number: last_report + 1, attempt, report }]);
        let engine = yard.engine.clone();
        tokio::spawn(async move {
            RUNNING.fetch_sub(usize::from(chat.is_task()), SeqCst);
            if engine.report(Command::Chat(chat, record).by(Who::Agent(chat)).traced(trace)).await.is_ok()
                && chat.is_task()
            {
                ENDED.fetch_add(1, SeqCst);
                CREDIT.add_permits(1);
                AN_END.notify_one();
            }
        });
    }
}

pub struct Run {
    pub per_second: f64,
    pub cpu_ms_each: f64,
    pub events_each: f64,
    pub per_commit: f64,
}

pub struct Rig {
    pub server: Server,
    pub folder: tempfile::TempDir,
    address: SocketAddr,
    token: String,
    /// One ready-made submission for each project.
    submissions: Arc<[Vec<u8>]>,
    submitted: Arc<AtomicUsize>,
    _nats: Option<nats_server::NatsServer>,
}

impl Rig {
    pub async fn start(projects: usize, on_jetstream: bool) -> anyhow::Result<Self> {
        // Beside the build, so that it is on a real disk.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let data = DataDir::at(folder.path())?;
        let nats = on_jetstream.then(|| nats_server::NatsServer::start(&folder.path().join("nats"), ""));
        let mut environment = yardarm::Environment::from([("YARDARM_LOCAL_SLOTS".into(), CAP.to_string())]);
        environment.extend(nats.as_ref().map(|nats| ("NATS_URL".into(), nats.url())));
        let mut home = Home::open(data.clone(), environment)?;
        home.boxes = || Box::new(NoOp);
        let server = Server::start(home, None, 0).await?;
        let address = server.urls[0].1.trim_start_matches("http://").parse()?;
        let token = std::fs::read_to_string(data.owner_token())?;
        let mut rig =
            Self { server, folder, address, token, submissions: [].into(), submitted: Arc::default(), _nats: nats };
        for number in 0..projects {
            rig.post("/api/projects", &format!(r#"{{"name":"project-{number}"}}"#)).await?;
        }
        let submission =
            |number| rig.request("/api/tasks", &format!(r#"{{"project":"project-{number}","prompt":"Do nothing"}}"#));
        rig.submissions = (0..projects).map(submission).collect();
        Ok(rig)
    }

    /// Checks that the board has every task as ended.
    pub async fn stop(self) -> anyhow::Result<tempfile::TempDir> {
        let counts = self.server.yard().views.task_counts().await?;
        ensure!(
            counts == [(yardarm_projections::Status::Idle, self.submitted.load(SeqCst) as u64)],
            "the board has {counts:?}"
        );
        self.server.stop().await;
        Ok(self.folder)
    }

    pub async fn lifecycles(&self, count: usize) -> anyhow::Result<Run> {
        self.run(IN_FLIGHT, count).await
    }

    /// Each end lets one more task in, so the queue stays this long.
    pub async fn lifecycles_behind(&self, queued: usize, count: usize) -> anyhow::Result<Run> {
        self.post("/api/yard/pause", "").await?;
        self.submit(queued, queued).await?;
        let (run, resumed) = tokio::join!(self.run(0, count), self.post("/api/yard/resume", ""));
        resumed.and(run)
    }

    /// Sorted milliseconds from sending a request to the box being told to start, on an idle yard.
    pub async fn latencies(&self, count: usize) -> anyhow::Result<Vec<f64>> {
        let (mut connection, mut latencies) = (self.connect().await?, Vec::new());
        for _ in 0..count {
            tokio::time::sleep(Duration::from_micros(rand::random_range(5_000..15_000))).await;
            let (ended, sent) = (ENDED.load(SeqCst), Instant::now());
            self.submitted.fetch_add(1, SeqCst);
            exchange(&mut connection, &self.submissions[0], &mut Vec::new()).await?;
            until_ended(ended + 1).await;
            latencies.push((STARTED_AT.lock().context("nothing started")? - sent).as_secs_f64() * 1e3);
        }
        latencies.sort_by(f64::total_cmp);
        Ok(latencies)
    }

    async fn run(&self, credit: usize, count: usize) -> anyhow::Result<Run> {
        let yard = self.server.yard();
        let (ended, position, cpu, start) = (ENDED.load(SeqCst), yard.log.head().position, cpu_time(), Instant::now());
        let commits = yard.log.stats().commits;
        self.submit(credit, count).await?;
        until_ended(ended + count).await;
        let end = yard.log.flush().await?;
        yard.views.reach(end).await?;
        yard.views.file().await?;
        let count = count as f64;
        Ok(Run {
            per_second: count / start.elapsed().as_secs_f64(),
            cpu_ms_each: (cpu_time() - cpu).as_secs_f64() * 1e3 / count,
            per_commit: count / (yard.log.stats().commits - commits) as f64,
            events_each: (end - position) as f64 / count,
        })
    }

    async fn submit(&self, credit: usize, count: usize) -> anyhow::Result<()> {
        CREDIT.forget_permits(usize::MAX);
        CREDIT.add_permits(credit);
        let (left, mut clients) = (Arc::new(Semaphore::new(count)), JoinSet::new());
        for _ in 0..IN_FLIGHT {
            let (left, submitted, submissions) = (left.clone(), self.submitted.clone(), self.submissions.clone());
            let mut connection = self.connect().await?;
            clients.spawn(async move {
                let mut buffer = Vec::new();
                while left.try_acquire().map(|permit| permit.forget()).is_ok() {
                    CREDIT.acquire().await?.forget();
                    exchange(
                        &mut connection,
                        &submissions[submitted.fetch_add(1, SeqCst) % submissions.len()],
                        &mut buffer,
                    )
                    .await?;
                }
                anyhow::Ok(())
            });
        }
        clients.join_all().await.into_iter().collect()
    }

    fn request(&self, path: &str, body: &str) -> Vec<u8> {
        let Self { address, token, .. } = self;
        let head = format!(
            "POST {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\ncontent-type: application/json"
        );
        format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into_bytes()
    }

    async fn post(&self, path: &str, body: &str) -> anyhow::Result<()> {
        exchange(&mut self.connect().await?, &self.request(path, body), &mut Vec::new()).await
    }

    async fn connect(&self) -> std::io::Result<TcpStream> {
        let connection = TcpStream::connect(self.address).await?;
        connection.set_nodelay(true).map(|()| connection)
    }
}

/// One request and its whole response, as `wrk` would: a full client would take a third of the CPU.
async fn exchange(connection: &mut TcpStream, request: &[u8], buffer: &mut Vec<u8>) -> anyhow::Result<()> {
    connection.write_all(request).await?;
    buffer.clear();
    loop {
        buffer.reserve(4096);
        ensure!(connection.read_buf(buffer).await? > 0, "the server hung up");
        let mut headers = [httparse::EMPTY_HEADER; 16];
        let mut response = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(head) = response.parse(buffer)? else { continue };
        let length = response.headers.iter().find(|header| header.name == "content-length").context("no length")?;
        if buffer.len() >= head + std::str::from_utf8(length.value)?.parse::<usize>()? {
            ensure!(response.code == Some(200), "{}", String::from_utf8_lossy(buffer));
            return Ok(());
        }
    }
}

async fn until_ended(count: usize) {
    while ENDED.load(SeqCst) < count {
        AN_END.notified().await;
    }
}

fn cpu_time() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
