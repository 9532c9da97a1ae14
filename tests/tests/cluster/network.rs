//! Hosts on a bridge that leads nowhere. A namespace lasts as long as its file is open or a process
//! is in it, so nothing outlives a test.

use std::ffi::c_int;
use std::fs::File;
use std::net::Ipv4Addr;
use std::os::fd::AsRawFd;
use std::process::Command;

use crate::run;

const CLONE_NEWNET: c_int = 0x4000_0000;

#[allow(unsafe_code, reason = "both take plain numbers, and change only the thread's network")]
unsafe extern "C" {
    safe fn unshare(flags: c_int) -> c_int;
    safe fn setns(namespace: c_int, kind: c_int) -> c_int;
}

pub struct Host {
    pub address: Ipv4Addr,
    namespace: File,
}

impl Host {
    /// A further address of the clients' host.
    pub const OTHER_CLIENT: &str = "192.0.2.101";

    /// Moves this thread to a new network, in which it is the clients' host. With it go the sockets
    /// and processes that it makes.
    pub fn for_clients() -> Self {
        let host = Self::enter_new(100);
        ip("link add name wire type bridge");
        // Otherwise it changes as ports are added.
        ip("link set wire address 02:00:00:00:00:64");
        host.come_up();
        ip(&format!("address add {}/24 dev wire", Self::OTHER_CLIENT));
        host
    }

    /// Another host on the bridge of the clients' host, which this is.
    pub fn neighbour(&self, number: u8) -> Self {
        let host = Self::enter_new(number);
        let bridge = format!("/proc/{}/fd/{}", std::process::id(), self.namespace.as_raw_fd());
        ip(&format!("link add name wire type veth peer name port{number} netns {bridge}"));
        host.come_up();
        enter(&self.namespace);
        ip(&format!("link set port{number} master wire up"));
        host
    }

    fn enter_new(number: u8) -> Self {
        let outcome = unshare(CLONE_NEWNET);
        assert_eq!(outcome, 0, "these tests need root: {}", std::io::Error::last_os_error());
        Self { address: Ipv4Addr::new(192, 0, 2, number), namespace: current() }
    }

    fn come_up(&self) {
        ip("link set lo up");
        ip(&format!("address add {}/24 dev wire", self.address));
        ip("link set wire up");
    }

    pub fn within<T>(&self, act: impl FnOnce() -> T) -> T {
        let before = current();
        enter(&self.namespace);
        let outcome = act();
        enter(&before);
        outcome
    }

    /// What this host sends to `other` goes to a card that does not exist, so nobody is told.
    pub fn mute_towards(&self, other: &Self) {
        let entry = format!("{} lladdr 02:00:00:00:00:ff dev wire nud permanent", other.address);
        self.within(|| ip(&format!("neigh replace {entry}")));
    }

    pub fn cut_from(&self, other: &Self) {
        self.mute_towards(other);
        other.mute_towards(self);
    }

    pub fn heal(&self) {
        self.within(|| ip("neigh flush dev wire nud permanent"));
    }
}

fn current() -> File {
    File::open("/proc/thread-self/ns/net").unwrap()
}

fn enter(namespace: &File) {
    assert_eq!(setns(namespace.as_raw_fd(), CLONE_NEWNET), 0);
}

#[track_caller]
fn ip(line: &str) {
    run(Command::new("ip").args(line.split(' ')));
}
