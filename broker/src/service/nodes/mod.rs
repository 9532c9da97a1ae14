//! Nodes: machines on which an agent runs.

mod report;
mod requests;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use botq_engine::Fault;
use botq_protocol::admin::{
    DeleteNode, Event, EventType, GetNode, ListNodes, NodeHealth, NodeInfo, NodeList, UpdateNode,
};
use botq_protocol::{Code, Refusal, Span, Time, limits};
use botq_store::{Chronicle, Store};
use hashbrown::HashMap;

use super::bots::check_bot_name;
use super::shelf::{Shelf, Turn};
use super::{Call, Perform, Service};
use crate::clock;

const NODES_PER_PAGE: usize = 20;

pub struct Nodes {
    /// Written when something happens to a node, and not for each report.
    pub(super) stored: Shelf<NodeInfo>,
    latest: Mutex<HashMap<String, Latest>>,
    /// On the steady clock.
    opened: u64,
}

/// Of a node's last report.
struct Latest {
    heard: botq_engine::Now,
    health: NodeHealth,
}

impl Nodes {
    pub fn open(store: &Store) -> Result<Self, Fault> {
        let stored = Shelf::open("node", store)?;
        Ok(Self { stored, latest: Mutex::default(), opened: clock::now().steady })
    }

    fn latest(&self) -> MutexGuard<'_, HashMap<String, Latest>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn describe(&self, node: &NodeInfo) -> NodeInfo {
        let mut node = node.clone();
        if let Some(latest) = self.latest().get(&node.name) {
            (node.last_heard, node.health) = (latest.heard.wall, latest.health.clone());
        }
        node
    }

    fn silence(&self, node: &str) -> Span {
        let heard = self.latest().get(node).map_or(self.opened, |latest| latest.heard.steady);
        Span(clock::now().steady.saturating_sub(heard))
    }
}

pub fn check_labels(labels: &[String]) -> Result<(), Refusal> {
    Refusal::check_limit("the number of labels", labels.len(), limits::NODE_LABELS)?;
    labels.iter().try_for_each(|label| check_bot_name("label", label))
}

fn event(kind: EventType, node: &str) -> Event {
    Event::new(kind, node, Time::now()).with("node", node)
}

impl Turn<'_, NodeInfo> {
    fn save(&mut self, node: &NodeInfo, events: impl IntoIterator<Item = Event>) {
        self.put(&node.name, node.clone());
        self.writes.extend(events.into_iter().map(|event| Chronicle::Events.append(&event)));
    }
}

impl Service {
    /// Marks the nodes that have fallen silent as offline.
    pub(super) async fn watch_nodes(&self) -> Result<(), Refusal> {
        let nodes = &self.nodes;
        let mut turn = nodes.stored.turn().await;
        for node in nodes.stored.all() {
            if node.online && nodes.silence(&node.name) >= self.patience.node_timeout {
                let node = NodeInfo { online: false, ..nodes.describe(&node) };
                turn.save(&node, [event(EventType::NodeOffline, &node.name)]);
            }
        }
        if turn.writes.is_empty() { Ok(()) } else { turn.commit().await }
    }
}

impl Perform<ListNodes> for Service {
    async fn perform(&self, _: Call<'_>, list: ListNodes) -> Result<NodeList, Refusal> {
        let (page, next) = self.nodes.stored.page(list.cursor.as_deref(), NODES_PER_PAGE);
        Ok(NodeList { nodes: page.iter().map(|node| self.nodes.describe(node)).collect(), next })
    }
}

impl Perform<GetNode> for Service {
    async fn perform(&self, _: Call<'_>, get: GetNode) -> Result<NodeInfo, Refusal> {
        self.nodes.stored.require(&get.node).map(|node| self.nodes.describe(&node))
    }
}

impl Perform<UpdateNode> for Service {
    async fn perform(&self, call: Call<'_>, update: UpdateNode) -> Result<NodeInfo, Refusal> {
        let mut turn = self.nodes.stored.turn().await;
        let mut node = Arc::unwrap_or_clone(self.nodes.stored.require(&update.node)?);
        if let Some(labels) = update.labels {
            check_labels(&labels)?;
            node.labels = labels;
        }
        let switched = update.enabled.filter(|&enabled| enabled != node.enabled).map(|enabled| {
            node.enabled = enabled;
            let kind = if enabled { EventType::NodeEnabled } else { EventType::NodeDisabled };
            event(kind, &node.name).by(call.caller.name())
        });
        turn.save(&node, switched);
        turn.commit().await.map(|()| self.nodes.describe(&node))
    }
}

impl Perform<DeleteNode> for Service {
    async fn perform(&self, _: Call<'_>, delete: DeleteNode) -> Result<NodeInfo, Refusal> {
        let mut turn = self.nodes.stored.turn().await;
        let node = self.nodes.describe(&*self.nodes.stored.require(&delete.node)?);
        if node.online {
            let message = format!("the node {:?} is online; stop its agent first", node.name);
            return Err(Refusal::new(Code::WrongState, message));
        }
        if !delete.dry_run {
            turn.delete(&node.name);
            turn.commit().await?;
            self.nodes.latest().remove(&node.name);
        }
        Ok(node)
    }
}
