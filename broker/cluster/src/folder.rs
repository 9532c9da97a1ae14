//! How a data folder enters and leaves a cluster.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use botq_engine::Fault;
use botq_store::verify::{self, Contents};
use botq_store::{Damage, OpenError, Store, replica, sync_folder};
use openraft::{LogIdOptionExt, Membership, StoredMembership};

use crate::NodeOptions;
use crate::log::{self, Log};
use crate::replica::{put_standing, read_standing};
use crate::types::{LeaderId, LogId, Peer, Standing, rows_of};

fn log_folder(data: &Path) -> PathBuf {
    data.join("raft")
}

/// Whether the folder has been run as a cluster's node.
pub fn has_log(data: &Path) -> bool {
    log_folder(data).exists()
}

pub fn needs_replacing(problem: impl Display) -> Fault {
    Fault(format!(
        "{problem}. Nothing was changed. While the cluster has a majority, start this node with \
         --join on an empty folder and run `botq admin cluster replace`; if it has not, copy what \
         can be saved with `botq admin salvage`"
    ))
}

/// The store's own advice on damage, to restore or salvage, is not the best for a member.
pub fn for_member(error: impl Into<OpenError>) -> OpenError {
    match error.into() {
        OpenError::Damaged(damage) => needs_replacing(damage).into(),
        other => other,
    }
}

/// Opens the log. Unless the folder is a member already, or is to join, it founds a cluster.
pub fn enter(store: &Store, options: &NodeOptions) -> Result<Log, OpenError> {
    let (folder, is_member) = (log_folder(&options.data), read_standing(store)?.is_some());
    if is_member && !folder.try_exists()? {
        return Err(for_member(Damage::missing(&folder)));
    }
    if options.join && !is_member && replica::rows(&*store.disk()).next().is_some() {
        return Err(OpenError::Unfit(format!(
            "{} has data, which a cluster would replace with its own; to join, name an empty \
             folder, or leave out --join to found a cluster with this data",
            options.data.display()
        )));
    }
    let log = Log::open(&folder, options.log_bytes).map_err(for_member)?;
    if !is_member && !options.join && log.is_blank() {
        // As if a first entry had been applied and purged: all who join then start from a snapshot,
        // which has the rows that were here before.
        let id = log.id();
        let first = Some(LogId::new(LeaderId { term: 0, node_id: id }, 0));
        let nodes = BTreeMap::from([(id, Peer { address: options.peer.clone(), replaces: None })]);
        let members = Membership::from(nodes);
        let last_membership = StoredMembership::new(first, members);
        let standing = Standing { last_log_id: first, last_membership };
        store.committer().commit_and_wait(vec![put_standing(&standing)])?;
        tracing::info!("founded a cluster");
    }
    Ok(log)
}

/// A member that ran alone would answer with old rows, and part from its cluster for good.
pub fn refuse_member(data: &Path, store: &Store) -> Result<(), OpenError> {
    if read_standing(store)?.is_none() && !has_log(data) {
        return Ok(());
    }
    Err(OpenError::Unfit(format!(
        "{} belongs to a node of a cluster; start it with --peer and --cluster-secret, or take it \
         out of its cluster for good with `botq admin detach`",
        data.display()
    )))
}

/// Checks every byte of the log, if there is one.
pub fn verify_log(data: &Path) -> Result<(), OpenError> {
    if has_log(data) {
        log::Contents::check(&log_folder(data)).map_err(for_member)?;
    }
    Ok(())
}

/// Makes a stopped member's folder a single node's. It applies its whole log first, since any entry
/// may have been acknowledged. After a crash it can be run again.
pub fn detach(data: &Path) -> Result<Contents, OpenError> {
    let (store, folder) = (Store::open_existing(data)?, log_folder(data));
    if let Some(mut standing) = read_standing(&store)? {
        let (log, _) = log::Contents::check(&folder).map_err(for_member)?;
        if log.state.purged.next_index() > standing.last_log_id.next_index() {
            return Err(needs_replacing("the store is older than the start of the log").into());
        }
        for index in standing.last_log_id.next_index()..log.end() {
            for entry in log.read(index..index + 1)? {
                standing.last_log_id = Some(entry.log_id);
                let mut writes = rows_of(&entry).map_or(Vec::new(), |rows| rows.0.clone());
                writes.push(put_standing(&standing));
                store.committer().commit_and_wait(writes)?;
            }
        }
        store.committer().commit_and_wait(vec![replica::leave()])?;
    } else if !has_log(data) {
        return Err(OpenError::Unfit(format!("{} is in no cluster", data.display())));
    }
    std::fs::remove_dir_all(folder)?;
    sync_folder(data)?;
    Ok(verify::structure(&store.disk())?)
}
