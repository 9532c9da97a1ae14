//! Starting the agent afresh, from its program file and its configuration as they are now.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

/// The variable that carries a [`Handover`].
pub const HANDOVER: &str = "BOTQ_AGENT_HANDOVER";

/// What an agent tells the one that takes its place.
#[derive(Default, Serialize, Deserialize)]
pub struct Handover {
    /// The request to relaunch, which the new agent reports as done.
    pub request: Option<u32>,
    /// The process id of each run.
    pub processes: BTreeMap<u64, u32>,
}

impl Handover {
    pub fn received() -> Self {
        let text = std::env::var(HANDOVER).unwrap_or_default();
        serde_json::from_str(&text).unwrap_or_default()
    }

    /// Returns only if it fails.
    pub fn relaunch(&self, program: &Path) -> Result<Infallible> {
        let mut command = Command::new(program);
        command.args(std::env::args_os().skip(1)).env(HANDOVER, serde_json::to_string(self)?);
        // The process keeps its id, so a service manager notices nothing.
        #[cfg(unix)]
        let started = Err(std::os::unix::process::CommandExt::exec(&mut command));
        #[cfg(not(unix))]
        let started = command.spawn().map(|_successor| std::process::exit(0));
        started.with_context(|| format!("cannot start {}", program.display()))
    }
}
