use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ractor::{Actor, ActorProcessingErr, ActorRef};
use yardarm_events::limits::{EVENTS_BETWEEN_SNAPSHOTS, MANAGER_UNLOADS_AFTER};
use yardarm_events::log::{Append, Coming};
use yardarm_events::*;

use super::{Engine, Reply, load};
use crate::{Appender, Cause, Handled, Instance, Rejection, Request};

pub(super) struct Shell;

pub(super) enum Mail {
    Request(Box<Request>, Option<Reply>, Coming),
    /// Unload, unless something has happened since this position.
    Rest(Position),
}

pub(super) struct Start {
    pub engine: Arc<Engine>,
    pub stream: Stream,
    pub is_new: bool,
    pub in_mailbox: Arc<AtomicUsize>,
}

pub(super) struct State {
    start: Start,
    /// Or why it is set aside.
    instance: Result<Instance, String>,
    next_snapshot: u64,
    rest_scheduled: bool,
}

impl Actor for Shell {
    type Msg = Mail;
    type State = State;
    type Arguments = Start;

    async fn pre_start(&self, _: ActorRef<Mail>, start: Start) -> Result<State, ActorProcessingErr> {
        let instance = Ok(Instance::new(start.stream));
        Ok(State { start, instance, next_snapshot: EVENTS_BETWEEN_SNAPSHOTS, rest_scheduled: false })
    }

    /// Loads here, where a failure reaches the supervisor. Mail waits meanwhile.
    async fn post_start(&self, _: ActorRef<Mail>, state: &mut State) -> Result<(), ActorProcessingErr> {
        let Start { engine, stream, is_new, .. } = &state.start;
        if *is_new {
            return Ok(());
        }
        match Box::pin(load::load(engine, *stream)).await {
            Ok(Ok((mut instance, snapshot_version))) => {
                engine.dispatch(instance.take_asks());
                state.next_snapshot = snapshot_version + EVENTS_BETWEEN_SNAPSHOTS;
                state.instance = Ok(instance);
            }
            Ok(Err(reason)) => state.instance = Err(reason),
            Err(error) => engine.log.abandon(format!("could not read the log: {error}")),
        }
        Ok(())
    }

    async fn handle(&self, myself: ActorRef<Mail>, mail: Mail, state: &mut State) -> Result<(), ActorProcessingErr> {
        match mail {
            Mail::Request(request, reply, _coming) => {
                let outcome = state.handle(*request);
                if let Some(reply) = reply {
                    state.start.engine.log.hold(|durable| {
                        let _ = reply.send(durable.map_err(Rejection::from).and_then(|at| outcome.map(|()| at)));
                    });
                }
                state.start.in_mailbox.fetch_sub(1, SeqCst);
                state.snapshot_if_due();
            }
            Mail::Rest(position) => {
                state.rest_scheduled = false;
                if state.unload(position) {
                    myself.stop(None);
                    return Ok(());
                }
            }
        }
        state.schedule_rest(myself);
        Ok(())
    }
}

impl State {
    fn handle(&mut self, request: Request) -> Result<(), Rejection> {
        let Start { engine, stream, .. } = &self.start;
        match &mut self.instance {
            Ok(instance) => {
                let before = instance.position();
                let Handled { outcome, asks } = instance.handle(request, Timestamp::now(), || engine.log.begin());
                if instance.position() > before {
                    let _span = tracing::debug_span!("actor", %stream, root = instance.latest().root).entered();
                    tracing::debug!(position = instance.position(), "appended");
                }
                engine.dispatch(asks);
                outcome
            }
            Err(reason) => {
                if let Some(answer) = Instance::answer_as_absent(request, Timestamp::now()) {
                    engine.send(answer, None, false);
                }
                Err(Cause::Unreadable.because(
                    format!("{stream} is set aside: {reason}."),
                    "Run the version of Yardarm that wrote it, or a newer one.",
                ))
            }
        }
    }

    fn snapshot_if_due(&mut self) {
        let Some(instance) = self.instance.as_ref().ok().filter(|it| it.version() >= self.next_snapshot) else {
            return;
        };
        let state = load::encode(instance);
        // A large state is saved less often, so that saving costs each event about the same.
        self.next_snapshot = instance.version() + EVENTS_BETWEEN_SNAPSHOTS.max(state.len() as u64 / 16);
        let (snapshots, stream, position) =
            (self.start.engine.snapshots.clone(), self.start.stream, instance.position());
        self.start.engine.log.hold(move |durable| {
            if durable.is_ok() {
                tokio::spawn(async move { snapshots.save(stream, position, state).await });
            }
        });
    }

    fn resting_at(&self) -> Option<Position> {
        self.instance.as_ref().ok().filter(|instance| !instance.is_unfinished()).map(Instance::position)
    }

    /// The message goes through `hold`, so it arrives only once this actor's appends are durable.
    fn schedule_rest(&mut self, myself: ActorRef<Mail>) {
        let (Stream::Chat(chat), Some(position), false) = (self.start.stream, self.resting_at(), self.rest_scheduled)
        else {
            return;
        };
        self.rest_scheduled = true;
        self.start.engine.log.hold(move |_| {
            if chat.is_task() {
                let _ = myself.cast(Mail::Rest(position));
            } else {
                // Managers hear from many, and are costlier to load.
                myself.send_after(MANAGER_UNLOADS_AFTER, move || Mail::Rest(position));
            }
        });
    }

    fn unload(&self, position: Position) -> bool {
        let is_quiet = |_: &_, _: &_| self.start.in_mailbox.load(SeqCst) == 0;
        self.resting_at() == Some(position)
            && self.start.engine.actors.remove_if(&self.start.stream, is_quiet).is_some()
    }
}

impl Appender for Append<'_> {
    fn next_position(&self) -> Position {
        self.next_position()
    }

    fn push(&mut self, envelope: Envelope) {
        self.push(envelope);
    }

    fn enqueue(self, unfinished: bool) {
        Append::enqueue(self, unfinished);
    }
}
