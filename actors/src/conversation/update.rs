//! What the manager above hears when a turn ends.

use yardarm_events::limits::CHAIN_HOPS;
use yardarm_events::*;

use super::{Conversation, Outgoing};

impl Conversation {
    pub(super) fn queue_update(&mut self, outcome: Outcome, text: &Text, trace: Trace) {
        let Some(manager) = self.manager else { return };
        // What the owner and a Captain say between themselves is no news for the Coordinator.
        let private = !self.id.is_task()
            && self.turn.messages.iter().all(|message| matches!(message.from, Who::Owner | Who::Token(_)));
        let (news, text) = match (outcome, &self.turn.question, &self.turn.summary) {
            _ if private || outcome.runs_again() => return,
            (Outcome::Completed, Some(question), _) => (News::Asked, question),
            (Outcome::Completed, None, summary) => (News::Finished, summary.as_ref().unwrap_or(text)),
            (Outcome::Stopped, ..) => (News::Stopped, text),
            _ => (News::Failed, text),
        };
        let hops = self.hops();
        // A loop of turns among agents must pass through an update. One within a turn meets the cap on tool calls.
        let runaway = hops >= CHAIN_HOPS;
        let wakes = news != News::Stopped && !runaway;
        let (id, from) = (MessageId::of_update(trace.cause), Who::Agent(self.id));
        let message = Message { id, from, text: text.clone(), news: Some(news), wakes, hops };
        self.outbox.push(Outgoing { to: manager, message, trace });
        if runaway {
            let text = format!(
                "{CHAIN_HOPS} agent turns followed one another with no word from the owner, so the latest update from \
                 {} woke nobody. Send a message to carry on.",
                self.id
            );
            let (id, news) = (MessageId::derived(&[b"alert", &trace.cause.to_le_bytes()]), Some(News::Stopped));
            let alert = Message { id, from: Who::Yard, text: text.into(), news, wakes: false, hops };
            self.outbox.push(Outgoing { to: ChatId::Coordinator, message: alert, trace });
        }
    }

    /// For anything that this turn sends.
    pub(super) fn hops(&self) -> u32 {
        let waking = self.turn.messages.iter().filter(|message| message.wakes);
        waking.map(|message| message.hops + 1).min().unwrap_or(1)
    }
}
