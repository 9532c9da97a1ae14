//! One call at a time, from a bot that never resends.

use botq_engine::{Ask, RequestId};
use botq_protocol::*;
use botq_simulation::Rig;

pub trait Calls {
    fn add_as(&mut self, request: RequestId, items: Vec<NewItem>) -> Vec<Added>;
    fn lock_as(&mut self, request: RequestId, lock: Lock) -> Vec<LockedItem>;
    fn act(&mut self, token: Token, action: Action) -> Result<Receipt, Refusal>;

    fn add(&mut self, item: NewItem) -> u64 {
        self.add_as(RequestId::Anonymous, vec![item])[0].id().unwrap()
    }

    fn lock(&mut self, lock: Lock) -> Vec<LockedItem> {
        self.lock_as(RequestId::Anonymous, lock)
    }
}

impl Calls for Rig {
    fn add_as(&mut self, request: RequestId, items: Vec<NewItem>) -> Vec<Added> {
        self.queue.add(request, items, false, self.now).unwrap()
    }

    fn lock_as(&mut self, request: RequestId, lock: Lock) -> Vec<LockedItem> {
        let ask = Ask::new(request, "bot".into(), &lock).unwrap();
        self.queue.lock(&ask, usize::MAX, self.now).unwrap().items
    }

    fn act(&mut self, token: Token, action: Action) -> Result<Receipt, Refusal> {
        self.queue.settle(RequestId::Anonymous, vec![(token, action)], self.now).unwrap().remove(0)
    }
}

pub fn rig() -> Rig {
    Rig::new(Settings::default(), 0)
}

pub fn next() -> Lock {
    Lock::new("work")
}

pub fn plain() -> NewItem {
    NewItem::new("{}")
}

/// From a client that has had all its earlier answers.
pub fn numbered(client: u128, number: u64) -> RequestId {
    RequestId::Numbered { client: client.to_le_bytes(), number, lowest_unanswered: number }
}

pub fn keyed(key: u128) -> RequestId {
    RequestId::Keyed { key: key.to_le_bytes(), fingerprint: 1 }
}
