//! Views of the log: the board, the transcripts and the directory.
//!
//! Views live in a file that can be deleted at any time, and are committed with their position.
//! They inform readers; no actor's decision depends on one.

mod chat;
mod directory;
mod fold;
mod line;
mod projector;
mod store;
mod views;

pub use chat::{Chat, Question, Status, TaskFacts, TurnEnd};
pub use directory::Directory;
pub use fold::Board;
pub use line::{Delivery, Line, LineKind};
pub use views::{Changes, TaskFilter, Views};
