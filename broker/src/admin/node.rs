//! `botq admin node`.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use botq_protocol::admin::{
    DeleteNode, GetNode, ListNodes, NodeInfo, NodeRequest, Operation, RelaunchAgent, RequestState,
    StartContainer, StopContainer, UpdateNode,
};
use indicatif::HumanBytes;

use super::Admin;
use super::confirm::Confirm;
use super::listing::{Listing, Row};
use crate::cli::exit::Exit;
use crate::cli::table::{Table, fields};
use crate::cli::text::optional;

super::commands! {
    /// List the nodes
    List(List),
    /// Show a node, with its latest requests and their outcomes
    Show(Show),
    /// Let a node start bots and containers again
    Enable(Turn<true>),
    /// Keep a node from starting bots and containers. Those that run go on
    Disable(Turn<false>),
    /// Set a node's labels, beside those of its agent's file
    Label(Label),
    /// Have a node's agent start afresh and read its file again
    Relaunch(Relaunch),
    /// Start a container: the named one, or any that fits
    StartContainer(Start),
    /// Stop a container
    StopContainer(Stop),
    /// Forget a node that is offline
    Delete(Delete),
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub struct Show {
    node: String,
}

#[derive(clap::Args)]
pub struct Turn<const ENABLED: bool> {
    node: String,
}

#[derive(clap::Args)]
pub struct Label {
    node: String,
    /// All that it is to have
    labels: Vec<String>,
}

#[derive(clap::Args)]
struct Asking {
    /// Wait for the node's outcome, and fail if the request does
    #[arg(long)]
    wait: bool,
}

#[derive(clap::Args)]
pub struct Relaunch {
    node: String,
    #[command(flatten)]
    asking: Asking,
}

#[derive(clap::Args)]
pub struct Start {
    container: Option<String>,
    /// Only on this node
    #[arg(long)]
    node: Option<String>,
    /// A label that the container or its node must have. Repeat it for more
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
    #[command(flatten)]
    asking: Asking,
}

#[derive(clap::Args)]
pub struct Stop {
    container: String,
    /// Needed if several nodes have a container of this name
    #[arg(long)]
    node: Option<String>,
    #[command(flatten)]
    asking: Asking,
}

#[derive(clap::Args)]
pub struct Delete {
    node: String,
    #[command(flatten)]
    confirm: Confirm,
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let page = admin.client.call(ListNodes { cursor }).await?;
            Ok((page.nodes, page.next))
        };
        let if_empty = "There are no nodes. Start `botq agent --config FILE` on a machine.";
        self.listing.print(admin.output, if_empty, fetch).await
    }
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        admin.output.object(&admin.client.call(GetNode { node: self.node }).await?, render)
    }
}

impl<const ENABLED: bool> Turn<ENABLED> {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let update = UpdateNode { node: self.node, enabled: Some(ENABLED), labels: None };
        let node = admin.client.call(update).await?;
        let state = if ENABLED { "enabled" } else { "disabled" };
        admin.output.outcome(&node, &format!("node {} is {state}", node.name))
    }
}

impl Label {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let update = UpdateNode { node: self.node, enabled: None, labels: Some(self.labels) };
        let node = admin.client.call(update).await?;
        admin
            .output
            .outcome(&node, &format!("node {} has the labels [{}]", node.name, labels(&node)))
    }
}

impl Relaunch {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        self.asking.send(admin, RelaunchAgent { node: self.node }).await
    }
}

impl Start {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { container, node, labels, asking } = self;
        asking.send(admin, StartContainer { container, node, labels }).await
    }
}

impl Stop {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        self.asking.send(admin, StopContainer { container: self.container, node: self.node }).await
    }
}

impl Asking {
    async fn send(self, admin: &Admin, ask: impl Operation<Reply = NodeRequest>) -> Result<()> {
        let mut request = admin.client.call(ask).await?;
        while self.wait && request.state == RequestState::Waiting {
            tokio::time::sleep(Duration::from_millis(200)).await;
            let node = admin.client.call(GetNode { node: request.node.clone() }).await?;
            let latest = node.requests.into_iter().find(|other| other.id == request.id);
            request = latest.context("the request's outcome is no longer kept")?;
        }
        let what = format!("{} on node {}", describe(&request), request.node);
        if let Some(error) = &request.error {
            bail!(Exit::Failed.because(format!("{what} failed: {error}")));
        }
        admin.output.outcome(&request, &format!("{what}: {}", request.state))
    }
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let delete = |dry_run| DeleteNode { node: self.node.clone(), dry_run };
        self.confirm.delete(admin, "node", &self.node, delete).await
    }
}

fn labels(node: &NodeInfo) -> String {
    [&node.labels[..], &node.offer.labels].concat().join(", ")
}

fn describe(request: &NodeRequest) -> String {
    let container = optional(request.container.as_ref().map(|name| format!(" {name}")));
    request.action.to_string().replace('_', " ") + &container
}

fn render(node: &NodeInfo) -> String {
    let containers: Vec<_> = node.offer.containers.keys().cloned().collect();
    let more = [
        ("bots", node.offer.bots.join(", ")),
        ("containers", containers.join(", ")),
        ("started containers", node.started_containers.join(", ")),
    ];
    let summary = fields(NodeInfo::HEADER.iter().copied().zip(node.cells()).chain(more));
    if node.requests.is_empty() {
        return summary;
    }
    let cells = |it: &NodeRequest| {
        let (by, error) = (it.requested_by.clone(), optional(it.error.as_ref()));
        vec![it.requested.to_string(), describe(it), by, it.state.to_string(), error]
    };
    let mut requests = Table::new(&["requested", "request", "by", "state", "error"]);
    format!("{summary}\n{}", requests.page(node.requests.iter().map(cells)))
}

impl Row for NodeInfo {
    const HEADER: &[&str] =
        &["node", "state", "free memory", "free disk", "desktop", "last heard", "labels"];

    fn cells(&self) -> Vec<String> {
        let health = &self.health;
        let state = if self.online { "online" } else { "offline" };
        let free =
            |bytes, is_low| format!("{}{}", HumanBytes(bytes), if is_low { " (low)" } else { "" });
        vec![
            self.name.clone(),
            format!("{state}{}", if self.enabled { "" } else { ", disabled" }),
            free(health.memory_free, health.is_memory_low),
            free(health.disk_free, health.is_disk_low),
            optional(
                health.desktop_locked.map(|locked| if locked { "locked" } else { "unlocked" }),
            ),
            self.last_heard.to_string(),
            labels(self),
        ]
    }
}
