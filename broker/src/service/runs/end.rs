//! The ways in which a run comes to be over.

use std::sync::Arc;

use botq_engine::Permit;
use botq_protocol::admin::{
    DiscardRun, EndRun, EventType, Role, RunCounts, RunInfo, RunResult, RunState, StopRun,
};
use botq_protocol::{Code, Refusal, Time, limits};
use botq_store::{Chronicle, Write};

use super::{OVER, Run, files, log, name_of};
use crate::actors::commit;
use crate::service::receipts::receipt;
use crate::service::shelf::Turn;
use crate::service::{Call, Perform, Service};

pub(super) struct Ending {
    pub event: EventType,
    pub result: Option<RunResult>,
    pub error: Option<String>,
}

impl Ending {
    pub fn cut_short(event: EventType, error: String) -> Self {
        Self { event, result: None, error: Some(error) }
    }
}

impl Run {
    /// Also from a first lock that is under way, and has yet to take it.
    fn withdraw_permit(&self) {
        self.life.permit.get_or_init(|| (Permit::new(None), None)).0.set(Permit::NEVER);
    }
}

impl Service {
    /// With `give_up`, the run's locks are lost first.
    pub(super) async fn count_run(
        &self,
        run: &RunInfo,
        give_up: bool,
    ) -> Result<RunCounts, Refusal> {
        let (id, mut sum) = (run.id, RunCounts::default());
        for queue in run.queues.iter().filter_map(|name| self.directory.find(name)) {
            sum += loop {
                let step = queue.ask(move |actor, now| {
                    if give_up {
                        actor.queue.lose_locks_of(id, now)?;
                    }
                    Ok(actor.queue.run_counts(id))
                });
                match step.await {
                    Ok(counts) if give_up && counts.held > 0 => {}
                    Err(refusal) if refusal.code == Code::UnknownQueue => {
                        break RunCounts::default();
                    }
                    counts => break counts?,
                }
            };
        }
        Ok(sum)
    }

    /// The locks go first: after a crash in between, the run is still there to be ended again.
    pub(super) async fn finish_run(
        &self,
        mut turn: Turn<'_, Run>,
        run: &Run,
        ending: Ending,
        by: &str,
    ) -> Result<RunInfo, Refusal> {
        let mut run = run.clone();
        run.withdraw_permit();
        let info = &mut run.info;
        info.counts = self.count_run(info, true).await?;
        (info.ended, info.result, info.error) = (Some(Time::now()), ending.result, ending.error);
        info.state = match ending.event {
            EventType::RunEnded => RunState::Ended,
            EventType::RunLost => RunState::Lost,
            _ => RunState::Aborted,
        };
        let info = info.clone();
        turn.save_with(run, ending.event, by);
        turn.commit().await?;
        self.forget_counts(&info);
        Ok(info)
    }

    /// Also clears what an ill-timed crash has left of other runs.
    fn forget_counts(&self, run: &RunInfo) {
        for queue in run.queues.iter().filter_map(|name| self.directory.find(name)) {
            let runs = self.runs.under_way.watch();
            drop(queue.ask(move |actor, _| {
                actor.queue.keep_runs(|id| runs.borrow().contains_key(&name_of(id)));
                Ok(())
            }));
        }
    }

    /// The deletions of a run's log and files.
    async fn clear_run(&self, run: &Run) -> Result<Vec<Write>, Refusal> {
        let (id, mut writes) = (run.info.id, Vec::new());
        if run.info.log_lines > 0 {
            writes = self.read(move |disk| log::delete(&*disk, id)).await?;
        }
        writes.extend(run.info.files.iter().flat_map(|file| files::delete(id, file)));
        Ok(writes)
    }

