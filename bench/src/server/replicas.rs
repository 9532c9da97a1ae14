//! Three botq nodes as one cluster.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use botq_client::Client;
use botq_protocol::admin::{AddMember, GetCluster};

use super::{Node, START_LIMIT, Server};
use crate::driver::{Address, Botq, Driver};

pub const NODES: usize = 3;

impl Server<'_> {
    /// Forms the cluster, unless the folders are those of its members already.
    pub(super) async fn start_replicas(&mut self) -> Result<Address> {
        let mut addresses = Vec::new();
        for index in 0..NODES {
            let Node { folder, port, .. } = &self.nodes[index];
            let mut command = self.program.serve(folder.path(), *port)?;
            // The first node makes the secret.
            command.arg("--cluster-secret").arg(self.nodes[0].folder.path().join("secret"));
            command.args((index > 0).then_some("--join"));
            addresses.push(self.launch(index, command).await?);
        }
        let address = addresses.swap_remove(0);
        let admin = connect(&address).await?;
        for node in &self.nodes[1..] {
            admin.call(AddMember { peer: node.peer() }).await?;
        }
        let deadline = Instant::now() + START_LIMIT;
        while admin.call(GetCluster {}).await?.spare_voters() == 0 {
            ensure!(Instant::now() < deadline, "the three nodes have not come to vote");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(address)
    }

    /// `kill -9`. Gives the moment just before it, and the address of a survivor.
    pub async fn kill_leader(&mut self, address: &Address) -> Result<(Instant, Address)> {
        let leader = connect(address).await?.call(GetCluster {}).await?.leader;
        let leader = self.nodes.iter().position(|node| Some(node.peer()) == leader);
        let leader = leader.context("none of the nodes leads")?;
        let survivor = self.announced((leader + 1) % NODES).context("a node has no address")?;
        let killed = Instant::now();
        self.nodes[leader].kill();
        Ok((killed, survivor))
    }
}

impl Node {
    fn peer(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }
}

async fn connect(address: &Address) -> Result<Client> {
    Ok(Botq::connect(address, 1).await?[0].client().clone())
}
