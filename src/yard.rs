//! A running yard: the log, the actors, the views, and the work that carries out effects.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::Context;
use sqlx::migrate::Migrator;
use tokio::sync::{Notify, broadcast, watch};
use tokio_util::sync::CancellationToken;
use yardarm_actors::shell::{Engine, SetAside};
use yardarm_actors::{Command, Effect, Rejection, Request, boxes};
use yardarm_events::log::Log;
use yardarm_events::log::jetstream::{JetStream, Nats};
use yardarm_events::*;
use yardarm_projections::{Directory, Views};

use crate::access::SignInLinks;
use crate::data_dir::{DataDir, token_in};
use crate::git::Mirrors;
use crate::history::erase;
use crate::secrets::{MasterKey, Secret, Secrets};
use crate::settings::{self, Fallbacks, Key};
use crate::turns::{Boxes, availability};
use crate::{Environment, nats};

pub(crate) static LOG_SCHEMA: Migrator = sqlx::migrate!("migrations/log");
pub(crate) static VIEWS_SCHEMA: Migrator = sqlx::migrate!("migrations/views");
static SNAPSHOTS_SCHEMA: Migrator = sqlx::migrate!("migrations/snapshots");

pub(crate) const RESTART_ASKED_FOR: &str = "start-up was asked for";

/// What lasts as long as the server does. A [`Yard`] is started again after a failed commit.
pub struct Home {
    pub data: DataDir,
    pub(crate) environment: Environment,
    pub(crate) fallbacks: Fallbacks,
    pub(crate) key: MasterKey,
    pub(crate) owner_token: String,
    pub(crate) jetstream: Option<JetStream>,
    automation: Option<Nats>,
    /// Counts start-ups that have finished.
    pub(crate) starts: watch::Sender<u64>,
    pub(crate) set_aside: SetAside,
    pub(crate) sign_in_links: SignInLinks,
    pub(crate) is_demo: bool,
    /// Makes the boxes that turns run in.
    pub boxes: fn() -> Box<dyn Boxes>,
}

impl Home {
    /// The data folder must be locked.
    pub fn open(data: DataDir, environment: Environment) -> anyhow::Result<Self> {
        let log_nats = nats::settings(nats::LOG_URL, &environment)?;
        Ok(Self {
            automation: nats::settings(nats::AUTOMATION_URL, &environment)?.or(log_nats.clone()),
            jetstream: log_nats.map(JetStream::new),
            starts: watch::Sender::new(0),
            fallbacks: Fallbacks::read(&environment)?,
            key: MasterKey(token_in(&data.secrets_key())?),
            owner_token: token_in(&data.owner_token())?,
            set_aside: SetAside::default(),
            sign_in_links: SignInLinks::default(),
            is_demo: environment.contains_key(crate::agents::scripted::SAMPLE_REPO),
            boxes: || Box::<crate::turns::ThisComputer>::default(),
            environment,
            data,
        })
    }

    /// The yard's own keys, and those of the agents' logins.
    pub(crate) fn ambient_secrets(&self) -> Vec<Secret> {
        let is_secret = |name: &str| ["_KEY", "_TOKEN", "_PASSWORD", "_SECRET"].iter().any(|end| name.ends_with(end));
        let variables =
            self.environment.iter().filter(|(name, _)| is_secret(name)).map(|(name, value)| (&**name, value));
        let own = [("owner.token", &self.owner_token), ("secrets.key", &self.key.0)];
        let in_urls = self.automation.iter().chain(self.jetstream.as_ref().map(|jetstream| &jetstream.nats));
        let in_urls = in_urls.flat_map(|nats| nats.user.iter().map(|(_, password)| password).chain(&nats.token));
        let all = variables.chain(own).chain(in_urls.map(|value| ("NATS login", value)));
        all.map(|(name, value)| Secret { name: name.into(), value: value.clone() }).collect()
    }

    pub(crate) fn token_digest(&self, token: &str) -> String {
        blake3::keyed_hash(&self.key.derive("yardarm api tokens"), token.as_bytes()).to_string()
    }

    /// Where checkouts and runners are. A JetStream yard's leaders on one host share the first one's
    /// folder, so that a standby there picks running turns up.
    fn place(&self, directory: &Directory) -> Place {
        let folder = self.data.path().to_string_lossy().into();
        if self.jetstream.is_none() {
            return Place { host: String::new(), folder };
        }
        let host = self.environment.get("YARDARM_HOST_ID").cloned();
        let host = host.unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into());
        let earlier = directory.places.iter().map(|(_, place)| place).rfind(|place| place.host == host);
        earlier
            .filter(|place| Path::new(&place.folder).join("chats").is_dir())
            .cloned()
            .unwrap_or(Place { host, folder })
    }
}

/// Text that an agent is still writing. It follows everything up to `after`.
#[derive(Clone)]
pub(crate) struct Delta {
    pub chat: ChatId,
    pub text: String,
    pub after: Position,
}

pub struct Yard {
    pub home: Arc<Home>,
    pub log: Log,
    pub engine: Arc<Engine>,
    pub views: Views,
    /// Where chats' folders and mirrors are: nearly always the data folder.
    pub(crate) workspace: DataDir,
    pub(crate) mirrors: Mirrors,
    place: Place,
    pub(crate) settings_changed: Notify,
    pub(crate) secrets: Secrets,
    pub(crate) boxes: Box<dyn Boxes>,
    pub(crate) deltas: broadcast::Sender<Delta>,
    snapshots: Snapshots,
    stopped: CancellationToken,
}

