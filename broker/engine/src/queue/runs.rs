//! What each run that is under way has done here. It is part of the progress, so a crash keeps it exact.

use botq_protocol::CompletionKind;
use botq_protocol::admin::RunCounts;

use super::{Queue, Selector};
use crate::{Change, Fault, Outcome, Progress, Records};

impl Progress {
    /// For a change to an item that `run` holds.
    pub(super) fn count_for_run(&mut self, run: u64, change: &Change) {
        let Change::Ended { outcome, .. } = change else { return };
        let counts = self.runs.entry(run).or_default();
        match outcome {
            Outcome::Completed { kind: CompletionKind::Ok, .. } => counts.ok += 1,
            Outcome::Stepped(passage) if passage.done.kind == CompletionKind::Ok => counts.ok += 1,
            Outcome::Completed { .. } | Outcome::Stepped(_) => counts.warning += 1,
            Outcome::Failed(_) => counts.failed += 1,
            Outcome::Expired | Outcome::HeldTooLong | Outcome::Abandoned => counts.lost += 1,
            _ => {}
        }
    }
}

impl<R: Records> Queue<R> {
    pub fn run_counts(&self, run: u64) -> RunCounts {
        let held = self.held_by_runs.range((run, 0)..=(run, u64::MAX)).count() as u64;
        RunCounts { held, ..self.progress.runs.get(&run).copied().unwrap_or_default() }
    }

    /// Forgets the counts of all other runs.
    pub fn keep_runs(&mut self, is_under_way: impl Fn(u64) -> bool) {
        self.progress.runs.retain(|&run, _| is_under_way(run));
    }

    /// Makes the locks that wait worth trying again, since a permit holds anew.
    pub fn note_permit(&mut self) {
        self.readied = true;
    }

    /// The empty answer that a lock would get now, if it would get no item.
    pub fn why_nothing(
        &mut self,
        selector: &Selector,
    ) -> Result<Option<botq_protocol::Locked>, Fault> {
        Ok(self.select(selector, None, 1)?.err())
    }
}
