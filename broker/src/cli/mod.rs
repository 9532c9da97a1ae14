//! The `botq` command.

mod demo;
pub(crate) mod exit;
pub(crate) mod output;
mod serve;
pub(crate) mod serve_options;
pub(crate) mod table;
pub(crate) mod text;
pub(crate) mod toml_file;
pub(crate) mod work;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::admin;
use output::Output;
pub(crate) use serve::address;

/// A durable work queue for bots
#[derive(Parser)]
#[command(name = "botq", bin_name = "botq", version, after_help = AFTER_HELP)]
struct Arguments {
    /// Print JSON: one object, or one object a line for a list
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Start with `botq demo`. Commands find a broker that you started on this machine by themselves;
for any other, set BOTQ_URL (botqs://HOST:PORT), BOTQ_TOKEN and perhaps BOTQ_CA.";

#[derive(Subcommand)]
enum Command {
    /// Run the broker
    Serve(Box<serve::Serve>),
    /// Run a broker with sample queues and working bots, in a scratch folder
    Demo(demo::Demo),
    /// Run a program for each item of a queue
    Work(work::Work),
    /// Report on this machine, and start its bots and containers when the broker asks
    Agent(crate::agent::Arguments),
    /// Look after queues and items
    #[command(subcommand)]
    Admin(admin::Verb),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

/// Carries out this process's command line.
pub fn main() -> ExitCode {
    let Arguments { json, command } = Arguments::parse();
    let output = Output { json };
    // One thread is enough: the broker brings its own.
    let outcome = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(anyhow::Error::from)
        .and_then(|runtime| runtime.block_on(run(command, output)));
    outcome.map_or_else(|error| exit::report(&error, output), |()| ExitCode::SUCCESS)
}

async fn run(command: Command, output: Output) -> anyhow::Result<()> {
    match command {
        Command::Serve(serve) => serve.run(output).await,
        Command::Demo(demo) => demo.run(output).await,
        Command::Work(work) => work.run(output).await,
        Command::Agent(agent) => agent.run().await,
        Command::Admin(command) => admin::run(command, output).await,
        Command::Completions { shell } => {
            // The generator panics if a write fails, so it is not given stdout.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "botq", &mut script);
            output::print(&String::from_utf8_lossy(&script))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_argument_tree_is_sound() {
        Arguments::command().debug_assert();
    }
}
