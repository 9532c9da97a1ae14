//! What watches over the work: events, rules, alerts, monitors, bots, runs and nodes. The programs that
//! agents run here need a Unix shell.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a failed unwrap in a helper fails its test")]

mod actions;
mod agent;
mod alerts;
mod bots;
#[allow(dead_code, reason = "shared with the tests of HTTP")]
#[path = "../http/caller.rs"]
mod caller;
mod chains;
mod command_line;
mod events;
mod every_event;
mod fleet;
mod mail;
mod monitors;
mod monitors_over_weeks;
mod node_actions;
mod receiver;
mod rules;
mod runs;
mod scene;
mod schedules;
mod smtp;
mod webhooks;
