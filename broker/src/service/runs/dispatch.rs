//! Runs as the nodes and the clock see them.

use std::sync::Arc;

use botq_protocol::admin::{
    EventType, NodeInfo, ProgramEnd, ProgramExit, ReportNode, RunOrder, RunResult, RunState,
};
use botq_protocol::{Refusal, Time};

use super::Run;
use super::end::Ending;
use crate::service::Service;

impl Run {
    /// Whether somebody has taken it, and so owes signs of life.
    fn is_taken(&self) -> bool {
        self.agent.is_some() || self.info.state == RunState::Running
    }

    fn is_on(&self, node: &str) -> bool {
        self.agent.is_some() && self.info.node.as_deref() == Some(node)
    }

    fn is_promised_to(&self, node: &str, agent: &str) -> bool {
        self.info.state == RunState::Requested
            && self.is_on(node)
            && self.agent.as_deref() == Some(agent)
    }

    /// A node that is named gets the request even without the bot, and so can refuse it.
    fn fits(&self, node: &NodeInfo) -> bool {
        let info = &self.info;
        info.labels.iter().all(|label| node.has_label(label))
            && info.node.as_ref().map_or(node.offer.bots.contains(&info.bot), |it| *it == node.name)
    }
}

fn ending_of(exit: &ProgramExit) -> Ending {
    let (event, result) = match exit.end {
        ProgramEnd::Succeeded => (EventType::RunEnded, Some(RunResult::Success)),
        ProgramEnd::Failed => (EventType::RunEnded, Some(RunResult::Failure)),
        ProgramEnd::Killed => (EventType::RunLost, None),
        ProgramEnd::Refused => (EventType::RunRefused, None),
    };
    Ending { event, result, error: exit.error.clone() }
}

impl Service {
    /// Takes in what a node says of its programs. Gives the runs whose programs it must end.
    pub(in crate::service) async fn follow_programs(
        &self,
        node: &str,
        report: &ReportNode,
    ) -> Result<Vec<u64>, Refusal> {
        let mut aborted = Vec::new();
        for &id in &report.running {
            let Some(run) = self.find_run(id)?.filter(|run| run.is_on(node)) else { continue };
            run.hear();
            match run.info.state {
                RunState::Requested => self.begin_on(node, id).await?,
                RunState::Aborted => aborted.push(id),
                _ => {}
            }
        }
        for exit in &report.exits {
            if exit.end != ProgramEnd::Refused {
                self.begin_on(node, exit.run).await?;
            }
            let turn = self.runs.under_way.turn().await;
            if let Some(run) = self.runs.get(exit.run).filter(|run| run.is_on(node)) {
                self.finish_run(turn, &run, ending_of(exit), node).await?;
            }
        }
        Ok(aborted)
    }

    async fn begin_on(&self, node: &str, id: u64) -> Result<(), Refusal> {
        let mut turn = self.runs.under_way.turn().await;
        match self.runs.get(id) {
            Some(run) if run.is_on(node) && run.info.state == RunState::Requested => {
                turn.begin(Arc::unwrap_or_clone(run));
                turn.commit().await
            }
            _ => Ok(()),
        }
    }

    /// The runs for this agent to start, oldest first. Each is stored as the agent's before it is
    /// told, and told again until it reports it, so neither a crash nor a lost reply doubles one.
    pub(in crate::service) async fn hand_out_runs(
        &self,
        node: &NodeInfo,
        report: &ReportNode,
    ) -> Result<Vec<RunOrder>, Refusal> {
        let (now, mut orders) = (Time::now(), Vec::new());
        let mut turn = self.runs.under_way.turn().await;
        let mut requested = self.runs.under_way.all();
        requested.retain(|run| run.info.state == RunState::Requested);
        requested.sort_by_key(|run| run.agent.is_none());
        for run in requested {
            let order = || {
                let (bot, queue) = (run.info.bot.clone(), run.info.queues.first().cloned());
                RunOrder { run: run.info.id, bot, queue }
            };
            if run.is_promised_to(&node.name, &report.agent) {
                orders.push(order());
            } else if !run.is_taken()
                && node.enabled
                && orders.len() < report.room as usize
                && run.fits(node)
                && self.hindrance(&run.info.bot, now).is_none()
            {
                orders.push(order());
                let mut run = Run::clone(&run);
                (run.agent, run.info.node) = (Some(report.agent.clone()), Some(node.name.clone()));
                run.hear();
                turn.save(run);
            }
        }
        if !turn.writes.is_empty() {
            turn.commit().await?;
        }
        Ok(orders)
    }

    /// Frees for any agent the runs that this one was told of, and is leaving without.
    pub(in crate::service) async fn take_back_runs(
        &self,
        node: &str,
        agent: &str,
    ) -> Result<(), Refusal> {
        let mut turn = self.runs.under_way.turn().await;
        for run in
            self.runs.under_way.all().into_iter().filter(|run| run.is_promised_to(node, agent))
        {
            let mut run = Run::clone(&run);
            (run.agent, run.info.node) = (None, run.wanted_node.clone());
            turn.save(run);
        }
        turn.commit().await
    }

    /// Gives up on the runs that have fallen silent, and tells of those that wait too long.
    pub(in crate::service) async fn watch_runs(&self) -> Result<(), Refusal> {
        let (now, patience) = (Time::now(), self.patience);
        let is_due = |run: &Arc<Run>| match run.is_taken() {
            true => run.silence() >= patience.run_timeout,
            false => {
                let waited = now.since(run.info.requested.unwrap_or(now));
                !run.is_wait_reported && waited >= patience.run_wait
            }
        };
        for seen in self.runs.under_way.all().into_iter().filter(is_due) {
            let mut turn = self.runs.under_way.turn().await;
            let Some(run) = self.runs.get(seen.info.id).filter(is_due) else { continue };
            if run.is_taken() {
                let why = format!("nothing was heard of it for {}", patience.run_timeout);
                let ending = Ending::cut_short(EventType::RunLost, why);
                self.finish_run(turn, &run, ending, "botq").await?;
            } else {
                let run = Run { is_wait_reported: true, ..Run::clone(&run) };
                turn.save_with(run, EventType::RunWaiting, "botq");
                turn.commit().await?;
            }
        }
        Ok(())
    }
}
