//! What a broker has acknowledged, kept outside it, and the audit that holds it to that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use botq_client::{Client, Error};
use botq_protocol::admin::{GetItem, GetQueue};
use botq_protocol::{Added, Code, Lock, NewItem, Span, State, Token};

use crate::Broker;

/// Items have no keys, so only safe resending stands between a lost reply and a second copy.
#[derive(Default)]
pub struct Ledger(Mutex<Books>);

/// Each item's data holds a serial number of its own. A call refused with a storage fault is in
/// doubt: it may have taken effect. No other failure is allowed.
#[derive(Default)]
struct Books {
    last_serial: u64,
    /// Serials by id.
    added: BTreeMap<u64, u64>,
    /// Likewise. Leases outlast the test, so no item may be handed out twice.
    delivered: BTreeMap<u64, u64>,
    serials_in_doubt: BTreeSet<u64>,
    locks_in_doubt: u64,
    /// Of the locks that are acknowledged and not known to be completed.
    held: Vec<Token>,
    bytes: u64,
    replies: u64,
}

/// The data of the item with this serial number, which is never shorter than 16 bytes.
fn data_of(serial: u64, bytes: usize) -> Vec<u8> {
    let head = [serial, bytes as u64].map(u64::to_le_bytes).concat();
    head.repeat(bytes.div_ceil(16).max(1))
}

/// The serial number in `data`, all of which must be as it was made.
#[track_caller]
pub fn serial_of(data: &[u8]) -> u64 {
    let number = |at: usize| u64::from_le_bytes(*data[at..].first_chunk().expect("a whole head"));
    assert!(number(8) <= data.len() as u64 && data == data_of(number(0), number(8) as usize));
    number(0)
}

impl Ledger {
    /// The caller makes it.
    pub const QUEUE: &str = "ledger";

    fn books(&self) -> MutexGuard<'_, Books> {
        self.0.lock().expect("no check has failed")
    }

    /// The data in all acknowledged adds.
    pub fn bytes(&self) -> u64 {
        self.books().bytes
    }

    pub fn items(&self) -> u64 {
        self.books().added.len() as u64
    }

    /// How many calls that changed something were acknowledged.
    pub fn replies(&self) -> u64 {
        self.books().replies
    }

    pub async fn add(&self, client: &Client, count: u64, bytes: usize) -> Result<(), Code> {
        let first = self.books().last_serial + 1;
        self.books().last_serial += count;
        let serials = first..first + count;
        let items: Vec<_> =
            serials.clone().map(|serial| NewItem::new(data_of(serial, bytes))).collect();
        let answer = client.add_many(Self::QUEUE, items).await;
        let mut books = self.books();
        let outcomes = match answer {
            Err(error) if error.code() == Some(Code::DiskFull) => return Err(Code::DiskFull),
            other => other
                .map_err(doubt)
                .inspect_err(|_| books.serials_in_doubt.extend(serials.clone()))?,
        };
        assert_eq!(outcomes.len() as u64, count);
        for (outcome, serial) in outcomes.into_iter().zip(serials) {
            let Added::Added(id) = outcome else { panic!("not added: {outcome:?}") };
            assert_eq!(books.added.insert(id, serial), None, "the id {id} was given out twice");
        }
        books.bytes += count * bytes as u64;
        books.replies += 1;
        Ok(())
    }

    /// Locks up to `max` items and completes them. Gives their number.
    pub async fn work(&self, client: &Client, max: u32, wait: Span) -> Result<usize, Code> {
        let lock = Lock::new(Self::QUEUE).max(max).wait(wait).lease(Span::days(1));
        let locked = client.lock(lock).await.map_err(doubt);
        let items = locked.inspect_err(|_| self.books().locks_in_doubt += u64::from(max))?.items;
        for item in &items {
            let earlier = self.books().delivered.insert(item.id, serial_of(&item.data));
            assert_eq!((earlier, item.attempt), (None, 1), "item {} came twice", item.id);
        }
        if !items.is_empty() {
            self.books().replies += 1;
            self.complete(client, items.iter().map(|item| item.token).collect()).await?;
        }
        Ok(items.len())
    }

    async fn complete(&self, client: &Client, tokens: Vec<Token>) -> Result<(), Code> {
        let receipts = client.complete_many(tokens.clone()).await.map_err(doubt);
        for receipt in receipts.inspect_err(|_| self.books().held.extend(tokens))? {
            assert_eq!(receipt.expect("an acknowledged lock holds").state, State::Completed);
        }
        self.books().replies += 1;
        Ok(())
    }

    /// Drains the queue, and finds each acknowledged item once, with its data, and no other.
    /// No other call may be under way.
    pub async fn audit(&self, broker: &Broker) {
        self.audit_with(&broker.admin().await).await;
    }

    /// As [`audit`](Self::audit), through an admin's connection.
    pub async fn audit_with(&self, client: &Client) {
        let held = std::mem::take(&mut self.books().held);
        for tokens in held.chunks(1000) {
            self.complete(client, tokens.to_vec()).await.expect("a sound store");
        }
        while self.work(client, 1000, Span::ZERO).await.expect("a sound store") > 0 {}

        let undelivered: Vec<_> = {
            let Books { added, delivered, .. } = &*self.books();
            added
                .iter()
                .filter(|(id, _)| !delivered.contains_key(id))
                .map(|(&id, &serial)| (id, serial))
                .collect()
        };
        // Only a lock in doubt can have taken these.
        for (id, serial) in undelivered {
            let item = client.call(GetItem { queue: Self::QUEUE.into(), id }).await;
            let item = item.unwrap_or_else(|error| panic!("item {id} is lost: {error}"));
            let data = item.data_bytes().expect("its data");
            assert_eq!((item.state, serial_of(&data)), (State::Locked, serial), "item {id}");
        }
        let counts =
            client.call(GetQueue { queue: Self::QUEUE.into() }).await.expect("the queue").counts;
        let books = self.books();
        let mut in_doubt = books.serials_in_doubt.clone();
        for (id, serial) in &books.delivered {
            let is_known = books
                .added
                .get(id)
                .map_or_else(|| in_doubt.remove(serial), |added| added == serial);
            assert!(is_known, "item {id} is a second copy, or has taken the id of a lost item");
        }
        assert_eq!(
            counts.completed,
            books.delivered.len() as u64,
            "an outcome is lost: {counts:?}"
        );
        assert!(counts.locked <= books.locks_in_doubt, "nobody holds these locks: {counts:?}");
        assert_eq!(counts.total(), counts.completed + counts.locked, "{counts:?}");
    }
}

#[track_caller]
fn doubt(error: Error) -> Code {
    assert_eq!(error.code(), Some(Code::StorageFault), "{error}");
    Code::StorageFault
}
