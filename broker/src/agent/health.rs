//! Memory, disk and desktop.

use std::time::Duration;

use anyhow::Result;
use botq_protocol::admin::NodeHealth;
use bytesize::ByteSize;
use sysinfo::System;
use tokio::process::Command;

use super::config::Config;

const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Gauges {
    system: System,
    last: NodeHealth,
}

impl Gauges {
    pub fn new() -> Result<Self> {
        Ok(Self { system: System::new()?, last: NodeHealth::default() })
    }

    pub async fn read(&mut self, config: &Config, node: &str) -> NodeHealth {
        let (system, health) = (&mut self.system, &mut self.last);
        system.refresh_memory();
        let in_container =
            system.cgroup_limits().filter(|it| it.total_memory < system.total_memory());
        (health.memory_free, health.memory_total) = match in_container {
            Some(limits) => (limits.total_memory.saturating_sub(limits.rss), limits.total_memory),
            None => (system.available_memory(), system.total_memory()),
        };
        if let Ok(disk) = fs4::statvfs(config.folder.join(&config.disk)) {
            (health.disk_free, health.disk_total) = (disk.available_space(), disk.total_space());
        }
        health.is_memory_low =
            is_low(health.memory_free, config.min_free_memory, health.is_memory_low);
        health.is_disk_low = is_low(health.disk_free, config.min_free_disk, health.is_disk_low);
        let locked = async {
            let Some(probe) = &config.desktop_locked else {
                return is_desktop_locked(system).await;
            };
            let mut probe = probe.fill(&config.folder, &[("node", node)]).ok()?;
            Some(probe.kill_on_drop(true).output().await.ok()?.status.success())
        };
        if let Ok(locked) = tokio::time::timeout(PROBE_TIMEOUT, locked).await {
            health.desktop_locked = locked;
        }
        health.clone()
    }
}

/// It takes a tenth more to recover, so that a figure near the limit raises one event and not many.
fn is_low(free: u64, least: ByteSize, was_low: bool) -> bool {
    free < least.as_u64().saturating_add(if was_low { least.as_u64() / 10 } else { 0 })
}

/// Each way compiles everywhere, so that none goes stale.
async fn is_desktop_locked(system: &mut System) -> Option<bool> {
    if cfg!(windows) {
        // The lock screen is a program of its own.
        let all = sysinfo::ProcessesToUpdate::All;
        system.refresh_processes_specifics(all, true, sysinfo::ProcessRefreshKind::nothing());
        Some(system.processes_by_exact_name("LogonUI.exe".as_ref()).next().is_some())
    } else if cfg!(target_os = "macos") {
        let root = ask("ioreg", &["-n", "Root", "-d1"]).await?;
        Some(root.contains("\"CGSSessionScreenIsLocked\"=Yes"))
    } else {
        std::fs::metadata("/run/systemd/seats/seat0").ok()?;
        let session =
            ask("loginctl", &["show-seat", "seat0", "--value", "-pActiveSession"]).await?;
        Some(
            ask("loginctl", &["show-session", &session, "--value", "-pLockedHint"]).await? == "yes",
        )
    }
}

async fn ask(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).kill_on_drop(true).output().await.ok()?;
    let text = String::from_utf8_lossy(&output.stdout).trim().to_string();
    (output.status.success() && !text.is_empty()).then_some(text)
}
