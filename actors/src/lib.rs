//! The yard's state machines, and the one shell that runs them all.
//!
//! Everything outside [`shell`] is pure: no I/O, no clock, no randomness and no view.

pub mod access;
pub mod boxes;
pub mod captain;
pub mod conversation;
mod machine;
mod protocol;
pub mod registry;
mod rejection;
pub mod scheduler;
pub mod shell;
pub mod task;

pub use machine::{Appender, Handled, Instance};
pub use protocol::{Ask, Command, Effect, Pending, Request};
pub use rejection::{Cause, Rejection};
