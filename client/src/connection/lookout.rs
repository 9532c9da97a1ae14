//! Notices that a cluster has a new leader, while the old one keeps its socket open and says nothing.

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use botq_protocol::{Code, Request};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval_at};

use super::dial::Dialer;
use super::ledger::Ledger;
use super::search::{Leader, Search};
use super::socket::Socket;
use crate::Result;

/// One silent tick brings a ping, and the next a search: within about the time of an election.
const TICK: Duration = Duration::from_millis(500);

pub(super) struct Lookout {
    dialer: Arc<Dialer>,
    leader: Leader,
    ticks: Interval,
    /// The socket's signs of life at the last tick.
    signs: u64,
    pinged: bool,
    search: Option<Search>,
}

impl Lookout {
    /// A broker that is alone needs none.
    pub fn new(dialer: &Arc<Dialer>, leader: &Leader) -> Option<Self> {
        leader.is_in_cluster().then(|| {
            let mut ticks = interval_at(Instant::now() + TICK, TICK);
            ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
            let (dialer, leader) = (dialer.clone(), leader.clone());
            Self { dialer, leader, ticks, signs: 0, pinged: false, search: None }
        })
    }

    /// Ends with a connection to the successor, or once it is known that there can be none.
    pub fn poll(
        &mut self,
        context: &mut Context<'_>,
        socket: &mut Socket,
        ledger: &mut Ledger,
    ) -> Poll<Result<(Socket, Leader)>> {
        while self.ticks.poll_tick(context).is_ready() {
            let has_spoken = std::mem::replace(&mut self.signs, socket.signs) != socket.signs;
            if has_spoken || ledger.is_empty() {
                (self.pinged, self.search) = (false, None);
            } else if !std::mem::replace(&mut self.pinged, true) {
                ledger.write_untracked(&Request::Ping(()), &mut socket.output);
            } else if self.search.is_none() {
                self.search = Some(Search::beside(&self.dialer, &self.leader));
            }
        }
        let Some(search) = &mut self.search else { return Poll::Pending };
        loop {
            match ready!(search.poll_next(context)) {
                Err(error) if error.code() != Some(Code::NoMajority) => {}
                ending => return Poll::Ready(ending),
            }
        }
    }
}
