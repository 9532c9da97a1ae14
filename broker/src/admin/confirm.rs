//! The guard on commands that destroy something.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail};

use crate::cli::exit::Exit;
use crate::cli::output::note;

#[derive(clap::Args)]
pub struct Confirm {
    /// Say what would happen, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask first. Needed when there is no terminal
    #[arg(long, short)]
    pub yes: bool,
}

impl Confirm {
    pub fn must_ask(&self) -> bool {
        !self.yes && !self.dry_run
    }

    /// Deletes a named thing with the operation that `delete` makes, given whether it is a dry run.
    pub async fn delete<O: botq_protocol::admin::Operation>(
        &self,
        admin: &super::Admin,
        noun: &str,
        name: &str,
        delete: impl Fn(bool) -> O,
    ) -> Result<()> {
        let mut found = admin.client.call(delete(true)).await?;
        if !self.dry_run {
            self.ask(&format!("delete {noun} {name}"))?;
            found = admin.client.call(delete(false)).await?;
        }
        let mut report = serde_json::to_value(found)?;
        report["deleted"] = (!self.dry_run).into();
        let verb = if self.dry_run { "would delete" } else { "deleted" };
        admin.output.outcome(&report, &format!("{verb} {noun} {name}"))
    }

    /// Succeeds if the user agrees to `action`, a phrase such as "delete queue x".
    pub fn ask(&self, action: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        if !(io::stdin().is_terminal() && io::stderr().is_terminal()) {
            bail!(Exit::Usage.because(format!("this would {action}; add --yes to go ahead")));
        }
        note(format!("This will {action}. Go ahead? [y/N]"));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            bail!("nothing was changed");
        }
        Ok(())
    }
}
