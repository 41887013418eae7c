//! Task lifecycles through the real server: submit over REST, admit under a cap, run on a no-op box,
//! record the end. `docs/performance.md` has the method.
//!
//! `cargo bench --bench scheduler -- PART…` runs only some of `rest`, `jetstream`, `queue` and `size`.

mod driver;
mod size;

use serde_json::{Map, Value, json};

use self::driver::Rig;

const LIFECYCLES: usize = 30_000;
const DEEP_QUEUE: usize = 100_000;
const PROJECTS: usize = 1_000;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let parts = Vec::from_iter(std::env::args().skip(1).filter(|argument| !argument.starts_with('-')));
    let wanted = |part: &str| parts.is_empty() || parts.iter().any(|it| it == part);
    let mut figures = Map::new();
    let mut note = |name: &str, value: f64| {
        eprintln!("{name:<40} {value:>12.3}");
        figures.insert(name.into(), json!((value * 1000.0).round() / 1000.0));
    };

    for (part, on_jetstream) in [("rest", false), ("jetstream", true)].into_iter().filter(|(part, _)| wanted(part)) {
        let rig = Rig::start(1, on_jetstream).await?;
        rig.lifecycles(2_000).await?;
        let latencies = rig.latencies(300).await?;
        note(&format!("{part}_submit_to_start_ms_p50"), latencies[latencies.len() / 2]);
        note(&format!("{part}_submit_to_start_ms_p99"), latencies[latencies.len() * 99 / 100]);
        let run = rig.lifecycles(LIFECYCLES).await?;
        note(&format!("{part}_lifecycles_per_s"), run.per_second);
        note(&format!("{part}_cpu_ms_per_lifecycle"), run.cpu_ms_each);
        note(&format!("{part}_events_per_lifecycle"), run.events_each);
        note(&format!("{part}_lifecycles_per_commit"), run.per_commit);
        rig.stop().await?;
    }
    if wanted("queue") {
        // Every task's end wakes a different Captain here, so both runs have the same projects.
        let rig = Rig::start(PROJECTS, false).await?;
        rig.lifecycles(2_000).await?;
        let short = rig.lifecycles(LIFECYCLES).await?.per_second;
        let deep = rig.lifecycles_behind(DEEP_QUEUE, LIFECYCLES).await?.per_second;
        note("short_queue_lifecycles_per_s", short);
        note("deep_queue_lifecycles_per_s", deep);
        note("deep_queue_ratio", deep / short);
        rig.server.stop().await;
    }
    if wanted("size") {
        size::measure(&mut note).await?;
    }
    println!("{}", Value::from(figures));
    Ok(())
}
