//! `botq admin apply`: makes the broker's configuration match a file.

mod call;
mod plan;
mod step;

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use super::Admin;
use super::confirm::Confirm;
use super::rule::tell_secret;
use crate::cli::output::{note, print};
use crate::cli::text::count;
use crate::cli::toml_file::TomlFile;
use plan::Plan;
use step::Step;

#[derive(clap::Args)]
pub struct Apply {
    /// A TOML file of [queues.NAME] tables, and likewise views, rules, monitors, calendars and sources
    file: PathBuf,
    /// Also delete all of those that the file does not name, queues with their items
    #[arg(long)]
    prune: bool,
    /// Prune even the queues that have unfinished items
    #[arg(long, requires = "prune")]
    force: bool,
    #[command(flatten)]
    confirm: Confirm,
}

impl Apply {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Plan { steps, unnamed } = self.plan(&TomlFile::read(&self.file)?, admin).await?;
        let applied = !self.confirm.dry_run && !steps.is_empty();
        let difference: String = steps.iter().map(Step::describe).collect();
        if !admin.output.json {
            print(&difference)?;
        } else if applied && !self.confirm.yes {
            note(difference.trim_end());
        }
        let changes = count(steps.len() as u64, "change");
        if applied {
            self.confirm.ask(&format!("make {changes}"))?;
            for (done, step) in steps.iter().enumerate() {
                let stopped = || format!("stopped after {done} of {changes}; apply the file again");
                let rule = step.send(admin, false).await.with_context(stopped)?;
                rule.as_ref().and_then(tell_secret).into_iter().for_each(note);
            }
        }
        if unnamed > 0 && !admin.output.json {
            note(format!("Not in the file, and kept without --prune: {unnamed} in all."));
        }
        let line = match (steps.is_empty(), applied) {
            (true, _) => "nothing to change".into(),
            (false, true) => format!("made {changes}"),
            (false, false) => format!("would make {changes}"),
        };
        admin.output.outcome(&json!({"applied": applied, "changes": steps}), &line)
    }
}
