//! Stored documents of one kind, kept in memory too. Readers see a change once it is on disk.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use botq_engine::Fault;
use botq_protocol::{Code, Refusal};
use botq_store::{Committer, Documents, Store, Write};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use crate::actors::from_committer;

pub type Shelved<T> = BTreeMap<String, Arc<T>>;

pub struct Shelf<T> {
    documents: Documents<T>,
    committer: Committer,
    stored: watch::Sender<Shelved<T>>,
    turn: Arc<Mutex<()>>,
}

/// The sole right to change a shelf, so that what was read under it still holds at the commit.
pub struct Turn<'a, T> {
    shelf: &'a Shelf<T>,
    guard: OwnedMutexGuard<()>,
    changes: Vec<(String, Option<Arc<T>>)>,
    /// Committed along with the changes; events, for one.
    pub writes: Vec<Write>,
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Shelf<T> {
    pub fn open(kind: &'static str, store: &Store) -> Result<Self, Fault> {
        let documents = Documents::new(kind);
        let stored = documents.after(&*store.disk(), "");
        let stored = stored.map(|row| row.map(|(name, document)| (name, Arc::new(document))));
        Ok(Self {
            stored: watch::Sender::new(stored.collect::<Result<_, _>>()?),
            documents,
            committer: store.committer().clone(),
            turn: Arc::default(),
        })
    }

    pub fn get(&self, name: &str) -> Option<Arc<T>> {
        self.stored.borrow().get(name).cloned()
    }

    pub fn len(&self) -> usize {
        self.stored.borrow().len()
    }

    /// By name.
    pub fn all(&self) -> Vec<Arc<T>> {
        self.stored.borrow().values().cloned().collect()
    }

    pub fn require(&self, name: &str) -> Result<Arc<T>, Refusal> {
        self.get(name).ok_or_else(|| {
            let kind = self.documents.kind();
            let message =
                format!("there is no {kind} \"{name:.256}\"; `botq admin {kind} list` shows them");
            Refusal::new(Code::NotFound, message)
        })
    }

    /// Up to `most` documents by name after `cursor`, and the cursor of the next page if there is one.
    pub fn page(&self, cursor: Option<&str>, most: usize) -> (Vec<Arc<T>>, Option<String>) {
        let stored = self.stored.borrow();
        let from = cursor.map_or(Bound::Unbounded, Bound::Excluded);
        let mut rest = stored.range::<str, _>((from, Bound::Unbounded));
        let page: Vec<_> = rest.by_ref().take(most).collect();
        let next = rest.next().and(page.last()).map(|(name, _)| name.to_string());
        (page.into_iter().map(|(_, document)| document.clone()).collect(), next)
    }

    /// All documents, and their changes. The committer waits while they are borrowed.
    pub fn watch(&self) -> watch::Receiver<Shelved<T>> {
        self.stored.subscribe()
    }

    pub async fn turn(&self) -> Turn<'_, T> {
        let guard = self.turn.clone().lock_owned().await;
        Turn { shelf: self, guard, changes: Vec::new(), writes: Vec::new() }
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Turn<'_, T> {
    pub fn put(&mut self, name: &str, document: T) {
        self.writes.push(self.shelf.documents.put(name, &document));
        self.changes.push((name.into(), Some(Arc::new(document))));
    }

    pub fn delete(&mut self, name: &str) {
        self.writes.push(self.shelf.documents.delete(name));
        self.changes.push((name.into(), None));
    }

    /// Memory follows the disk even if the future is dropped.
    pub fn commit(self) -> impl Future<Output = Result<(), Refusal>> + use<T> {
        let Self { shelf, guard, changes, writes } = self;
        let stored = shelf.stored.clone();
        let apply = |stored: &mut Shelved<T>| {
            for (name, document) in changes {
                match document {
                    Some(document) => stored.insert(name, document),
                    None => stored.remove(&name),
                };
            }
        };
        from_committer(|done| {
            shelf.committer.commit(writes, move |outcome| {
                if outcome.is_ok() {
                    stored.send_modify(apply);
                }
                drop(guard);
                done(outcome);
            });
        })
    }
}
