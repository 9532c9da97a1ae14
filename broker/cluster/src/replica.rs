//! This node's copy of the rows, which a snapshot can replace while the node runs.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use botq_engine::Fault;
use botq_store::replica::{self, Successor};
use botq_store::{Disk, Store, StoreOptions, Write, row};
use tokio::sync::{OwnedMutexGuard, mpsc, oneshot, watch};
use tokio::time::{Instant, timeout};

use crate::types::{LeaderId, Rows, Standing, lock};

/// A part of a snapshot ends with the row that takes it past this size.
const PART_BYTES: usize = 2 * 1024 * 1024;
/// For the entry at which replicas are compared to be applied, and then to be asked for.
const TIME_TO_COMPARE: Duration = Duration::from_secs(10);

pub struct Replica {
    /// Absent while a snapshot takes its place, and once the node has stopped.
    store: Mutex<Option<Arc<Store>>>,
    options: StoreOptions,
    /// Present while a term's actors may read the store. No later leader's entry is applied meanwhile.
    pub(crate) led_by: watch::Sender<Option<LeaderId>>,
    pinned: watch::Sender<Option<Pinned>>,
    receiving: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone)]
struct Pinned {
    index: u64,
    rows: Arc<dyn Disk>,
    since: Instant,
}

/// A snapshot on its way into a store of its own.
pub struct Incoming {
    successor: Successor,
    _turn: OwnedMutexGuard<()>,
}

impl Incoming {
    pub async fn add(self, rows: Rows) -> Result<Self, Fault> {
        blocking(move || self.successor.commit(rows.0).map(|()| self)).await
    }
}

impl Replica {
    /// `options` are those that the store was opened with.
    pub fn new(store: Store, options: StoreOptions) -> Arc<Self> {
        Arc::new(Self {
            store: Mutex::new(Some(Arc::new(store))),
            options,
            led_by: watch::Sender::new(None),
            pinned: watch::Sender::new(None),
            receiving: Arc::default(),
        })
    }

    /// Not to be kept.
    pub(crate) fn store(&self) -> Result<Arc<Store>, Fault> {
        lock(&self.store).clone().ok_or_else(closed)
    }

    pub(crate) fn close(&self) -> Option<Arc<Store>> {
        self.pinned.send_replace(None);
        lock(&self.store).take()
    }

    /// Ends the node.
    pub(crate) fn fail(&self, fault: &Fault) {
        self.store().iter().for_each(|store| store.committer().fail(fault.clone()));
    }

    pub(crate) async fn commit(&self, writes: Vec<Write>) -> Result<(), Fault> {
        let (tell, told) = oneshot::channel();
        self.store()?.committer().commit(writes, |outcome| drop(tell.send(outcome)));
        told.await.map_err(|_| closed())?
    }

    pub(crate) async fn snapshot(&self) -> Result<Arc<dyn Disk>, Fault> {
        let (tell, told) = oneshot::channel();
        self.store()?.committer().snapshot(|outcome| drop(tell.send(outcome)));
        told.await.map_err(|_| closed())?
    }

    /// The rows in parts, of which the last is empty. Only a few are in memory at a time.
    pub(crate) fn parts(self: &Arc<Self>, snapshot: Arc<dyn Disk>) -> mpsc::Receiver<Rows> {
        let ((parts, receiver), this) = (mpsc::channel(1), self.clone());
        tokio::task::spawn_blocking(move || {
            let mut rows = replica::rows(&*snapshot).fuse();
            loop {
                let (mut part, mut bytes) = (Rows::default(), 0);
                while bytes < PART_BYTES {
                    let write = match rows.next() {
                        Some(Ok((key, value))) => Write::put(key, value),
                        Some(Err(fault)) => return this.fail(&fault),
                        None => break,
                    };
                    bytes += write.size() + size_of::<Write>();
                    part.0.push(write);
                }
                if parts.blocking_send(part).is_err() || bytes == 0 {
                    return;
                }
            }
        });
        receiver
    }

    pub(crate) async fn receive(&self) -> Result<Incoming, Fault> {
        let turn = self.receiving.clone().lock_owned().await;
        let (store, options) = (self.store()?, self.options.clone());
        blocking(move || {
            let successor =
                store.begin_successor(&options).map_err(|why| Fault(why.to_string()))?;
            Ok(Incoming { successor, _turn: turn })
        })
        .await
    }

    pub(crate) async fn install(
        &self,
        incoming: Incoming,
        standing: &Standing,
    ) -> Result<(), Fault> {
        let (standing, options) = (put_standing(standing), self.options.clone());
        _ = self.led_by.subscribe().wait_for(Option::is_none).await;
        let mut shared = self.close().ok_or_else(closed)?;
        let store = blocking(move || {
            let Incoming { successor, _turn } = incoming;
            successor.commit(vec![standing])?;
            let store = loop {
                match Arc::try_unwrap(shared) {
                    Ok(store) => break store,
                    Err(still_shared) => shared = still_shared,
                }
                std::thread::sleep(Duration::from_millis(1));
            };
            store.give_way(successor, &options).map_err(|why| Fault(why.to_string()))
        });
        let store = store.await?;
        *lock(&self.store) = Some(Arc::new(store));
        Ok(())
    }

    pub(crate) async fn pin(&self, index: u64) -> Result<(), Fault> {
        let rows = self.snapshot().await?;
        self.pinned.send_replace(Some(Pinned { index, rows, since: Instant::now() }));
        Ok(())
    }

    /// Rows that nobody asks for would keep the store from shrinking.
    pub(crate) fn unpin_if_old(&self) {
        let is_old = |pinned: &mut Pinned| pinned.since.elapsed() > TIME_TO_COMPARE;
        self.pinned.send_if_modified(|pinned| pinned.take_if(is_old).is_some());
    }

    /// Of the rows that were pinned at `index`.
    pub(crate) async fn digest(&self, index: u64) -> Result<String, Fault> {
        let mut watching = self.pinned.subscribe();
        let is_there =
            |pinned: &Option<Pinned>| pinned.as_ref().is_some_and(|at| at.index == index);
        let pinned = timeout(TIME_TO_COMPARE, watching.wait_for(is_there)).await;
        let pinned = pinned.ok().and_then(|pinned| pinned.ok()?.clone());
        let pinned = pinned.ok_or_else(|| Fault("it is too far behind the leader".into()))?;
        self.pinned.send_replace(None);
        blocking(move || replica::digest(&*pinned.rows)).await.inspect_err(|fault| self.fail(fault))
    }
}

pub fn read_standing(store: &Store) -> Result<Option<Standing>, Fault> {
    replica::standing(&*store.disk())?.map(|value| row::from_compact(&value)).transpose()
}

pub fn put_standing(standing: &Standing) -> Write {
    replica::put_standing(row::compact(standing))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Fault> + Send + 'static,
) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work).await.map_err(|_| closed())?
}

fn closed() -> Fault {
    Fault("the store is closed".into())
}