    /// Deletes the runs that have been over for longer than `keep_runs`.
    pub(in crate::service) async fn sweep_runs(&self) -> Result<(), Refusal> {
        const RUNS_PER_STEP: usize = 200;
        let (now, keep, mut after) = (Time::now(), self.patience.keep_runs, String::new());
        let is_old = move |time: Option<Time>| time.is_some_and(|time| now.since(time) >= keep);
        loop {
            let page =
                self.read(move |disk| OVER.after(&*disk, &after).take(RUNS_PER_STEP).collect());
            let page: Vec<(String, Run)> = page.await?;
            let mut writes = Vec::new();
            for (name, run) in page.iter().filter(|(_, run)| is_old(run.info.ended)) {
                writes.extend(self.clear_run(run).await?);
                writes.push(OVER.delete(name));
            }
            if !writes.is_empty() {
                commit(self.store.committer(), writes).await?;
            }
            // Later runs began later, and so cannot have ended long enough ago.
            match page.last() {
                Some((name, run)) if is_old(run.info.requested.or(run.info.started)) => {
                    after = name.clone();
                }
                _ => return Ok(()),
            }
        }
    }
}

impl Perform<EndRun> for Service {
    async fn perform(&self, call: Call<'_>, end: EndRun) -> Result<RunInfo, Refusal> {
        let EndRun { run: id, result, error } = end;
        let error_bytes = error.as_ref().map_or(0, String::len);
        Refusal::check_limit("the error's size in bytes", error_bytes, limits::TEXT_BYTES)?;
        let implied = if error.is_some() { RunResult::Failure } else { RunResult::Success };
        let result = Some(result.unwrap_or(implied));
        let turn = self.runs.under_way.turn().await;
        let run = self.own_run(call.caller, id)?;
        if (run.info.result, &run.info.error) == (result, &error) {
            return Ok(run.info.clone());
        }
        self.own_running(call.caller, id)?;
        let ending = Ending { event: EventType::RunEnded, result, error };
        self.finish_run(turn, &run, ending, &call.caller.bot).await
    }
}

impl Perform<DiscardRun> for Service {
    async fn perform(&self, call: Call<'_>, discard: DiscardRun) -> Result<RunInfo, Refusal> {
        let mut turn = self.runs.under_way.turn().await;
        if let Some(first_answer) = self.first_answer(call.request)? {
            return Ok(first_answer);
        }
        let run = self.own_running(call.caller, discard.run)?;
        if self.count_run(&run.info, false).await? != RunCounts::default() {
            let message = format!("run {} has worked on items, so it stays; end it", discard.run);
            return Err(Refusal::new(Code::WrongState, message));
        }
        run.withdraw_permit();
        // A lock that was waiting may have been served since the count.
        self.count_run(&run.info, true).await?;
        let now = Time::now();
        let info = RunInfo { state: RunState::Ended, ended: Some(now), ..run.info.clone() };
        turn.delete(&name_of(info.id));
        turn.writes.extend(self.clear_run(&run).await?);
        turn.writes.push(Chronicle::Events.append(&run.event(
            EventType::RunNeedless,
            &info.bot,
            now,
        )));
        turn.writes.extend(receipt(call.request, &info));
        turn.commit().await?;
        self.forget_counts(&info);
        Ok(info)
    }
}

impl Perform<StopRun> for Service {
    async fn perform(&self, call: Call<'_>, stop: StopRun) -> Result<RunInfo, Refusal> {
        let (caller, by) = (call.caller, call.caller.name());
        let mut turn = self.runs.under_way.turn().await;
        let mut run = Arc::unwrap_or_clone(self.run_for(caller, stop.run)?);
        if !run.allows(caller, Role::Editor) {
            let message =
                format!("run.stop needs the role editor on all queues of run {}", stop.run);
            return Err(Refusal::new(Code::Forbidden, message));
        }
        if run.info.state.is_over() && run.info.stop_asked_by.is_some() {
            return Ok(run.info);
        }
        run.check_under_way()?;
        run.info.stop_asked_by = Some(by.into());
        if stop.force || run.info.state == RunState::Requested {
            let ending = Ending::cut_short(EventType::RunAborted, format!("aborted by {by}"));
            return self.finish_run(turn, &run, ending, by).await;
        }
        turn.save(run.clone());
        turn.commit().await?;
        run.withdraw_permit();
        self.describe_run(&run).await
    }
}
