//! Rate limits in fixed memory.
//!
//! Keys share cells by a secret hash, and nothing is ever evicted: a flood of new keys can make the
//! limits stricter for a while, but cannot reset one.

use std::hash::{BuildHasher, Hash, RandomState};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use botq_protocol::{Code, Refusal, Span};

use crate::clock;

const CELLS: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct Rate {
    pub burst: u64,
    pub then_every: Span,
}

pub struct Throttle {
    hasher: RandomState,
    /// When each will have its whole burst again, on the steady clock.
    cells: Box<[AtomicU64]>,
}

impl Default for Throttle {
    fn default() -> Self {
        Self { hasher: RandomState::new(), cells: (0..CELLS).map(|_| 0.into()).collect() }
    }
}

impl Throttle {
    fn cell(&self, key: impl Hash) -> &AtomicU64 {
        &self.cells[self.hasher.hash_one(key) as usize % CELLS]
    }

    pub fn take(&self, key: impl Hash, rate: Rate) -> Result<(), Refusal> {
        self.take_at(key, rate, clock::now().steady).map_err(|wait| {
            let wait = Span::seconds(wait.div_ceil(1000));
            let message = format!("there have been too many attempts; try again in {wait}");
            Refusal::new(Code::TooManyAttempts, message)
        })
    }

    /// The error is the wait, in milliseconds.
    fn take_at(&self, key: impl Hash, rate: Rate, now: u64) -> Result<(), u64> {
        let (step, latest) = (rate.then_every.0, now + (rate.burst - 1) * rate.then_every.0);
        let take = |full: u64| (full <= latest).then(|| full.max(now) + step);
        self.cell(key).try_update(Relaxed, Relaxed, take).map(drop).map_err(|full| full - latest)
    }

    /// For an attempt that turned out well.
    pub fn give_back(&self, key: impl Hash, rate: Rate) {
        self.cell(key).update(Relaxed, Relaxed, |full| full.saturating_sub(rate.then_every.0));
    }
}

/// What counts as one sender: a machine with IPv6 can pick any address of its /64.
pub fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_followed_by_a_trickle_and_idleness_saves_up_one_burst_only() {
        let (throttle, rate) = (Throttle::default(), Rate { burst: 3, then_every: Span(100) });
        let taken = |now| (0..10).filter(|_| throttle.take_at("key", rate, now).is_ok()).count();
        assert_eq!([0, 99, 100, 350, 9000].map(taken), [3, 0, 1, 2, 3]);
        assert_eq!(throttle.take_at("key", rate, 9040), Err(60));
        throttle.give_back("key", rate);
        assert_eq!(taken(9040), 1);
    }
}
