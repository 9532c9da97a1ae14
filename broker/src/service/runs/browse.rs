//! Showing and listing runs.

use std::sync::Arc;

use botq_protocol::Refusal;
use botq_protocol::admin::{GetRun, ListRuns, Operation, Role, RunInfo, RunList, RunState};
use futures_util::future::try_join_all;

use super::{LAST_ID, OVER, Run, name_of};
use crate::service::{Call, Perform, Service};

const RUNS_PER_PAGE: usize = 100;
/// Bounds the work for one page, which is short or even empty if few runs match.
const IDS_PER_PAGE: u64 = 1000;

impl Service {
    pub(super) async fn describe_run(&self, run: &Run) -> Result<RunInfo, Refusal> {
        if run.info.state != RunState::Running {
            return Ok(run.info.clone());
        }
        let counts = self.count_run(&run.info, false).await?;
        // Had it ended meanwhile, its queues might have forgotten it.
        Ok(match self.find_run(run.info.id)? {
            Some(latest) if latest.info.state.is_over() => latest.info.clone(),
            _ => RunInfo { counts, ..run.info.clone() },
        })
    }

    /// The newest runs that are over among those numbered below `before`, and the lowest number
    /// that they stand for.
    async fn past_runs(&self, before: u64) -> Result<(Vec<Arc<Run>>, u64), Refusal> {
        self.read(move |disk| {
            let last = LAST_ID.get(&*disk, "id")?.unwrap_or(0).min(before.saturating_sub(1));
            let floor = last.saturating_sub(IDS_PER_PAGE);
            let mut runs = Vec::new();
            for row in OVER.after(&*disk, &name_of(floor)) {
                match row?.1 {
                    run if run.info.id <= last => runs.push(Arc::new(run)),
                    _ => break,
                }
            }
            let oldest = OVER.after(&*disk, "").next().transpose()?;
            let has_older = oldest.is_some_and(|(_, run)| run.info.id <= floor);
            Ok((runs, if has_older { floor + 1 } else { 0 }))
        })
        .await
    }
}

impl Perform<GetRun> for Service {
    async fn perform(&self, call: Call<'_>, get: GetRun) -> Result<RunInfo, Refusal> {
        let run = self.run_for(call.caller, get.run)?;
        self.describe_run(&run).await
    }
}

impl Perform<ListRuns> for Service {
    async fn perform(&self, call: Call<'_>, list: ListRuns) -> Result<RunList, Refusal> {
        let before = list.cursor.as_ref().map_or(Ok(u64::MAX), |cursor| cursor.parse());
        let before =
            before.map_err(|_| Refusal::invalid("cursor: use the `next` of a list of runs"))?;
        list.queue
            .as_ref()
            .map(|name| self.queue_for(call.caller, (ListRuns::NAME, Role::Viewer), name))
            .transpose()?;
        // Taken first, so that a run which ends in between is found twice and not never.
        let under_way = self.runs.under_way.all();
        let (mut runs, mut lowest) = match list.state {
            Some(state) if !state.is_over() => (Vec::new(), 0),
            _ => self.past_runs(before).await?,
        };
        runs.extend(under_way.into_iter().filter(|run| (lowest..before).contains(&run.info.id)));
        runs.sort_by_key(|run| std::cmp::Reverse(run.info.id));
        runs.dedup_by_key(|run| run.info.id);
        runs.retain(|run| fits(&run.info, &list) && run.allows(call.caller, Role::Viewer));
        if runs.len() > RUNS_PER_PAGE {
            runs.truncate(RUNS_PER_PAGE);
            lowest = runs[RUNS_PER_PAGE - 1].info.id;
        }
        let described: Vec<_> = runs.iter().map(|run| self.describe_run(run)).collect();
        let next = (lowest > 0).then(|| lowest.to_string());
        Ok(RunList { runs: try_join_all(described).await?, next })
    }
}

fn fits(run: &RunInfo, list: &ListRuns) -> bool {
    list.bot.as_ref().is_none_or(|bot| *bot == run.bot)
        && list.queue.as_ref().is_none_or(|queue| run.queues.contains(queue))
        && (list.node.is_none() || list.node == run.node)
        && list.state.is_none_or(|state| state == run.state)
}
