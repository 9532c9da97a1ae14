//! Connections between nodes.

mod link;
mod message;
mod server;
mod tls;

use std::io;
use std::sync::Arc;
use std::time::Duration;

pub use link::Link;
use message::{Hello, Reader, Welcome, Writer, within};
pub use message::{Reply, Request, unexpected};
use openraft::RaftNetworkFactory;
pub use server::serve;
pub use tls::Tls;
use tokio::net::TcpStream;

use crate::About;
use crate::replica::Replica;
use crate::types::{Peer, Standing, Types, Vote};

/// For a connection to begin, and for a small request's reply.
pub const PATIENCE: Duration = Duration::from_secs(2);
/// For each part of a snapshot, which passes two disks, and for its installation.
const SNAPSHOT_PATIENCE: Duration = Duration::from_secs(30);

/// This node, as it shows itself to others.
pub struct Identity {
    pub id: u64,
    pub about: About,
    pub tls: Tls,
}

#[derive(Clone)]
pub struct Network {
    pub identity: Arc<Identity>,
    pub replica: Arc<Replica>,
}

impl Network {
    pub fn link(&self, id: u64, peer: &Peer) -> Link {
        Link::new(self.clone(), id, peer.address.clone())
    }

    /// The id of the node at `address`, and whether it has yet to take part in any cluster.
    pub async fn probe(&self, address: &str) -> io::Result<(u64, bool)> {
        let (_, Welcome { id, is_blank }) = self.dial(address, None, None).await?;
        Ok((id, is_blank))
    }

    async fn dial(
        &self,
        address: &str,
        to: Option<u64>,
        snapshot: Option<(Vote, Standing)>,
    ) -> io::Result<((Reader, Writer), Welcome)> {
        let Identity { id, about, tls } = &*self.identity;
        let stream = within(PATIENCE, async {
            let socket = message::prepare(TcpStream::connect(address).await?)?;
            tls.connector.connect(tls.name.clone(), socket).await.map_err(explain)
        });
        let (mut reader, mut writer) = message::split(stream.await?);
        writer.write(&Hello { from: *id, about: about.clone(), to, snapshot }, PATIENCE).await?;
        let welcome: Welcome = reader.read(PATIENCE).await?;
        if to.is_some_and(|to| to != welcome.id) {
            let message =
                "a node with another data folder is there now; replace the member with it";
            return Err(io::Error::other(message));
        }
        Ok(((reader, writer), welcome))
    }
}

fn explain(error: io::Error) -> io::Error {
    match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(rustls::CertificateError::BadSignature)) => {
            io::Error::other("it has another cluster secret")
        }
        Some(cause) => {
            io::Error::other(format!("it is not the --peer port of this release of botq ({cause})"))
        }
        None => error,
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Link;

    async fn new_client(&mut self, id: u64, peer: &Peer) -> Link {
        self.link(id, peer)
    }
}
