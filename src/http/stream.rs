//! `GET /api/stream`: what changes in the views, as server-sent events.
//!
//! Each client reads the views from its own position, so a slow one misses nothing and costs no memory.

use std::sync::Arc;

use axum::extract::{RawQuery, State};
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, TryStreamExt};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::sync::broadcast;
use yardarm_actors::Cause;
use yardarm_events::{ChatId, Position};
use yardarm_projections::{Changes, Line};

use super::guard::{self, header_text};
use super::{Refusal, Site};
use crate::operations::wire;
use crate::yard::{Delta, Yard};

/// The data of one server-sent event.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StreamEvent {
    /// Sent first, and on each change. The reasons why chats wait follow from it, so read those again.
    Yard {
        yard: wire::YardState,
    },
    Task {
        task: Box<wire::Task>,
    },
    /// The Coordinator or a Captain.
    Manager {
        chat: wire::Chat,
    },
    /// A new line, or one that replaces the line with its id.
    Line {
        line: Line,
    },
    /// More of the text that an agent is writing, until its next line. It is not sent again on resuming.
    Delta {
        chat: ChatId,
        text: String,
    },
    /// The position asked for is not in this yard's log. Read everything again.
    Reset,
}

impl StreamEvent {
    fn sse(&self) -> Event {
        Event::default().data(serde_json::to_string(self).expect("events have only string keys"))
    }
}

struct Follower {
    yard: Arc<Yard>,
    deltas: broadcast::Receiver<Delta>,
    position: Position,
}

pub async fn stream(
    State(site): State<Arc<Site>>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    guard::caller(&site, &headers)?.must_see_whole_yard()?;
    let after =
        header_text(&headers, "last-event-id").or(query.as_deref().and_then(|query| query.strip_prefix("after=")));
    let invalid =
        |_| Cause::InvalidInput.because("The position to resume from is not a number.", "Send an event's id.");
    let after: Option<Position> = after.map(str::parse).transpose().map_err(invalid)?;

    let yard = site.yard();
    let (deltas, now) = (yard.deltas.subscribe(), yard.log.head().position);
    yard.views.reach(now).await.map_err(yardarm_actors::Rejection::from)?;
    let position = after.filter(|after| *after <= now).unwrap_or(now);
    let mut opening = Vec::from_iter(after.filter(|after| *after > now).map(|_| StreamEvent::Reset.sse()));
    let state = StreamEvent::Yard { yard: wire::YardState::new(&yard, &yard.views.directory()) }.sse();
    opening.push(if after == Some(position) { state } else { state.id(position.to_string()) });

    let pages = futures_util::stream::try_unfold(Follower { yard, deltas, position }, async |mut follower| {
        anyhow::Ok(Some((follower.next_page().await?, follower)))
    });
    let pages = futures_util::stream::iter([Ok(opening)]).chain(pages);
    let events = pages.map_ok(|page| futures_util::stream::iter(page).map(anyhow::Ok)).try_flatten();
    // An open stream must not outlast a sign-out or a revoked token.
    let is_allowed = move || guard::caller(&site, &headers).is_ok();
    let events = events.take_while(move |_| std::future::ready(is_allowed()));
    Ok(([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response())
}

impl Follower {
    /// A delta goes out after the lines that came before it, and before the line that completes it.
    async fn next_page(&mut self) -> anyhow::Result<Vec<Event>> {
        let views = self.yard.views.clone();
        let seen = views.position();
        tokio::select! {
            biased;
            delta = self.deltas.recv() => {
                // Deltas missed by a slow client are made good by the line.
                let Ok(Delta { chat, text, after }) = delta else { return Ok(Vec::new()) };
                views.reach(after).await?;
                let mut events = Vec::new();
                while self.position < after {
                    events.extend(self.changes(after).await?);
                }
                events.push(StreamEvent::Delta { chat, text }.sse());
                Ok(events)
            }
            reached = views.reach(self.position + 1) => {
                reached?;
                self.changes(seen).await
            }
        }
    }

    /// Only the last event of each position has an id, so that resuming never skips the rest of one.
    async fn changes(&mut self, until: Position) -> anyhow::Result<Vec<Event>> {
        if until <= self.position {
            return Ok(Vec::new());
        }
        let Changes { through, directory: changed, chats, lines } =
            self.yard.views.changes(self.position, until).await?;
        self.position = through;
        let (yard, directory) = (&self.yard, self.yard.views.directory());
        let mut events = Vec::from_iter(
            changed.map(|it| (it.position, StreamEvent::Yard { yard: wire::YardState::new(yard, &it) })),
        );
        events.extend(lines.into_iter().map(|line| (line.position(), StreamEvent::Line { line })));
        events.extend(chats.iter().filter_map(|row| match row.id {
            ChatId::Task(_) => Some((
                row.position,
                StreamEvent::Task { task: wire::Task::new(row, &yard.workspace, &directory)?.into() },
            )),
            _ => Some((row.position, StreamEvent::Manager { chat: wire::Chat::new(row, &directory) })),
        }));
        events.sort_by_key(|(position, _)| *position);
        let with_id = |(index, (position, event)): (usize, &(Position, StreamEvent))| match events.get(index + 1) {
            Some((next, _)) if next == position => event.sse(),
            _ => event.sse().id(position.to_string()),
        };
        Ok(events.iter().enumerate().map(with_id).collect())
    }
}
