//! The command line.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use anyhow::{Result, bail};
use botq_protocol::Span;
use clap::{Args, Parser, Subcommand};
use tokio::runtime::Builder;

use crate::compare::{self, Comparison};
use crate::driver::{Address, System};
use crate::report::Report;
use crate::workload::{Job, Workload};

/// Measures items per second through their whole life: add, lock, complete.
#[derive(Debug, Parser)]
#[command(name = "botq-bench", version)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Threads of the load generator
    #[arg(long, global = true, default_value = "1")]
    threads: NonZeroUsize,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Loads the broker at BOTQ_URL, with the admin token in BOTQ_TOKEN
    Run {
        #[command(flatten)]
        load: Load,
        /// The queue to use; it is created, and left there
        #[arg(long, default_value = "bench")]
        queue: String,
    },
    /// Starts botq and each peer found on PATH, on loopback, and loads them in turn
    Compare {
        #[command(flatten)]
        load: Load,
        #[command(flatten)]
        comparison: Comparison,
    },
}

#[derive(Debug, Clone, Args)]
pub struct Load {
    /// One or more workloads, split by commas
    #[arg(long = "workload", value_name = "NAME", value_delimiter = ',', default_value = "batch")]
    pub workloads: Vec<Workload>,
    /// How long each measurement lasts
    #[arg(long, default_value = "30", value_parser = seconds)]
    pub seconds: Duration,
    /// Measure this many times, and report the median of each figure
    #[arg(long, default_value = "1")]
    pub rounds: NonZeroUsize,
    /// Items of `backlog`, `browse` [10000000] and `tagged`, `import`, `ingest`, `failover` [1000000]; queues and bots of `idle` [10000]
    #[arg(long)]
    pub items: Option<NonZeroU64>,
    /// Items per second of `paced` [half of Redis's `batch`; without Redis, 10000]
    #[arg(long)]
    pub rate: Option<NonZeroU64>,
    /// `batch` to `mixed`: measure fresh, then again beside at least this many finished items
    #[arg(long, value_name = "ITEMS")]
    pub finished: Option<u64>,
    /// `batch` to `mixed`: also report the rate in each interval of this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub interval: Option<Duration>,
    /// Print one JSON object a line
    #[arg(long)]
    pub json: bool,
}

/// A number of seconds, or a span such as `10m`.
fn seconds(text: &str) -> Result<Duration, String> {
    let number = text.parse().ok().and_then(|number| Duration::try_from_secs_f64(number).ok());
    let span = || text.parse::<Span>().ok().map(Duration::from);
    let sensible = Duration::from_millis(1)..=Span::days(30).into();
    number
        .or_else(span)
        .filter(|duration| sensible.contains(duration))
        .ok_or_else(|| "give seconds, or a span such as 10m, from 1ms to 30d".into())
}

impl Arguments {
    /// Carries out the command, and prints its results on stdout.
    pub fn execute(self) -> Result<()> {
        let runtime = match self.threads.get() {
            1 => Builder::new_current_thread().enable_all().build()?,
            threads => Builder::new_multi_thread().worker_threads(threads).enable_all().build()?,
        };
        runtime.block_on(async {
            // Dropping the command ends its servers and removes their folders.
            tokio::select! {
                biased;
                listening = interruption() => {
                    listening?;
                    bail!("interrupted")
                }
                result = self.command.execute() => result,
            }
        })
    }
}

impl Command {
    async fn execute(self) -> Result<()> {
        match self {
            Self::Run { load, queue } => run(&load, &queue).await,
            Self::Compare { load, comparison } => compare::compare(load, &comparison).await,
        }
    }
}

async fn run(load: &Load, queue: &str) -> Result<()> {
    for &workload in &load.workloads {
        let mut report = Report::new(workload);
        for _ in 0..load.rounds.get() {
            let job = Job { workload, load, queue, address: Address::Environment, server: None };
            report.add(System::Botq, job.measure(System::Botq).await?);
        }
        report.print(load.json)?;
    }
    Ok(())
}

#[cfg(unix)]
async fn interruption() -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hang_up = signal(SignalKind::hangup())?;
    tokio::select! {
        result = tokio::signal::ctrl_c() => result,
        _ = terminate.recv() => Ok(()),
        _ = hang_up.recv() => Ok(()),
    }
}

#[cfg(not(unix))]
use tokio::signal::ctrl_c as interruption;
