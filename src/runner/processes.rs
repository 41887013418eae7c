//! Starts, reaps and ends everything below a runner.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, WaitOptions};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use yardarm_events::limits::TERMINATE_GRACE;

/// Set in every child, so that they can be found even after their runner has died.
const MARKER: &str = "YARDARM_RUNNER";

/// Only a parent hears of an exit, so others' are looked for this often while they are being ended.
const LOOK_AGAIN: Duration = Duration::from_millis(20);

pub struct Processes {
    folder: OsString,
    exits: Arc<Mutex<HashMap<u32, oneshot::Sender<ExitStatus>>>>,
}

impl Processes {
    /// Adopted orphans must be reaped too, so one task waits for every child.
    pub fn new(folder: &Path) -> io::Result<Self> {
        crate::sys::adopt_orphans()?;
        let processes = Self { folder: folder.into(), exits: Arc::default() };
        let (mut child_signals, exits) = (signal(SignalKind::child())?, processes.exits.clone());
        tokio::spawn(async move {
            while child_signals.recv().await.is_some() {
                while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
                    let exit = exits.lock().remove(&pid.as_raw_pid().unsigned_abs());
                    exit.map(|exit| exit.send(ExitStatus::from_raw(status.as_raw())));
                }
            }
        });
        Ok(processes)
    }

    /// The runtime has one thread, so a child cannot be reaped before it is noted here.
    pub fn spawn(&self, mut command: Command) -> io::Result<(Child, oneshot::Receiver<ExitStatus>)> {
        let child = command.env(MARKER, &self.folder).spawn()?;
        let (sender, exit) = oneshot::channel();
        self.exits.lock().insert(child.id(), sender);
        Ok((child, exit))
    }

    pub fn has_children(&self) -> bool {
        rustix::process::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT)
            .is_ok()
    }

    /// Asks every process to end, and kills those that don't.
    pub async fn end_all(&self) {
        let (start, mut asked) = (Instant::now(), HashSet::new());
        // One that the system will not let go of, or that is another user's, must not hold the runner for good.
        while start.elapsed() < 3 * TERMINATE_GRACE {
            let tree = self.tree();
            if tree.is_empty() {
                return;
            }
            for pid in tree {
                if start.elapsed() >= TERMINATE_GRACE {
                    let _ = rustix::process::kill_process(pid, Signal::KILL);
                } else if asked.insert(pid) {
                    let _ = rustix::process::kill_process(pid, Signal::TERM);
                }
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    /// Living processes that descend from this one, or from one that carries this folder's marker.
    fn tree(&self) -> Vec<Pid> {
        let Ok(mut system) = System::new() else { return Vec::new() };
        let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        let marker = OsString::from_iter([MARKER.as_ref(), "=".as_ref(), self.folder.as_os_str()]);
        let me = sysinfo::Pid::from_u32(std::process::id());
        let is_ours = |process| {
            let lineage = std::iter::successors(Some(process), |it: &&sysinfo::Process| system.process(it.parent()?));
            lineage.take(system.processes().len()).any(|it| it.pid() == me || it.environ().contains(&marker))
        };
        let living = system.processes().values().filter(|it| it.pid() != me && it.status() != ProcessStatus::Zombie);
        living.filter(|it| is_ours(*it)).filter_map(|it| Pid::from_raw(it.pid().as_u32() as i32)).collect()
    }
}
