//! What happened in a yard, and the append-only log that keeps it.
//!
//! Only this crate knows how events are stored. It knows nothing of actors or views.

mod envelope;
mod event;
mod ids;
pub mod limits;
pub mod log;
mod snapshots;
pub mod sqlite;
mod stream;
mod text;
mod vocabulary;

pub use envelope::{Envelope, Position, Timestamp, Trace};
pub use event::Event;
pub use ids::{BadId, CommandId, MessageId, ProjectId, SecretId, TaskId, TokenId};
pub use snapshots::Snapshots;
pub use stream::{ChatId, Stream, Who};
pub use text::Text;
pub use vocabulary::*;
