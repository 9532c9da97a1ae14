//! Asking a node to relaunch its agent, or to start or stop a container.

use std::sync::Arc;

use botq_protocol::admin::{
    NodeAction, NodeInfo, NodeRequest, RelaunchAgent, RequestState, StartContainer, StopContainer,
};
use botq_protocol::{Code, Refusal, Time, limits};
use botq_store::Documents;

use super::check_labels;
use crate::service::receipts::receipt;
use crate::service::{Call, Perform, Service};

/// Over all nodes, so that one made anew under an old name repeats no number.
const LAST_ID: Documents<u32> = Documents::new("last node request");
const OUTCOMES_KEPT: usize = 20;

/// A node, and perhaps one of its containers.
type Target = (Arc<NodeInfo>, Option<String>);

impl Service {
    async fn ask_node(
        &self,
        call: Call<'_>,
        action: NodeAction,
        choose: impl FnOnce() -> Result<Target, Refusal>,
    ) -> Result<NodeRequest, Refusal> {
        let mut turn = self.nodes.stored.turn().await;
        if let Some(first_answer) = self.first_answer(call.request)? {
            return Ok(first_answer);
        }
        let (node, container) = choose()?;
        let mut node = Arc::unwrap_or_clone(node);
        let is_waiting = |request: &NodeRequest| request.state == RequestState::Waiting;
        let waiting = node.requests.iter().filter(|request| is_waiting(request)).count();
        Refusal::check_limit("the number of waiting requests", waiting + 1, limits::NODE_REQUESTS)?;
        let surplus = (node.requests.len() - waiting).saturating_sub(OUTCOMES_KEPT);
        node.requests.extract_if(.., |request| !is_waiting(request)).take(surplus).for_each(drop);
        let request = NodeRequest {
            id: LAST_ID.get(&*self.store.disk(), "id")?.unwrap_or(0).wrapping_add(1),
            node: node.name.clone(),
            action,
            container,
            state: RequestState::Waiting,
            error: None,
            requested: Time::now(),
            requested_by: call.caller.name().into(),
        };
        node.requests.push(request.clone());
        turn.save(&node, None);
        turn.writes.push(LAST_ID.put("id", &request.id));
        turn.writes.extend(receipt(call.request, &request));
        turn.commit().await.map(|()| request)
    }

    /// The containers on `node` or on any, that have this name or any.
    fn containers(
        &self,
        node: Option<&str>,
        name: Option<&str>,
    ) -> Result<Vec<(Arc<NodeInfo>, String)>, Refusal> {
        let stored = &self.nodes.stored;
        let mut found = Vec::new();
        for node in
            node.map_or_else(|| Ok(stored.all()), |node| stored.require(node).map(|it| vec![it]))?
        {
            let names =
                node.offer.containers.keys().filter(|it| name.is_none_or(|name| name == *it));
            found.extend(names.map(|name| (node.clone(), name.clone())));
        }
        if let (Some(name), true) = (name, found.is_empty()) {
            let message = format!(
                "there is no container \"{name:.256}\"; `botq admin node show` lists a node's"
            );
            return Err(Refusal::new(Code::NotFound, message));
        }
        Ok(found)
    }
}

/// Whether the container runs once all waiting requests are carried out.
fn will_run(node: &NodeInfo, container: &String) -> bool {
    let mut waiting = node.requests.iter().filter(|it| it.state == RequestState::Waiting);
    match waiting.rfind(|request| request.container.as_ref() == Some(container)) {
        Some(last) => last.action == NodeAction::StartContainer,
        None => node.started_containers.contains(container),
    }
}

fn only(mut found: Vec<(Arc<NodeInfo>, String)>) -> Result<Target, Refusal> {
    match (found.pop(), found.is_empty()) {
        (Some((node, container)), true) => Ok((node, Some(container))),
        (Some((_, name)), false) => {
            Err(Refusal::invalid(format!("several nodes have a container {name:?}; name the node")))
        }
        (None, _) => {
            let message =
                "no enabled node has a fitting container to start; see `botq admin node list`";
            Err(Refusal::new(Code::WrongState, message))
        }
    }
}

impl Perform<RelaunchAgent> for Service {
    async fn perform(&self, call: Call<'_>, ask: RelaunchAgent) -> Result<NodeRequest, Refusal> {
        let choose = || Ok((self.nodes.stored.require(&ask.node)?, None));
        self.ask_node(call, NodeAction::Relaunch, choose).await
    }
}

impl Perform<StartContainer> for Service {
    async fn perform(&self, call: Call<'_>, ask: StartContainer) -> Result<NodeRequest, Refusal> {
        check_labels(&ask.labels)?;
        let choose = || {
            let mut found = self.containers(ask.node.as_deref(), ask.container.as_deref())?;
            found.retain(|(node, name)| {
                let own = &node.offer.containers[name];
                node.enabled && ask.labels.iter().all(|it| own.contains(it) || node.has_label(it))
            });
            if ask.container.is_none() {
                found.retain(|(node, name)| node.online && !will_run(node, name));
                found.truncate(1);
            }
            only(found)
        };
        self.ask_node(call, NodeAction::StartContainer, choose).await
    }
}

impl Perform<StopContainer> for Service {
    async fn perform(&self, call: Call<'_>, ask: StopContainer) -> Result<NodeRequest, Refusal> {
        let choose = || only(self.containers(ask.node.as_deref(), Some(&ask.container))?);
        self.ask_node(call, NodeAction::StopContainer, choose).await
    }
}
