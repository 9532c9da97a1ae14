//! What the tests start from: three nodes, the ledger's queue, and the clients' host.

use std::process::Command;
use std::sync::Arc;

use botq_client::admin::*;
use botq_client::local::{ADMIN_TOKEN_FILE, CA_FILE, read_token};
use botq_client::{Client, Config};
use botq_tests::{Finished, Home, Ledger, Load, PATIENCE, Process, eventually, eventually_some};
use serde_json::json;

use crate::network::Host;
use crate::node::Node;
use crate::soon;

pub const QUEUE: &str = Ledger::QUEUE;

pub struct Cluster {
    pub nodes: Vec<Node>,
    pub clients: Host,
    /// The clients', with a copy of the authority's certificate.
    pub home: Home,
    pub token: String,
    pub ledger: Arc<Ledger>,
}

impl Cluster {
    /// Three hosts, on which nothing runs yet.
    pub fn plan() -> Self {
        let clients = Host::for_clients();
        let nodes = (1..=3).map(|number| Node::new(clients.neighbour(number))).collect();
        Self { nodes, clients, home: Home::default(), token: String::new(), ledger: Arc::default() }
    }

    pub async fn start() -> Self {
        let mut cluster = Self::plan();
        cluster.form().await;
        cluster
    }

    pub async fn form(&mut self) {
        self.nodes[0].serve_in_cluster(&[]).await.unwrap();
        self.take_up().await;
        for index in 1..self.nodes.len() {
            self.nodes[index].start().await;
            self.call(AddMember { peer: self.nodes[index].peer() }).await;
        }
        self.until_whole().await;
    }

    /// Copies what clients need from the first node, and makes the queue.
    pub async fn take_up(&mut self) {
        let data = &self.nodes[0].data;
        self.token = read_token(&data.join(ADMIN_TOKEN_FILE)).unwrap();
        self.home.write(CA_FILE, std::fs::read(data.join(CA_FILE)).unwrap());
        self.call(CreateQueue { queue: QUEUE.into(), ..Default::default() }).await;
    }

    pub fn urls(&self) -> String {
        self.nodes.iter().map(Node::url).collect::<Vec<_>>().join(",")
    }

    /// With the default pauses, and a heartbeat too slow to be what finds a new leader.
    pub fn config(&self) -> Config {
        let config = Config::new(self.urls()).token(&self.token).ca(self.home.path().join(CA_FILE));
        config.connect_patience(PATIENCE).heartbeat(10 * PATIENCE)
    }

    /// Patient, since on a loaded machine any election can outlast the nodes' hope.
    pub async fn client(&self) -> Client {
        soon(Client::connect(self.config())).await.unwrap().patient()
    }

    pub async fn call<O: Operation>(&self, operation: O) -> O::Reply {
        soon(self.client().await.call(operation)).await.unwrap()
    }

    pub async fn counts(&self) -> Counts {
        self.call(GetQueue { queue: QUEUE.into() }).await.counts
    }

    pub async fn load(&self) -> Load {
        Load::with(async || self.client().await, &self.ledger).await
    }

    /// The places in `nodes` of the leader, and then of two others.
    pub async fn roles(&self) -> [usize; 3] {
        let find = async || {
            let leader = self.call(GetCluster {}).await.leader?;
            self.nodes.iter().position(|node| node.peer() == leader)
        };
        let leader = eventually_some("a node leads", find).await;
        [0, 1, 2].map(|step| (leader + step) % self.nodes.len())
    }

    /// Until somebody else than `old` leads, who is not asked.
    pub async fn until_succeeded(&self, old: usize) -> Client {
        let url = self.nodes[(old + 1) % self.nodes.len()].url();
        eventually_some("another node leads", async || {
            let client = Client::connect(self.config().url(&url)).await.ok()?;
            let leader = client.call(GetCluster {}).await.ok()?.leader?;
            (leader != self.nodes[old].peer()).then(|| client.patient())
        })
        .await
    }

    /// Until there are three members, which all vote and have all that was committed so far.
    pub async fn until_whole(&self) {
        let client = self.client().await;
        let members = async || client.call(GetCluster {}).await.unwrap().members;
        let applied = |member: &MemberInfo| member.report.as_ref().map(|report| report.applied);
        let goal = soon(members()).await.iter().filter_map(applied).max();
        let is_well = |member: &MemberInfo| {
            member.role != MemberRole::Learner
                && member.reachable == Some(true)
                && applied(member) >= goal
        };
        eventually("three voters are in touch", async || {
            let members = members().await;
            members.len() == 3 && members.iter().all(is_well)
        })
        .await;
    }

    /// It is refused while the node is slow to answer, as on a loaded machine.
    pub async fn hand_over(&self, to: usize) {
        let peer = self.nodes[to].peer();
        let done = eventually_some("it takes over", async || {
            let run = self.botq(&format!("admin cluster hand-over {peer} --json")).await;
            run.status.success().then_some(run)
        });
        assert_eq!(done.await.json()["leader"], peer);
    }

    /// Clients still reach it.
    pub fn cut_from_peers(&self, index: usize) {
        let others = self.nodes.iter().enumerate().filter(|(other, _)| *other != index);
        others.for_each(|(_, other)| other.host.cut_from(&self.nodes[index].host));
    }

    pub fn heal(&self) {
        self.nodes.iter().map(|node| &node.host).chain([&self.clients]).for_each(Host::heal);
    }

    /// Holds the cluster to its ledger, and the replicas to each other.
    pub async fn audit(&self) {
        self.until_whole().await;
        let client = self.client().await;
        soon(self.ledger.audit_with(&client)).await;
        self.assert_identical().await;
    }

    pub async fn assert_identical(&self) {
        let comparison = eventually_some("every member gives a digest", async || {
            let comparison = self.call(CompareReplicas {}).await;
            comparison.replicas.iter().all(|it| it.digest.is_some()).then_some(comparison)
        })
        .await;
        assert!(comparison.identical && comparison.replicas.len() == 3, "{comparison:?}");
    }

    /// `botq` on the clients' host, with the admin's token.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.home.command(line.split(' '));
        command.envs([
            ("BOTQ_URL", &*self.urls()),
            ("BOTQ_TOKEN", &self.token),
            ("BOTQ_CA", CA_FILE),
        ]);
        command
    }

    pub async fn botq(&self, line: &str) -> Finished {
        Process::run(&mut self.command(line)).await
    }

    /// `line` ends in a path. The status is the last line of the output.
    pub fn begin_curl(&self, node: usize, line: &str) -> Process {
        let (options, path) = line.rsplit_once(' ').unwrap_or(("", line));
        let mut command = Command::new("curl");
        command.args(["-sS", "--noproxy", "*", "--cacert", CA_FILE, "-w", "\n%{http_code}"]);
        command.args(options.split_whitespace()).arg(self.nodes[node].http_url() + path);
        Process::spawn(command.current_dir(self.home.path()))
    }

    pub async fn curl(&self, node: usize, line: &str) -> Answer {
        Answer::of(self.begin_curl(node, line)).await
    }

    /// As [`curl`](Self::curl), with the admin's token.
    pub async fn api(&self, node: usize, line: &str) -> Answer {
        self.curl(node, &format!("--oauth2-bearer {} {line}", self.token)).await
    }
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub body: String,
}

impl Answer {
    pub async fn of(mut curl: Process) -> Self {
        let output = curl.wait().await.stdout;
        let (body, status) = output.rsplit_once('\n').unwrap();
        Self { status: status.parse().unwrap(), body: body.into() }
    }

    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap_or_else(|_| json!({"text": self.body}))
    }
}
