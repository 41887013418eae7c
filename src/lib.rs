//! Yardarm: one chat that runs a yard of coding agents.
//!
//! This crate is everything that touches the world: the operations and their interfaces, and the
//! adapters that carry out the actors' effects. `docs/architecture.md` has the map.

mod access;
mod agents;
pub mod cli;
pub mod data_dir;
mod git;
mod history;
mod http;
mod mcp;
mod nats;
pub mod operations;
pub mod runner;
mod secrets;
pub mod server;
mod settings;
mod sys;
pub mod turns;
pub mod yard;

/// Environment variables by name.
pub type Environment = std::collections::BTreeMap<String, String>;
