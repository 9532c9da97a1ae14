use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use botq_protocol::admin::DateOrder;

/// How to run a [`Broker`](crate::Broker).
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Options {
    /// The data folder, which is made if it does not exist.
    pub data: PathBuf,
    /// For the binary protocol.
    pub listen: SocketAddr,
    pub http: SocketAddr,
    /// How filters read `09/03/2027`, unless they say so themselves.
    pub date_order: Option<DateOrder>,
}

impl Options {
    /// On loopback, with ports that the system chooses.
    pub fn new(data: impl Into<PathBuf>) -> Self {
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Self { data: data.into(), listen: any_port, http: any_port, date_order: None }
    }
}