impl Yard {
    /// Start-up: catches the views up, loads the actors that have unfinished work, and takes that work up.
    pub async fn start(home: Arc<Home>) -> anyhow::Result<Arc<Self>> {
        let log = Log::open(&home.data.log(), &LOG_SCHEMA, home.jetstream.as_ref()).await?;
        let started = Self::start_on(home, log.clone()).await;
        if started.is_err() {
            log.abandon("start-up failed");
            log.stopped().await;
        }
        started
    }

    async fn start_on(home: Arc<Home>, log: Log) -> anyhow::Result<Arc<Self>> {
        let data = &home.data;
        if log::stale_copies_mark(&data.log()).exists() {
            discard_derived_files(data)?;
            std::fs::remove_file(log::stale_copies_mark(&data.log()))?;
        } else if data.rebuilt_views().exists() {
            [data.views(), data.snapshots()].iter().try_for_each(|file| sqlite::remove(file))?;
            std::fs::rename(data.rebuilt_views(), data.views())?;
        }
        let views = Views::open(&data.views(), &VIEWS_SCHEMA, log.clone()).await.context("could not open the views")?;
        let snapshots =
            Snapshots::open(&data.snapshots(), &SNAPSHOTS_SCHEMA, this_build()?, log.reader().clone()).await?;
        let secrets =
            Secrets::open(&home.key, log.clone(), home.ambient_secrets(), views.directory().projects.values()).await?;
        let (engine, mut effects) = Engine::start(log.clone(), snapshots.clone(), home.set_aside.clone()).await?;
        let (boxes, deltas, stopped) = ((home.boxes)(), broadcast::Sender::new(1024), CancellationToken::new());
        let place = home.place(&views.directory());
        let workspace = DataDir::at(place.folder.as_ref())?;
        let (mirrors, settings_changed) = (Mirrors::new(workspace.mirrors()), Notify::new());
        let yard = Arc::new(Self {
            home,
            log,
            engine,
            views,
            workspace,
            mirrors,
            place,
            settings_changed,
            secrets,
            boxes,
            deltas,
            snapshots,
            stopped,
        });

        if let Err(rejection) = yard.configure_box().await {
            yard.stop().await;
            return Err(rejection.into());
        }
        yard.boxes.adopt(&yard);
        yard.spawn(yard.clone().expire_transcripts());
        if let Some(settings) = yard.home.automation.clone() {
            yard.spawn(nats::serve(yard.clone(), settings));
        }
        let executor = yard.clone();
        yard.spawn(async move {
            while let Some(effect) = effects.recv().await {
                match effect {
                    Effect::Turn(turn) => executor.boxes.carry_out(&executor, *turn),
                    Effect::WatchAgent { agent, block } => {
                        executor.spawn(availability::watch(executor.clone(), agent, block))
                    }
                }
            }
        });
        Ok(yard)
    }

    /// Lets go of everything. Agents run on under their runners.
    pub async fn stop(&self) {
        self.stopped.cancel();
        self.engine.stop();
        self.views.finished().await;
        self.snapshots.close().await;
    }

    /// Has the server run start-up again, and waits for that.
    pub(crate) async fn restart(&self) {
        let mut starts = self.home.starts.subscribe();
        let _ = self.log.flush().await;
        self.log.abandon(RESTART_ASKED_FOR);
        let _ = starts.changed().await;
    }

    async fn expire_transcripts(self: Arc<Self>) {
        loop {
            let Some(days) = self.setting::<u64>(&settings::TRANSCRIPT_DAYS, None) else {
                self.settings_changed.notified().await;
                continue;
            };
            if let Err(error) = erase::expire_transcripts(&self.log, Duration::from_secs(days * 24 * 3600)).await {
                tracing::warn!("old transcripts were not erased: {error:#}");
            }
            let _ = tokio::time::timeout(limits::RETENTION_SWEEP, self.settings_changed.notified()).await;
        }
    }

    /// Work that ends with this yard.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopped.clone().run_until_cancelled_owned(work));
    }

    /// Returns once the command is durable and the views show it.
    pub(crate) async fn execute(&self, request: Request) -> Result<Position, Rejection> {
        let position = self.engine.execute(request).await?;
        self.views.reach(position).await?;
        Ok(position)
    }

    /// Tells the box what the settings and the environment now are, either of which may have freed an agent.
    pub(crate) async fn configure_box(&self) -> Result<(), Rejection> {
        let slots = self.setting(&settings::LOCAL_SLOTS, None).unwrap_or(1);
        for command in [
            boxes::Command::Configure { place: self.place.clone(), slots },
            boxes::Command::Recheck { timed_too: false },
        ] {
            match self.execute(Command::LocalBox(command).by(Who::Yard)).await {
                // Reported with the yard's status; the rest of the yard can still be read.
                Err(rejection) if rejection.cause == yardarm_actors::Cause::Unreadable => {}
                outcome => drop(outcome?),
            }
        }
        Ok(())
    }

    pub(crate) fn setting<T: std::str::FromStr>(&self, key: &Key, project: Option<ProjectId>) -> Option<T> {
        self.home.fallbacks.get(key, &self.views.directory(), project)
    }
}

/// They are made again from the log.
pub(crate) fn discard_derived_files(data: &DataDir) -> std::io::Result<()> {
    [data.views(), data.rebuilt_views(), data.snapshots()].iter().try_for_each(|file| sqlite::remove(file))
}

/// Changes whenever the binary is replaced.
fn this_build() -> std::io::Result<String> {
    static BUILD: std::sync::OnceLock<String> = std::sync::OnceLock::new();
    if let Some(build) = BUILD.get() {
        return Ok(build.clone());
    }
    let binary = std::env::current_exe()?.metadata()?;
    let modified = binary.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
    Ok(BUILD.get_or_init(|| format!("{}-{}", binary.len(), modified.as_nanos())).clone())
}
