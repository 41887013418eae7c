//! How the real binary fares on a log of a million events.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use sysinfo::{Pid, ProcessesToUpdate, System};

use crate::driver::Rig;

const EVENTS: u64 = 1_000_000;
const STARTS: usize = 9;

pub async fn measure(note: &mut impl FnMut(&str, f64)) -> anyhow::Result<()> {
    let rig = Rig::start(1, false).await?;
    while rig.server.yard().log.head().position < EVENTS {
        rig.lifecycles(10_000).await?;
    }
    let events = rig.server.yard().log.head().position;
    let (full, empty) = (rig.stop().await?, tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?);

    // The snapshots are another binary's, as after an upgrade.
    note("first_start_after_upgrade_ms", start(full.path(), Duration::from_secs(3))?.0);
    start(empty.path(), Duration::ZERO)?;
    let (mut with_events, mut without) = (Vec::new(), Vec::new());
    for _ in 0..STARTS {
        with_events.push(start(full.path(), Duration::ZERO)?.0);
        without.push(start(empty.path(), Duration::ZERO)?.0);
    }
    let [with_events, without] = [with_events, without].map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[STARTS / 2]
    });
    note("start_empty_ms", without);
    note("start_million_events_ms", with_events);
    note("start_ratio", with_events / without);
    note("idle_rss_mb", start(full.path(), Duration::from_secs(3))?.1);

    let (begun, mut peak) = (Instant::now(), 0.0);
    let mut verify = yardarm(full.path()).args(["log", "verify"]).stdout(Stdio::null()).spawn()?;
    while verify.try_wait()?.is_none() {
        peak = rss_mb(verify.id()).unwrap_or(0.0).max(peak);
        std::thread::sleep(Duration::from_millis(20));
    }
    ensure!(verify.wait()?.success(), "the log does not verify");
    note("verify_events_per_s", events as f64 / begun.elapsed().as_secs_f64());
    note("verify_peak_rss_mb", peak);
    Ok(())
}

fn yardarm(data: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_yardarm"));
    command
        .env_clear()
        .env("YARDARM_DATA_DIR", data)
        .env("CLAUDE_BIN", "/nonexistent")
        .env("YARDARM_LOCAL_SLOTS", "64");
    command
}

/// Milliseconds from spawning the server to its being ready, and its memory after idling.
fn start(data: &Path, idle: Duration) -> anyhow::Result<(f64, f64)> {
    let begun = Instant::now();
    let mut server =
        yardarm(data).args(["serve", "--port", "0", "--json"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let line =
        BufReader::new(server.stdout.take().context("no stdout")?).lines().next().context("it did not start")??;
    let ready = begun.elapsed().as_secs_f64() * 1e3;
    ensure!(line.contains("sign_in"), line);
    std::thread::sleep(idle);
    let memory = rss_mb(server.id()).context("it has died")?;
    server.kill().and_then(|()| server.wait())?;
    Ok((ready, memory))
}

fn rss_mb(pid: u32) -> Option<f64> {
    let (mut system, pid) = (System::new().ok()?, Pid::from_u32(pid));
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
    Some(system.process(pid)?.memory() as f64 / f64::from(1 << 20))
}
