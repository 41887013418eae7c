//! End-to-end tests: real servers, runners, git and agent CLIs. They share one binary, to link once.

mod access;
mod api;
mod claude;
mod crash;
mod faults;
mod harness;
mod layout;
mod log;
mod main_job;
mod projects;
mod tasks;
