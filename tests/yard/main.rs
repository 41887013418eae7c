//! End-to-end tests: real servers, runners, git and agent CLIs. They share one binary, to link once.

mod access;
mod api;
mod audit;
mod automation;
mod between_turns;
mod claude;
mod crash;
mod erase;
mod faults;
mod harness;
mod jetstream;
mod layout;
mod log;
mod main_job;
mod projects;
mod tasks;
