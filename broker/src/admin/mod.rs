//! `botq admin`: a client like any other, with a folder for each noun and a file for each verb.

mod alert;
mod apply;
mod audit;
mod backup;
mod batch;
mod bot;
mod calendar;
mod cluster;
mod confirm;
mod download;
mod event;
mod filter;
mod folder;
mod item;
mod listing;
mod log;
mod monitor;
mod node;
mod queue;
mod rule;
mod run;
mod shipped;
mod shipping;
mod source;
mod statistics;
mod status;
mod token;
mod user;
mod view;
mod work;

use std::time::Duration;

use anyhow::Result;
use botq_client::{Client, Config};
use botq_protocol::State;
use botq_protocol::admin::{Counts, Role};

use crate::cli::output::Output;
pub use folder::DataFolder;
pub use listing::Row;

/// Declares a set of subcommands, each a type with `async fn run(self, &Admin) -> Result<()>`.
macro_rules! commands {
    ($($(#[$meta:meta])* $name:ident($arguments:ty),)*) => {
        #[derive(clap::Subcommand)]
        pub enum Command { $($(#[$meta])* $name($arguments),)* }

        impl Command {
            pub async fn run(self, admin: &$crate::admin::Admin) -> anyhow::Result<()> {
                match self { $(Self::$name(command) => command.run(admin).await,)* }
            }
        }
    };
}
use commands;

commands! {
    /// Show the broker's health and totals
    Status(status::Status),
    /// Make, inspect, change and delete queues
    #[command(subcommand)]
    Queue(queue::Command),
    /// Add, import and inspect items
    #[command(subcommand)]
    Item(item::Command),
    /// Follow, export and report on batches
    #[command(subcommand)]
    Batch(batch::Command),
    /// See when bots were last heard, disable them, and limit their hours
    #[command(subcommand)]
    Bot(bot::Command),
    /// Name working hours and holidays
    #[command(subcommand)]
    Calendar(calendar::Command),
    /// Request, follow and stop runs of bots
    #[command(subcommand)]
    Run(run::Command),
    /// Look after the machines that agents run on, and their containers
    #[command(subcommand)]
    Node(node::Command),
    /// Enable or disable all work
    #[command(subcommand)]
    Work(work::Command),
    /// Save filters under a name
    #[command(subcommand)]
    View(view::Command),
    /// Watch for silent bots, backlogs and unusual activity
    #[command(subcommand)]
    Monitor(monitor::Command),
    /// Feed queues from Kafka topics
    #[command(subcommand)]
    Source(source::Command),
    /// List, follow and write events
    #[command(subcommand)]
    Event(event::Command),
    /// Act on events and schedules
    #[command(subcommand)]
    Rule(rule::Command),
    /// See what admins were alerted to
    #[command(subcommand)]
    Alert(alert::Command),
    /// Make queues, views, rules, monitors, calendars and sources match a TOML file
    Apply(apply::Apply),
    /// Invite people, and say what they may do
    #[command(subcommand)]
    User(user::Command),
    /// Make, change and revoke tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Show whose token this is, and what it may do
    Whoami(token::Whoami),
    /// Read who changed what
    #[command(subcommand)]
    Audit(audit::Command),
    /// Look after the nodes that replicate the broker
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// List and download the CSV logs
    #[command(subcommand)]
    Log(log::Command),
    /// Follow and order the shipping of logs and backups to S3
    #[command(subcommand)]
    Shipping(shipping::Command),
    /// Write all that the broker holds at one moment to a file, while it runs
    Backup(backup::Backup),
}

#[derive(clap::Subcommand)]
pub enum Verb {
    #[command(flatten)]
    Broker(Box<Command>),
    #[command(flatten)]
    Folder(folder::Command),
}

/// What every verb works with.
pub struct Admin {
    client: Client,
    output: Output,
}

pub async fn run(verb: Verb, output: Output) -> Result<()> {
    let command = match verb {
        Verb::Broker(command) => command,
        // This thread goes on to run the connections to S3.
        Verb::Folder(command) => {
            return tokio::task::spawn_blocking(move || command.run(output)).await?;
        }
    };
    // Long enough for a broker that the line before started in the background.
    let config = Config::from_env_as(Role::Admin)?.connect_patience(Duration::from_secs(2));
    let is_for_cluster = matches!(*command, Command::Cluster(cluster::Command::Status(_)));
    match Client::connect(config.clone()).await {
        // With a code, some node has answered.
        Err(why) if is_for_cluster && why.is_outage() && why.code().is_some() => {
            cluster::Status::run_leaderless(config, output, why).await
        }
        client => command.run(&Admin { client: client?, output }).await,
    }
}

/// Such as `2 pending, 1 failed`.
fn describe_counts(counts: &Counts) -> String {
    let held = State::ALL.iter().filter(|&&state| counts[state] > 0);
    let parts: Vec<_> = held.map(|&state| format!("{} {state}", counts[state])).collect();
    if parts.is_empty() { "none".into() } else { parts.join(", ") }
}

/// Reads an argument of the form `NAME=VALUE`.
fn name_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().into(), value.into()))
}
