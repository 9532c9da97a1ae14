//! Raft's state machine: committed entries go through the store's own committer, on every node alike.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use botq_engine::Fault;
use botq_store::{Disk, Write};
use futures_util::{Stream, TryStreamExt};
use openraft::storage::{ApplyResponder, EntryResponder, RaftStateMachine};
use openraft::type_config::alias::{SnapshotOf, StoredMembershipOf};
use openraft::{EntryPayload, RaftSnapshotBuilder, Snapshot, StoredMembership};

use crate::replica::{Incoming, Replica, put_standing, read_standing};
use crate::types::{Command, LogId, Standing, Types, rows_of, size_of_entry};

const COMMIT_BYTES: usize = 8 * 1024 * 1024;
/// Nobody waits for a follower's store, so it gathers entries for this long to share an fsync.
const FOLLOWERS_PAUSE: Duration = Duration::from_millis(20);

/// The store is its own snapshot, so none is written down or held until a node needs one.
pub enum SnapshotRows {
    Promised,
    Outgoing(Arc<dyn Disk>),
    Incoming(Box<Incoming>),
}

pub struct Machine {
    replica: Arc<Replica>,
    standing: Standing,
    has_promised: bool,
}

#[derive(Default)]
struct Batch {
    writes: Vec<Write>,
    bytes: usize,
    waiting: Vec<ApplyResponder<Types>>,
}

impl Machine {
    pub fn new(replica: Arc<Replica>) -> Result<Self, Fault> {
        let standing = read_standing(&*replica.store()?)?.unwrap_or_default();
        Ok(Self { replica, standing, has_promised: false })
    }

    async fn commit(&self, batch: &mut Batch) -> io::Result<()> {
        let Batch { mut writes, bytes, waiting } = std::mem::take(batch);
        if bytes > 0 {
            writes.push(put_standing(&self.standing));
            self.replica.commit(writes).await.map_err(io::Error::other)?;
        }
        waiting.into_iter().for_each(|responder| responder.send(()));
        Ok(())
    }

    async fn take_in(&self, rows: SnapshotRows) -> Result<Incoming, Fault> {
        let cut_short = || Fault("the snapshot lacks rows".into());
        let mut parts = match rows {
            SnapshotRows::Incoming(incoming) => return Ok(*incoming),
            SnapshotRows::Outgoing(rows) => self.replica.parts(rows),
            SnapshotRows::Promised => return Err(cut_short()),
        };
        let mut incoming = self.replica.receive().await?;
        loop {
            match parts.recv().await.ok_or_else(cut_short)? {
                part if part.0.is_empty() => return Ok(incoming),
                part => incoming = incoming.add(part).await?,
            }
        }
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = SnapshotRows;
    type SnapshotBuilder = Promise;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, StoredMembershipOf<Types>)> {
        Ok((self.standing.last_log_id, self.standing.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        let (mut batch, mut led_by) = (Batch::default(), self.replica.led_by.subscribe());
        while let Some((entry, responder)) = entries.try_next().await? {
            let id = entry.log_id;
            _ = led_by.wait_for(|leader| leader.is_none_or(|leader| id.leader_id <= leader)).await;
            self.standing.last_log_id = Some(id);
            batch.bytes += size_of_entry(&entry);
            batch.writes.extend(rows_of(&entry).into_iter().flat_map(|rows| &rows.0).cloned());
            match entry.payload {
                EntryPayload::Membership(members) => {
                    self.standing.last_membership = StoredMembership::new(Some(id), members);
                }
                EntryPayload::Normal(Command::Compare) => {
                    self.commit(&mut batch).await?;
                    self.replica.pin(id.index).await.map_err(io::Error::other)?;
                }
                _ => {}
            }
            batch.waiting.extend(responder);
            if batch.bytes >= COMMIT_BYTES {
                self.commit(&mut batch).await?;
            }
        }
        let was_small = (1..COMMIT_BYTES / 4).contains(&batch.bytes);
        self.commit(&mut batch).await?;
        if was_small {
            _ = tokio::time::timeout(FOLLOWERS_PAUSE, led_by.wait_for(Option::is_some)).await;
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Promise {
        self.has_promised = true;
        Promise(self.standing.clone())
    }

    async fn install_snapshot(
        &mut self,
        standing: &Standing,
        rows: SnapshotRows,
    ) -> io::Result<()> {
        let incoming = self.take_in(rows).await.map_err(io::Error::other)?;
        self.replica.install(incoming, standing).await.map_err(io::Error::other)?;
        (self.standing, self.has_promised) = (standing.clone(), true);
        tracing::info!("installed a snapshot from the leader");
        Ok(())
    }

    /// The rows as they are now, which covers all that was promised.
    async fn get_current_snapshot(
        &mut self,
    ) -> io::Result<Option<SnapshotOf<Types, SnapshotRows>>> {
        if !self.has_promised {
            return Ok(None);
        }
        let rows = self.replica.snapshot().await.map_err(io::Error::other)?;
        Ok(Some(Snapshot { meta: self.standing.clone(), snapshot: SnapshotRows::Outgoing(rows) }))
    }
}

/// That the store has all entries up to here on disk, so that the log can drop them.
pub struct Promise(Standing);

impl RaftSnapshotBuilder<Types> for Promise {
    type SnapshotData = SnapshotRows;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, SnapshotRows>> {
        Ok(Snapshot { meta: self.0.clone(), snapshot: SnapshotRows::Promised })
    }
}
