//! Runs. All are stored by number; those that are not over are on a shelf too, whose turn every
//! change of any run is made under.

mod browse;
mod dispatch;
mod end;
mod files;
mod log;
mod start;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use botq_engine::{Fault, Permit};
use botq_protocol::admin::{Event, EventType, Role, RunInfo, RunState};
use botq_protocol::{Code, Refusal, Span, Time};
use botq_store::{Chronicle, Documents, Store};
use serde::{Deserialize, Serialize};

use super::bots::Pulse;
use super::shelf::{Shelf, Turn};
use super::{Caller, Service};
use crate::clock;

const OVER: Documents<Run> = Documents::new("past run");
const LAST_ID: Documents<u64> = Documents::new("last run");

pub struct Runs {
    under_way: Shelf<Run>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Run {
    /// While it is under way, its counts are with its queues.
    info: RunInfo,
    /// The agent that has been told to start it. No other is, unless this one gives it back.
    agent: Option<String>,
    /// The id of the token or user that started it or took it up.
    account: Option<u64>,
    wanted_node: Option<String>,
    is_wait_reported: bool,
    log_bytes: u64,
    last_logged: Time,
    #[serde(skip)]
    life: Arc<Life>,
}

/// What is not stored. After a restart each run has its whole timeout afresh.
struct Life {
    /// On the steady clock.
    heard: AtomicU64,
    /// Part of its bot's, whose pulse is held so that the bot is not forgotten meanwhile.
    permit: OnceLock<(Permit, Option<Arc<Pulse>>)>,
}

impl Default for Life {
    fn default() -> Self {
        Self { heard: clock::now().steady.into(), permit: Default::default() }
    }
}

/// Sorts as the number does.
fn name_of(run: u64) -> String {
    format!("{run:020}")
}

fn unknown(run: u64) -> Refusal {
    Refusal::new(Code::NotFound, format!("there is no run {run}; `botq admin run list` shows them"))
}

impl Runs {
    pub fn open(store: &Store) -> Result<Self, Fault> {
        Ok(Self { under_way: Shelf::open("run", store)? })
    }

    fn get(&self, run: u64) -> Option<Arc<Run>> {
        self.under_way.get(&name_of(run))
    }
}

impl Run {
    fn hear(&self) {
        self.life.heard.store(clock::now().steady, Ordering::Relaxed);
    }

    fn silence(&self) -> Span {
        Span(clock::now().steady.saturating_sub(self.life.heard.load(Ordering::Relaxed)))
    }

    /// Its log can tell of any of its queues, so the caller needs the role on all.
    fn allows(&self, caller: &Caller, role: Role) -> bool {
        let queues = &self.info.queues;
        match queues.is_empty() {
            true => role <= Role::Bot && self.is_of(caller) || caller.may(role, None),
            false => queues.iter().all(|queue| caller.may(role, Some(queue))),
        }
    }

    /// Callers choose their bot's name, so it serves alone only for a run that is still to be had.
    fn is_of(&self, caller: &Caller) -> bool {
        let is_to_be_had = || !self.info.state.is_over() && caller.may_somewhere(Role::Bot);
        self.info.bot == *caller.bot
            && self.account.map_or_else(is_to_be_had, |account| account == caller.id())
    }

    fn check_under_way(&self) -> Result<(), Refusal> {
        let RunInfo { id, state, .. } = self.info;
        match state.is_over() {
            true => Err(Refusal::new(Code::WrongState, format!("run {id} is over, as `{state}`"))),
            false => Ok(()),
        }
    }

    fn event(&self, kind: EventType, by: &str, now: Time) -> Event {
        let info = &self.info;
        let mut event = Event::new(kind, info.id, now).by(by).with("run", info.id);
        event = event.with("bot", &*info.bot);
        event.queue = info.queues.first().cloned();
        if info.queues.len() > 1 {
            event = event.with("queues", info.queues.clone());
        }
        if let Some(node) = &info.node {
            event = event.with("node", &**node);
        }
        if let Some(requested) = info.requested {
            let waited = info.started.unwrap_or(now).since(requested);
            event = event.with("waited_seconds", waited.as_seconds());
        }
        if let Some(result) = info.result {
            event = event.with("result", result.to_string());
        }
        if let Some(error) = &info.error {
            event = event.with("error", &**error);
        }
        if info.state.is_over() {
            let counts = info.counts;
            event = event.with("ok", counts.ok).with("warning", counts.warning);
            event = event.with("failed", counts.failed).with("lost", counts.lost);
        }
        event
    }
}

impl Turn<'_, Run> {
    fn save(&mut self, run: Run) {
        let name = name_of(run.info.id);
        if run.info.state.is_over() {
            self.delete(&name);
            self.writes.push(OVER.put(&name, &run));
        } else {
            self.put(&name, run);
        }
    }

    fn save_with(&mut self, run: Run, kind: EventType, by: &str) {
        self.writes.push(Chronicle::Events.append(&run.event(kind, by, Time::now())));
        self.save(run);
    }

    fn begin(&mut self, mut run: Run) -> RunInfo {
        (run.info.state, run.info.started) = (RunState::Running, Some(Time::now()));
        run.hear();
        let info = run.info.clone();
        self.save_with(run, EventType::RunStarted, &info.bot);
        info
    }
}

impl Service {
    fn find_run(&self, id: u64) -> Result<Option<Arc<Run>>, Refusal> {
        match self.runs.get(id) {
            None => Ok(OVER.get(&*self.store.disk(), &name_of(id))?.map(Arc::new)),
            under_way => Ok(under_way),
        }
    }

    fn run_for(&self, caller: &Caller, id: u64) -> Result<Arc<Run>, Refusal> {
        self.find_run(id)?.filter(|run| run.allows(caller, Role::Viewer)).ok_or_else(|| unknown(id))
    }

    /// A run of the calling bot, which this is a sign of life of.
    fn own_run(&self, caller: &Caller, id: u64) -> Result<Arc<Run>, Refusal> {
        let run = self.run_for(caller, id)?;
        if run.info.bot != *caller.bot || !run.allows(caller, Role::Bot) {
            let message = format!(
                "run {id} is for the bot {:?} with the role bot on its queues, and you are {:?}",
                run.info.bot, caller.bot
            );
            return Err(Refusal::new(Code::Forbidden, message));
        }
        self.hear(caller)?;
        run.hear();
        Ok(run)
    }

    /// As [`own_run`](Self::own_run), for what only a running one may do.
    fn own_running(&self, caller: &Caller, id: u64) -> Result<Arc<Run>, Refusal> {
        let run = self.own_run(caller, id)?;
        run.check_under_way()?;
        if run.info.state == RunState::Requested {
            let message = format!("run {id} has not started; take it up with run.start first");
            return Err(Refusal::new(Code::WrongState, message));
        }
        Ok(run)
    }
}
