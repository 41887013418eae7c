//! The state machines, with no runtime: single decisions, and whole yards simulated from a seed.

mod conversation;
mod simulation;
mod world;
