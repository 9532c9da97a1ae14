//! Leave to lock, which can be withdrawn from a lock that is already waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use botq_protocol::Time;

/// Clones share it. It holds until a time, and only while the permit that it is part of does.
#[derive(Debug, Clone)]
pub struct Permit(Arc<Terms>);

#[derive(Debug)]
struct Terms {
    until: AtomicI64,
    within: Option<Permit>,
}

impl Permit {
    pub const NEVER: Time = Time(i64::MIN);
    pub const ALWAYS: Time = Time(i64::MAX);

    pub fn new(within: Option<&Self>) -> Self {
        Self(Arc::new(Terms { until: AtomicI64::new(Self::ALWAYS.0), within: within.cloned() }))
    }

    /// Gives the time that it had before.
    pub fn set(&self, until: Time) -> Time {
        Time(self.0.until.swap(until.0, Ordering::AcqRel))
    }

    pub fn holds(&self, now: Time) -> bool {
        now.0 < self.0.until.load(Ordering::Acquire)
            && self.0.within.as_ref().is_none_or(|outer| outer.holds(now))
    }
}
