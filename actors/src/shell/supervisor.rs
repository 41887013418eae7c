use std::sync::Arc;

use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent};

use super::Engine;

/// A panic loses an actor's mailbox, and other actors' asks with it. So the stream is set aside and
/// the engine is given up, like after a failed commit: the next start-up asks for everything again.
pub(super) struct Supervisor;

impl Actor for Supervisor {
    /// Its engine, which cannot exist before it does.
    type Msg = Arc<Engine>;
    type State = Option<Arc<Engine>>;
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Self::Msg>, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(None)
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        engine: Arc<Engine>,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        *state = Some(engine);
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: ActorRef<Self::Msg>,
        event: SupervisionEvent,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        if let (SupervisionEvent::ActorFailed(failed, error), Some(engine)) = (event, state) {
            let stream =
                engine.actors.iter().find(|loaded| loaded.actor.get_id() == failed.get_id()).map(|it| *it.key());
            engine.set_aside.lock().extend(stream.map(|stream| (stream, format!("its actor failed: {error}"))));
            engine.log.abandon(format!("an actor failed: {error}"));
        }
        Ok(())
    }
}
