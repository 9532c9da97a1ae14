//! Nodes, and what the broker and their agents say to each other. Only names travel, never commands.

use crate::{Span, Time};

crate::names! {
    pub enum NodeAction { Relaunch, StartContainer, StopContainer }

    pub enum RequestState { Waiting, Done, Failed }

    /// How a bot's program ended, if it began.
    pub enum ProgramEnd { Succeeded, Failed, Killed, Refused }
}

super::arguments! {
    /// Lists nodes by name.
    pub struct ListNodes {
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    pub struct GetNode {
        pub node: String,
    }

    /// Absent fields stay as they are.
    pub struct UpdateNode {
        pub node: String,
        /// A disabled node starts no bots and no containers.
        pub enabled: Option<bool>,
        /// Beside those of its agent's file.
        pub labels: Option<Vec<String>>,
    }

    /// Forgets a node that is offline.
    pub struct DeleteNode {
        pub node: String,
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Has a node's agent start afresh and read its file again. Its bots run on.
    pub struct RelaunchAgent {
        pub node: String,
    }

    /// Starts the named container, or else any stopped one of an online node that fits.
    pub struct StartContainer {
        pub container: Option<String>,
        pub node: Option<String>,
        /// The container and its node must have these between them.
        #[serde(default)]
        pub labels: Vec<String>,
    }

    pub struct StopContainer {
        pub container: String,
        /// Needed if several nodes have a container of this name.
        pub node: Option<String>,
    }

    /// An agent's regular call. The node's name is the caller's.
    pub struct ReportNode {
        /// Chosen at random when the agent starts.
        pub agent: String,
        pub health: NodeHealth,
        pub offer: NodeOffer,
        /// How many more runs it would take.
        pub room: u32,
        /// The runs whose programs are running.
        pub running: Vec<u64>,
        pub exits: Vec<ProgramExit>,
        pub outcomes: Vec<RequestOutcome>,
        /// The agent is stopping.
        pub leaving: bool,
    }

    #[derive(PartialEq, Eq)]
    pub struct NodeHealth {
        pub memory_free: u64,
        pub memory_total: u64,
        pub disk_free: u64,
        pub disk_total: u64,
        pub is_memory_low: bool,
        pub is_disk_low: bool,
        /// Absent where there is no desktop.
        pub desktop_locked: Option<bool>,
    }

    /// The names in an agent's file.
    #[derive(PartialEq, Eq)]
    pub struct NodeOffer {
        pub labels: Vec<String>,
        pub bots: Vec<String>,
        /// Each with its labels.
        pub containers: std::collections::BTreeMap<String, Vec<String>>,
    }
}

super::replies! {
    pub struct ProgramExit {
        pub run: u64,
        pub end: ProgramEnd,
        pub error: Option<String>,
    }

    pub struct RequestOutcome {
        pub request: u32,
        pub error: Option<String>,
    }

    pub struct NodeOrders {
        pub start: Vec<RunOrder>,
        /// Runs that were aborted.
        pub kill: Vec<u64>,
        /// The oldest that waits. Requests are carried out one at a time.
        pub request: Option<NodeRequest>,
        /// The agent must report again within this span.
        pub timeout: Span,
    }

    pub struct RunOrder {
        pub run: u64,
        pub bot: String,
        pub queue: Option<String>,
    }

    pub struct NodeList {
        pub nodes: Vec<NodeInfo>,
        pub next: Option<String>,
    }

    #[derive(Default)]
    pub struct NodeInfo {
        pub name: String,
        pub online: bool,
        pub enabled: bool,
        /// Given by an operator.
        pub labels: Vec<String>,
        pub offer: NodeOffer,
        pub health: NodeHealth,
        pub last_heard: Time,
        /// The containers that were last started, not stopped.
        pub started_containers: Vec<String>,
        /// Those that wait and the latest others, oldest first.
        pub requests: Vec<NodeRequest>,
    }

    pub struct NodeRequest {
        pub id: u32,
        pub node: String,
        pub action: NodeAction,
        pub container: Option<String>,
        pub state: RequestState,
        pub error: Option<String>,
        pub requested: Time,
        pub requested_by: String,
    }
}

impl NodeInfo {
    /// Whether an operator or its agent's file has given it this label.
    pub fn has_label(&self, label: &String) -> bool {
        self.labels.contains(label) || self.offer.labels.contains(label)
    }
}
