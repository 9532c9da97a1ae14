//! Requesting and starting runs, and locking in one.

use std::sync::Arc;

use botq_engine::Permit;
use botq_protocol::admin::{
    BeatRun, EventType, Operation, RequestRuns, Role, RunBeat, RunInfo, RunList, RunState, StartRun,
};
use botq_protocol::{Code, Lock, Refusal, Time, limits};

use super::{LAST_ID, Run};
use crate::service::bots::{Pulse, check_bot_name};
use crate::service::nodes::check_labels;
use crate::service::receipts::receipt;
use crate::service::shelf::Turn;
use crate::service::{Call, Caller, Perform, Service};

impl Run {
    fn new(id: u64, bot: &str, queue: Option<String>) -> Self {
        let info = RunInfo {
            id,
            bot: bot.into(),
            state: RunState::Requested,
            queues: queue.into_iter().collect(),
            node: None,
            labels: Vec::new(),
            requested: None,
            requested_by: None,
            started: None,
            ended: None,
            stop_asked_by: None,
            result: None,
            error: None,
            counts: Default::default(),
            log_lines: 0,
            files: Vec::new(),
        };
        let (last_logged, life) = Default::default();
        Self {
            info,
            agent: None,
            account: None,
            wanted_node: None,
            is_wait_reported: false,
            log_bytes: 0,
            last_logged,
            life,
        }
    }
}

impl Service {
    fn new_run_ids(&self, turn: &mut Turn<'_, Run>, count: u32) -> Result<Vec<u64>, Refusal> {
        self.check_disk()?;
        let under_way = self.runs.under_way.len() + count as usize;
        Refusal::check_limit("the number of runs under way", under_way, limits::RUNS_UNDER_WAY)?;
        let last = LAST_ID.get(&*self.store.disk(), "id")?.unwrap_or(0);
        let count = u64::from(count);
        turn.writes.push(LAST_ID.put("id", &(last + count)));
        Ok((last + 1..=last + count).collect())
    }

    /// The leave that `lock` needs. A run is told of a queue before its first lock there, so that
    /// its counts and its locks can be found when it ends.
    pub(in crate::service) async fn permit_for(
        &self,
        caller: &Caller,
        pulse: &Arc<Pulse>,
        lock: &Lock,
    ) -> Result<Permit, Refusal> {
        let Some(id) = lock.run else { return Ok(pulse.permit.clone()) };
        let mut run = self.own_running(caller, id)?;
        if !lock.queues.iter().all(|queue| run.info.queues.contains(queue)) {
            run = Box::pin(self.add_queues(caller, id, &lock.queues)).await?;
        }
        let new = || (Permit::new(Some(&pulse.permit)), Some(pulse.clone()));
        let permit = run.life.permit.get_or_init(new).0.clone();
        if run.info.stop_asked_by.is_some() {
            permit.set(Permit::NEVER);
        }
        Ok(permit)
    }

    async fn add_queues(
        &self,
        by: &Caller,
        id: u64,
        names: &[String],
    ) -> Result<Arc<Run>, Refusal> {
        let mut turn = self.runs.under_way.turn().await;
        let mut run = Arc::unwrap_or_clone(self.own_running(by, id)?);
        let queues = &mut run.info.queues;
        for name in names {
            self.queue_for(by, ("lock", Role::Bot), name)?;
            if !queues.contains(name) {
                queues.push(name.clone());
            }
            Refusal::check_limit(
                "the number of a run's queues",
                queues.len(),
                limits::QUEUES_PER_LOCK,
            )?;
        }
        turn.save(run.clone());
        turn.commit().await.map(|()| Arc::new(run))
    }
}

impl Perform<RequestRuns> for Service {
    async fn perform(&self, call: Call<'_>, request: RequestRuns) -> Result<RunList, Refusal> {
        let RequestRuns { bot, queue, count, node, labels } = request;
        let by = call.caller.name();
        let mut turn = self.runs.under_way.turn().await;
        if let Some(first_answer) = self.first_answer(call.request)? {
            return Ok(first_answer);
        }
        if let Some(name) = &queue {
            self.queue_for(call.caller, (RequestRuns::NAME, Role::Editor), name)?;
        } else if !call.caller.may(Role::Editor, None) {
            let message = "a run without a queue needs the role editor on the whole broker";
            return Err(Refusal::new(Code::Forbidden, message));
        }
        check_bot_name("bot name", &bot)?;
        check_labels(&labels)?;
        node.as_ref().map(|name| self.nodes.stored.require(name)).transpose()?;
        let count = count.unwrap_or(1);
        if count == 0 {
            return Err(Refusal::invalid("count must be at least 1"));
        }
        Refusal::check_limit("the number of runs in one request", count, limits::RUNS_PER_REQUEST)?;
        let mut list = RunList { runs: Vec::new(), next: None };
        for id in self.new_run_ids(&mut turn, count)? {
            let mut run = Run::new(id, &bot, queue.clone());
            (run.info.node, run.info.labels) = (node.clone(), labels.clone());
            (run.info.requested, run.info.requested_by) = (Some(Time::now()), Some(by.into()));
            run.wanted_node = node.clone();
            list.runs.push(run.info.clone());
            turn.save_with(run, EventType::RunRequested, by);
        }
        turn.writes.extend(receipt(call.request, &list));
        turn.commit().await.map(|()| list)
    }
}

impl Perform<StartRun> for Service {
    async fn perform(&self, call: Call<'_>, start: StartRun) -> Result<RunInfo, Refusal> {
        let caller = call.caller;
        let mut turn = self.runs.under_way.turn().await;
        if let Some(first_answer) = self.first_answer(call.request)? {
            return Ok(first_answer);
        }
        let mut run = match start.run {
            Some(id) => Arc::unwrap_or_clone(self.own_run(caller, id)?),
            None => {
                if let Some(name) = &start.queue {
                    self.queue_for(caller, (StartRun::NAME, Role::Bot), name)?;
                }
                self.hear(caller)?;
                Run::new(self.new_run_ids(&mut turn, 1)?[0], &caller.bot, start.queue)
            }
        };
        run.check_under_way()?;
        run.account.get_or_insert(caller.id());
        // Its agent may have been the first to say so.
        if run.info.state == RunState::Running {
            let info = run.info.clone();
            turn.save(run);
            return turn.commit().await.map(|()| info);
        }
        let info = turn.begin(run);
        turn.writes.extend(receipt(call.request, &info));
        turn.commit().await.map(|()| info)
    }
}

impl Perform<BeatRun> for Service {
    async fn perform(&self, call: Call<'_>, beat: BeatRun) -> Result<RunBeat, Refusal> {
        let run = self.own_run(call.caller, beat.run)?;
        let stop = run.info.stop_asked_by.is_some() || run.info.state.is_over();
        Ok(RunBeat { stop, timeout: self.patience.run_timeout })
    }
}
