//! Lets crash tests kill a server at an exact place in the log. Release builds leave it out.
//!
//! With `YARDARM_FREEZE_AT` set, the append that reaches that position is the last one committed.
//! The writer then says so on stderr and releases nothing more.

use std::io::Write;
use std::sync::LazyLock;

use crate::Position;

static AT: LazyLock<Option<Position>> = LazyLock::new(|| std::env::var("YARDARM_FREEZE_AT").ok()?.parse().ok());

pub(super) fn reached(position: Position) -> bool {
    cfg!(debug_assertions) && AT.is_some_and(|at| position >= at)
}

pub(super) async fn if_reached(position: Position) {
    if reached(position) {
        // One write, so that no other output lands inside the line.
        let _ = std::io::stderr().write_all(format!("frozen at {position}\n").as_bytes());
        std::future::pending().await
    }
}
