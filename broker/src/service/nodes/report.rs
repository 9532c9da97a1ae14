//! An agent's report, and the orders that answer it.

use botq_protocol::admin::{
    Event, EventType, NodeAction, NodeInfo, NodeOrders, NodeRequest, ReportNode, RequestOutcome,
    RequestState,
};
use botq_protocol::{Refusal, limits};

use super::{Latest, check_labels, event};
use crate::clock;
use crate::service::bots::check_bot_name;
use crate::service::{Call, Perform, Service};

impl Perform<ReportNode> for Service {
    async fn perform(&self, call: Call<'_>, report: ReportNode) -> Result<NodeOrders, Refusal> {
        let name = &*call.caller.bot;
        check(name, &report)?;
        let node = self.update_node(name, &report).await?;
        let kill = self.follow_programs(name, &report).await?;
        let timeout = self.patience.node_timeout.min(self.patience.run_timeout);
        if report.leaving {
            self.take_back_runs(name, &report.agent).await?;
            return Ok(NodeOrders { start: Vec::new(), kill, request: None, timeout });
        }
        let start = self.hand_out_runs(&node, &report).await?;
        let is_due = |request: &NodeRequest| {
            request.state == RequestState::Waiting
                && (node.enabled || request.action != NodeAction::StartContainer)
        };
        let request = node.requests.iter().find(|request| is_due(request)).cloned();
        Ok(NodeOrders { start, kill, request, timeout })
    }
}

impl Service {
    async fn update_node(&self, name: &str, report: &ReportNode) -> Result<NodeInfo, Refusal> {
        let (nodes, heard) = (&self.nodes, clock::now());
        let mut turn = nodes.stored.turn().await;
        let known = nodes.stored.get(name);
        let count = nodes.stored.len() + usize::from(known.is_none());
        Refusal::check_limit("the number of nodes", count, limits::NODES)?;
        let new = || NodeInfo { name: name.into(), enabled: true, ..NodeInfo::default() };
        let old = known.as_deref().cloned().unwrap_or_else(new);
        let mut node = NodeInfo {
            online: !report.leaving,
            offer: report.offer.clone(),
            health: report.health.clone(),
            last_heard: heard.wall,
            ..old.clone()
        };
        let mut events = changes(&old, &node);
        let mut is_changed = known.is_none() || node.offer != old.offer;
        is_changed |= flags(&old) != flags(&node);
        for outcome in &report.outcomes {
            is_changed |= settle(&mut node, outcome, &mut events);
        }
        let latest = Latest { heard, health: report.health.clone() };
        nodes.latest().insert(name.into(), latest);
        if is_changed {
            turn.save(&node, events.into_iter().map(|event| event.by(name)));
            turn.commit().await?;
        }
        Ok(node)
    }
}

/// All that is worth an event when it changes.
fn flags(node: &NodeInfo) -> [bool; 4] {
    let health = &node.health;
    [node.online, health.desktop_locked == Some(true), health.is_disk_low, health.is_memory_low]
}

fn changes(old: &NodeInfo, new: &NodeInfo) -> Vec<Event> {
    let (health, event) = (&new.health, |kind| event(kind, &new.name));
    let sized = |kind, free: u64, total: u64| {
        event(kind).with("free_bytes", free).with("total_bytes", total)
    };
    let raised_and_lowered = [
        (event(EventType::NodeOnline), Some(event(EventType::NodeOffline))),
        (event(EventType::DesktopLocked), Some(event(EventType::DesktopUnlocked))),
        (sized(EventType::NodeLowDisk, health.disk_free, health.disk_total), None),
        (sized(EventType::NodeMemoryLimit, health.memory_free, health.memory_total), None),
    ];
    let all = flags(old).into_iter().zip(flags(new)).zip(raised_and_lowered);
    let changed = all.filter(|((was, is), _)| was != is);
    changed
        .filter_map(|((_, is), (raised, lowered))| if is { Some(raised) } else { lowered })
        .collect()
}

/// False if the outcome was known already.
fn settle(node: &mut NodeInfo, outcome: &RequestOutcome, events: &mut Vec<Event>) -> bool {
    let is_it =
        |it: &&mut NodeRequest| it.id == outcome.request && it.state == RequestState::Waiting;
    let Some(request) = node.requests.iter_mut().find(is_it) else { return false };
    request.error = outcome.error.clone();
    request.state = if request.error.is_some() { RequestState::Failed } else { RequestState::Done };
    if let (Some(container), RequestState::Done) = (&request.container, request.state) {
        let is_started = request.action == NodeAction::StartContainer;
        node.started_containers.retain(|other| other != container);
        node.started_containers.extend(is_started.then(|| container.clone()));
        let kind =
            if is_started { EventType::ContainerStarted } else { EventType::ContainerStopped };
        events.push(event(kind, &node.name).with("container", &**container));
    }
    true
}

fn check(node: &str, report: &ReportNode) -> Result<(), Refusal> {
    let ReportNode { agent, offer, running, exits, outcomes, .. } = report;
    check_bot_name("node name", node)?;
    check_bot_name("agent", agent)?;
    let names = offer.bots.len() + offer.containers.len();
    Refusal::check_limit("the number of a node's bots and containers", names, limits::NODE_NAMES)?;
    offer.bots.iter().try_for_each(|name| check_bot_name("bot name", name))?;
    offer.containers.keys().try_for_each(|name| check_bot_name("container name", name))?;
    offer.containers.values().chain([&offer.labels]).try_for_each(|labels| check_labels(labels))?;
    let entries = running.len() + exits.len() + outcomes.len();
    Refusal::check_limit("the number of runs and outcomes", entries, limits::RUNS_UNDER_WAY)?;
    let errors = exits.iter().map(|it| &it.error).chain(outcomes.iter().map(|it| &it.error));
    let longest = errors.flatten().map(String::len).max().unwrap_or(0);
    Refusal::check_limit("an error's size in bytes", longest, limits::TEXT_BYTES)
}
