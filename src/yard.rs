//! A running yard: the log, the actors, the views, and the work that carries out effects.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use anyhow::Context;
use sqlx::migrate::Migrator;
use tokio::sync::broadcast;
use tokio_util::sync::CancellationToken;
use yardarm_actors::shell::{Engine, SetAside};
use yardarm_actors::{Command, Effect, Rejection, Request, boxes};
use yardarm_events::log::Log;
use yardarm_events::*;
use yardarm_projections::Views;

use crate::Environment;
use crate::access::SignInLinks;
use crate::data_dir::{DataDir, token_in};
use crate::git::Mirrors;
use crate::secrets::{MasterKey, Secret, Secrets};
use crate::settings::{self, Fallbacks, Key};
use crate::turns::{Boxes, availability};

static LOG_SCHEMA: Migrator = sqlx::migrate!("migrations/log");
static VIEWS_SCHEMA: Migrator = sqlx::migrate!("migrations/views");
static SNAPSHOTS_SCHEMA: Migrator = sqlx::migrate!("migrations/snapshots");

/// What lasts as long as the server does. A [`Yard`] is started again after a failed commit.
pub struct Home {
    pub data: DataDir,
    pub(crate) environment: Environment,
    pub(crate) fallbacks: Fallbacks,
    pub(crate) key: MasterKey,
    pub(crate) owner_token: String,
    pub(crate) mirrors: Mirrors,
    pub(crate) set_aside: SetAside,
    pub(crate) sign_in_links: SignInLinks,
    pub(crate) is_demo: bool,
    /// Makes the boxes that turns run in.
    pub boxes: fn() -> Box<dyn Boxes>,
}

impl Home {
    /// The data folder must be locked.
    pub fn open(data: DataDir, environment: Environment) -> anyhow::Result<Self> {
        Ok(Self {
            fallbacks: Fallbacks::read(&environment)?,
            key: MasterKey(token_in(&data.secrets_key())?),
            owner_token: token_in(&data.owner_token())?,
            mirrors: Mirrors::new(data.mirrors()),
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
        variables.chain(own).map(|(name, value)| Secret::named(name, value.clone())).collect()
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
    pub(crate) secrets: Secrets,
    pub(crate) boxes: Box<dyn Boxes>,
    pub(crate) deltas: broadcast::Sender<Delta>,
    snapshots: Snapshots,
    stopped: CancellationToken,
}

impl Yard {
    /// Start-up: catches the views up, loads the actors that have unfinished work, and takes that work up.
    pub async fn start(home: Arc<Home>) -> anyhow::Result<Arc<Self>> {
        let path = home.data.log();
        let log = Log::open(&path, &LOG_SCHEMA).await.with_context(|| format!("could not open {}", path.display()))?;
        let started = Self::start_on(home, log.clone()).await;
        if started.is_err() {
            log.abandon("start-up failed");
            log.stopped().await;
        }
        started
    }

    async fn start_on(home: Arc<Home>, log: Log) -> anyhow::Result<Arc<Self>> {
        let data = &home.data;
        let views = Views::open(&data.views(), &VIEWS_SCHEMA, log.clone()).await.context("could not open the views")?;
        let snapshots =
            Snapshots::open(&data.snapshots(), &SNAPSHOTS_SCHEMA, this_build()?, log.reader().clone()).await?;
        let secrets =
            Secrets::open(&home.key, log.clone(), home.ambient_secrets(), views.directory().projects.values()).await?;
        let (engine, mut effects) = Engine::start(log.clone(), snapshots.clone(), home.set_aside.clone()).await?;
        let (boxes, deltas, stopped) = ((home.boxes)(), broadcast::Sender::new(1024), CancellationToken::new());
        let yard = Arc::new(Self { home, log, engine, views, secrets, boxes, deltas, snapshots, stopped });

        if let Err(rejection) = yard.configure_box().await {
            yard.stop().await;
            return Err(rejection.into());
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
        let host = rustix::system::uname().nodename().to_string_lossy().into();
        for command in [boxes::Command::Configure { host, slots }, boxes::Command::Recheck] {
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
