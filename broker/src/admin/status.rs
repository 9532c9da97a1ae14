use anyhow::{Result, bail};
use botq_protocol::Time;
use botq_protocol::admin::{BrokerStatus, GetStatus, Percentiles};
use indicatif::HumanBytes;

use super::{Admin, describe_counts};
use crate::cli::exit::Exit;
use crate::cli::table::fields;
use crate::cli::text::rough_span;

#[derive(clap::Args)]
pub struct Status {}

impl Status {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let status = admin.client.call(GetStatus {}).await?;
        admin.output.object(&status, render)?;
        if let Some(fault) = status.fault {
            bail!(Exit::Storage.because(format!("the broker takes no writes: {fault}")));
        }
        Ok(())
    }
}

fn render(status: &BrokerStatus) -> String {
    let uptime = rough_span(Time::now().since(status.started).0 / 1000);
    let Percentiles { p50, p99, max } = status.commit_micros;
    fields([
        ("health", status.fault.clone().unwrap_or_else(|| "ok".into())),
        ("version", status.version.clone()),
        ("started", format!("{} ({uptime} ago)", status.started)),
        ("queues", status.queues.to_string()),
        ("items", describe_counts(&status.counts)),
        ("connections", status.connections.to_string()),
        ("waiting locks", status.waiting_locks.to_string()),
        ("disk", HumanBytes(status.disk_bytes).to_string()),
        ("commits", status.commits.to_string()),
        ("commit time", format!("median {p50} µs, p99 {p99} µs, longest {max} µs")),
    ])
}
