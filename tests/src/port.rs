use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::TcpSocket;

/// An ephemeral loopback port that parallel tests are not given, even while nobody listens on it.
pub struct Port {
    pub address: SocketAddr,
    /// Bound but not listening: Linux then passes over the port when it picks one, yet lets the
    /// broker bind it by number. Other systems would refuse the broker too.
    _claim: Option<TcpSocket>,
}

impl Port {
    pub fn reserve() -> Self {
        let claim = || {
            let socket = TcpSocket::new_v4()?;
            socket.set_reuseaddr(true)?;
            socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
            std::io::Result::Ok((socket.local_addr()?, socket))
        };
        let (address, socket) = claim().expect("a free loopback port");
        Self { address, _claim: cfg!(target_os = "linux").then_some(socket) }
    }
}
