//! Measures the systems in turn, each time on a new server with an empty folder.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use botq_protocol::Span;
use clap::{Args, ValueEnum};

use crate::cli::Load;
use crate::driver::System;
use crate::report::{Figures, RATE, Report};
use crate::server::{Program, Server, Site};
use crate::workload::{Job, Workload};

#[derive(Debug, Args)]
pub struct Comparison {
    /// The systems to measure, split by commas [all that are found, but not replicas, http or python]
    #[arg(long, value_delimiter = ',')]
    systems: Vec<System>,
    /// The botq binary [the one beside this program, or on PATH]
    #[arg(long, value_name = "PATH")]
    botq: Option<PathBuf>,
    /// Where the servers' scratch folders go; it should be on a real disk [/var/tmp]
    #[arg(long, value_name = "DIR")]
    scratch: Option<PathBuf>,
    /// Add this span, such as 1ms, to each fsync and fdatasync of the servers; needs `cc`
    #[arg(long, value_name = "SPAN")]
    fsync_delay: Option<Span>,
}

pub async fn compare(mut load: Load, comparison: &Comparison) -> Result<()> {
    let programs = comparison.programs()?;
    let site = Site::prepare(comparison.scratch.as_deref(), comparison.fsync_delay)?;
    let mut redis_top_rate = None;
    let mut failures = 0;
    for workload in load.workloads.clone() {
        if workload == Workload::Paced && load.rate.is_none() {
            let top_rate = match redis_top_rate {
                None => probe_redis(&site, &load).await?,
                known => known,
            };
            load.rate = top_rate.and_then(|rate| NonZeroU64::new(rate as u64 / 2));
        }
        let mut entrants: Vec<&Program> = programs.iter().collect();
        let replicas;
        if workload == Workload::Failover {
            replicas = comparison.find(System::Replicas)?;
            entrants = vec![&replicas];
        } else if workload.is_botq_only() {
            eprintln!("{workload} is measured on botq alone");
            entrants.retain(|program| program.system == System::Botq);
        }
        let mut report = Report::new(workload);
        for round in 1..=load.rounds.get() {
            for program in &entrants {
                let name = format!("{workload} on {}, round {round}", program.system);
                // One system's failure should not cost the others their figures.
                match measure(&site, program, workload, &load).await {
                    Ok(mut figures) => {
                        eprintln!("{name}: {:.0} items/s", figures.get(RATE).unwrap_or(0.0));
                        let delay = comparison.fsync_delay.map(|delay| delay.0 as f64);
                        figures.set("fsync_delay_ms", delay);
                        report.add(program.system, figures);
                    }
                    Err(error) => {
                        eprintln!("{name} failed: {error:#}");
                        failures += 1;
                    }
                }
            }
        }
        if workload == Workload::Batch {
            redis_top_rate = report.median(System::Redis, RATE);
        }
        report.print(load.json)?;
    }
    ensure!(failures == 0, "{failures} of the measurements failed; see above");
    Ok(())
}

impl Comparison {
    fn find(&self, system: System) -> Result<Program> {
        Program::find(system, self.botq.as_deref().filter(|_| system.is_botq()))
    }

    /// A missing peer is passed over with a note, unless it was asked for by name.
    fn programs(&self) -> Result<Vec<Program>> {
        let mut programs = Vec::new();
        for &system in System::value_variants() {
            let named = self.systems.contains(&system);
            let is_variant = system.is_botq() && system != System::Botq;
            if !named && (is_variant || !self.systems.is_empty()) {
                continue;
            }
            match self.find(system) {
                Ok(program) => programs.push(program),
                Err(error) if named || system == System::Botq => return Err(error),
                Err(error) => eprintln!("leaving out {system}: {error}"),
            }
        }
        Ok(programs)
    }
}

async fn probe_redis(site: &Site, load: &Load) -> Result<Option<f64>> {
    let Ok(redis) = Program::find(System::Redis, None) else {
        return Ok(None);
    };
    let seconds = load.seconds.min(Duration::from_secs(5));
    let load = Load { seconds, finished: None, ..load.clone() };
    let figures = measure(site, &redis, Workload::Batch, &load).await;
    Ok(figures.context("cannot measure Redis's top rate; give --rate")?.get(RATE))
}

async fn measure(
    site: &Site,
    program: &Program,
    workload: Workload,
    load: &Load,
) -> Result<Figures> {
    let mut server = Server::new(site, program)?;
    let result = async {
        let address = server.start().await?;
        let job = Job { workload, load, queue: "bench", address, server: Some(&mut server) };
        job.measure(program.system).await
    };
    result.await.map_err(|error| server.explain(&error))
}
