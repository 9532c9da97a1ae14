//! `botq admin shipping`.

use std::time::Duration;

use anyhow::{Result, bail};
use botq_protocol::Time;
use botq_protocol::admin::{
    GetShipping, ListLogs, ShipBackup, ShipLogs, ShippingError, ShippingStatus,
};
use indicatif::HumanBytes;
use serde_json::json;

use super::Admin;
use crate::cli::exit::Exit;
use crate::cli::table::{fields, section};
use crate::cli::text::{count, optional};

const LOOK_AGAIN: Duration = Duration::from_millis(200);

super::commands! {
    /// Show what waits, the last error, and the backups in S3
    Status(Status),
    /// Ship a backup now, and wait until it is there
    Backup(Backup),
    /// Ship all rows of the logs now, and wait until they are there
    Logs(Logs),
}

#[derive(clap::Args)]
pub struct Status {}

#[derive(clap::Args)]
pub struct Backup {
    /// Return once the order is stored
    #[arg(long)]
    no_wait: bool,
}

#[derive(clap::Args)]
pub struct Logs {}

impl Status {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        admin.output.object(&admin.client.call(GetShipping {}).await?, render)
    }
}

impl Backup {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let order = admin.client.call(ShipBackup {}).await?;
        if self.no_wait {
            let line = format!("ordered backup {}", optional(order.backup));
            return admin.output.outcome(&order, &line);
        }
        let progress = admin.output.progress(None, "shipping");
        loop {
            let status = admin.client.call(GetShipping {}).await?;
            if let Some(backup) = status.backups.iter().rfind(|it| Some(it.number) >= order.backup)
            {
                drop(progress);
                let line = format!("shipped {} to {}", HumanBytes(backup.bytes), backup.url);
                return admin.output.outcome(backup, &line);
            }
            progress.set_message(format!("shipping: {}", HumanBytes(status.sent_bytes)));
            wait_unless_failed(status.backup_error, order.time).await?;
        }
    }
}

impl Logs {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let list = async || admin.client.call(ListLogs::default()).await;
        let mut waiting = list().await?.files;
        waiting.retain(|file| file.shipped_bytes < file.bytes);
        let (files, order) = (waiting.len() as u64, admin.client.call(ShipLogs {}).await?);
        loop {
            let now = list().await?.files;
            waiting.retain(|then| {
                now.iter().any(|file| file.name == then.name && file.shipped_bytes < then.bytes)
            });
            if waiting.is_empty() {
                let line = format!("shipped {}", count(files, "file"));
                return admin.output.outcome(&json!({"files": files}), &line);
            }
            let status = admin.client.call(GetShipping {}).await?;
            wait_unless_failed(status.logs_error, order.time).await?;
        }
    }
}

async fn wait_unless_failed(error: Option<ShippingError>, ordered: Time) -> Result<()> {
    if let Some(error) = error.filter(|error| error.time >= ordered) {
        bail!(Exit::Failed.because(format!(
            "{}. The broker goes on trying; `botq admin shipping status` shows how it fares",
            error.message
        )));
    }
    tokio::time::sleep(LOOK_AGAIN).await;
    Ok(())
}

fn render(status: &ShippingStatus) -> String {
    let Some(url) = &status.url else {
        return "nothing is shipped: the configuration file has no table [shipping]\n".into();
    };
    let logs = match (status.ships_logs, status.waiting_files) {
        (false, _) => "not shipped".into(),
        (true, 0) => "nothing waits".into(),
        (true, files) => {
            format!("{} waiting, in {}", HumanBytes(status.waiting_bytes), count(files, "file"))
        }
    };
    let backup = match status.waiting_backup {
        Some(number) => format!("{number} waits; {} sent", HumanBytes(status.sent_bytes)),
        None => "nothing waits".into(),
    };
    let error = |error: &Option<ShippingError>| {
        let ShippingError { since, tries, message, .. } = error.as_ref()?;
        Some(format!("{message} ({} since {since})", count(*tries, "failure")))
    };
    let facts = [
        ("to", Some(url.clone())),
        ("logs", Some(logs)),
        ("last error of logs", error(&status.logs_error)),
        ("backup", Some(backup)),
        ("last error of backups", error(&status.backup_error)),
        ("next backup", status.next_backup.map(|time| time.to_string())),
    ];
    let backups = status.backups.iter().map(|backup| {
        let size = HumanBytes(backup.bytes).to_string();
        vec![backup.number.to_string(), backup.time.to_string(), size, backup.url.clone()]
    });
    fields(facts.into_iter().filter_map(|(name, value)| Some((name, value?))))
        + &section(&["backup", "time", "size", "url"], backups)
}
