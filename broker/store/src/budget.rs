//! A count of bytes that threads share.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use crate::sync::AtomicUsize;

/// It never blocks or refuses: each user decides what to do once it is spent.
#[derive(Debug, Clone)]
pub struct Budget(Arc<Account>);

#[derive(Debug)]
struct Account {
    used: AtomicUsize,
    limit: usize,
    parent: Option<Budget>,
}

/// Bytes counted against a [`Budget`] until this is dropped.
#[derive(Debug)]
pub struct Charge {
    budget: Budget,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Account { used: AtomicUsize::new(0), limit, parent: None }))
    }

    /// A budget whose charges count against this one too.
    pub fn share(&self, limit: usize) -> Self {
        Self(Arc::new(Account { used: AtomicUsize::new(0), limit, parent: Some(self.clone()) }))
    }

    pub fn used(&self) -> usize {
        self.0.used.load(Ordering::Relaxed)
    }

    pub fn left(&self) -> usize {
        let own = self.0.limit.saturating_sub(self.used());
        self.0.parent.as_ref().map_or(own, |parent| own.min(parent.left()))
    }

    pub fn charge(&self, bytes: usize) -> Charge {
        let mut charge = Charge { budget: self.clone(), bytes: 0 };
        charge.set(bytes);
        charge
    }
}

impl Charge {
    pub fn set(&mut self, bytes: usize) {
        // Wraps round to a subtraction when the charge shrinks.
        let difference = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        if difference != 0 {
            for budget in
                std::iter::successors(Some(&self.budget), |budget| budget.0.parent.as_ref())
            {
                budget.0.used.fetch_add(difference, Ordering::Relaxed);
            }
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set(0);
    }
}
