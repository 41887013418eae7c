//! Runs every state machine as a ractor actor, loading each when it is needed.
//!
//! Actors run ahead of the commit and message each other at once. Whatever leaves them
//! (replies, effects, snapshots) is held until all that came before it is durable.

mod actor;
mod load;
mod supervisor;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use dashmap::DashMap;
use parking_lot::Mutex;
use ractor::{Actor, ActorRef, ActorRuntime};
use tokio::sync::{Semaphore, mpsc, oneshot};
use yardarm_events::limits::COMMANDS_IN_FLIGHT;
use yardarm_events::log::{Closed, Log};
use yardarm_events::{Position, Snapshots, Stream, Who};

use self::actor::{Mail, Shell, Start};
use self::supervisor::Supervisor;
use crate::{Ask, Cause, Command, Effect, Rejection, Request};

/// How many actors load at once at start-up.
const LOADS_AT_ONCE: usize = 256;

/// Streams that cannot be used, each with the reason. It outlives an engine, so that an actor which
/// brought one down does not bring down the next.
pub type SetAside = Arc<Mutex<BTreeMap<Stream, String>>>;

type Reply = oneshot::Sender<Result<Position, Rejection>>;

struct Loaded {
    actor: ActorRef<Mail>,
    /// Requests sent and not yet handled. An actor unloads only at zero.
    in_mailbox: Arc<AtomicUsize>,
}

pub struct Engine {
    log: Log,
    snapshots: Snapshots,
    set_aside: SetAside,
    actors: DashMap<Stream, Loaded>,
    supervisor: ActorRef<Arc<Engine>>,
    effects: mpsc::UnboundedSender<Effect>,
    /// Mailboxes have no bound, so requests from outside are counted here.
    admission: Semaphore,
    stopped: AtomicBool,
}

impl Engine {
    /// Returns once every actor with unfinished work has asked for it again.
    pub async fn start(
        log: Log,
        snapshots: Snapshots,
        set_aside: SetAside,
    ) -> Result<(Arc<Self>, mpsc::UnboundedReceiver<Effect>), Rejection> {
        let closed = |error: &dyn std::fmt::Display| Closed(error.to_string().into());
        let unfinished = log.reader().unfinished().await.map_err(|error| closed(&error))?;
        let (supervisor, _) = Actor::spawn(None, Supervisor, ()).await.map_err(|error| closed(&error))?;
        let (effects, released) = mpsc::unbounded_channel();
        let engine = Arc::new(Self {
            log,
            snapshots,
            set_aside,
            actors: DashMap::new(),
            supervisor,
            effects,
            admission: Semaphore::new(COMMANDS_IN_FLIGHT),
            stopped: AtomicBool::new(false),
        });
        let _ = engine.supervisor.cast(engine.clone());
        for streams in unfinished.chunks(LOADS_AT_ONCE) {
            let wake = |stream: &Stream| engine.request(Command::Wake(*stream).by(Who::Yard), false);
            for loaded in Vec::from_iter(streams.iter().map(wake)) {
                // A stream that is set aside says so in its reply; the rest of the yard runs.
                let _ = loaded.await;
            }
        }
        Ok((engine, released))
    }

    /// Returns once the outcome is durable, with the position that reads must wait for.
    pub async fn execute(self: &Arc<Self>, request: Request) -> Result<Position, Rejection> {
        self.admit(request, false).await
    }

    /// As `execute`, for a stream whose id was just made, so that there is nothing to load.
    pub async fn execute_on_new_stream(self: &Arc<Self>, request: Request) -> Result<Position, Rejection> {
        self.admit(request, true).await
    }

    /// As `execute`, but never refused as busy. For reports on effects, of which each has one in flight.
    pub async fn report(self: &Arc<Self>, request: Request) -> Result<Position, Rejection> {
        self.outcome(request, false).await
    }

    pub fn loaded_actors(&self) -> usize {
        self.actors.len()
    }

    /// Discards every actor and mailbox. What was not yet durable is lost, as in a crash.
    pub fn stop(&self) {
        self.stopped.store(true, SeqCst);
        self.log.abandon("the server is stopping");
        self.actors.retain(|_, loaded| {
            loaded.actor.kill();
            false
        });
        self.supervisor.kill();
    }

    async fn admit(self: &Arc<Self>, request: Request, is_new: bool) -> Result<Position, Rejection> {
        let busy = |_| Cause::Busy.because("The yard has too many requests in flight.", "Try again in a moment.");
        let _permit = self.admission.try_acquire().map_err(busy)?;
        self.outcome(request, is_new).await
    }

    async fn outcome(self: &Arc<Self>, request: Request, is_new: bool) -> Result<Position, Rejection> {
        match self.request(request, is_new).await {
            Ok(outcome) => outcome,
            // Only a stopping engine drops a request.
            Err(_) => Err(self.log.stopped().await.into()),
        }
    }

    fn request(self: &Arc<Self>, request: Request, is_new: bool) -> oneshot::Receiver<Result<Position, Rejection>> {
        let (reply, outcome) = oneshot::channel();
        self.send(request, Some(reply), is_new);
        outcome
    }

    fn send(self: &Arc<Self>, request: Request, reply: Option<Reply>, is_new: bool) {
        let stream = request.command.stream();
        // The entry's lock keeps the actor from unloading between the count and the send.
        let entry = self.actors.entry(stream);
        if self.stopped.load(SeqCst) {
            return;
        }
        let loaded = entry.or_insert_with(|| {
            let in_mailbox = Arc::<AtomicUsize>::default();
            let start = Start { engine: self.clone(), stream, is_new, in_mailbox: in_mailbox.clone() };
            let spawned = ActorRuntime::spawn_linked_instant(None, Shell, start, self.supervisor.get_cell());
            Loaded { actor: spawned.expect("an actor without a name always spawns").0, in_mailbox }
        });
        loaded.in_mailbox.fetch_add(1, SeqCst);
        let _ = loaded.actor.cast(Mail::Request(Box::new(request), reply, self.log.expect()));
    }

    fn dispatch(self: &Arc<Self>, asks: Vec<Ask>) {
        for ask in asks {
            match ask {
                Ask::Actor(request) => self.send(request, None, false),
                Ask::World(effect) => {
                    let effects = self.effects.clone();
                    self.log.hold(move |durable| drop(durable.map(|_| effects.send(effect))));
                }
            }
        }
    }
}
