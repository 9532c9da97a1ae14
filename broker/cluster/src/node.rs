//! Starting and stopping a node, which has a thread of its own so that no load delays its heartbeats.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use botq_store::{OpenError, Store, StoreOptions};
use openraft::{Config, SnapshotPolicy};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::cluster::Shared;
use crate::machine::Machine;
use crate::network::{self, Identity, Network, Tls};
use crate::replica::{Replica, read_standing};
use crate::types::{Metrics, Raft};
use crate::upkeep::{self, KeepFiles};
use crate::{About, Cluster, folder};

/// A follower votes for nobody else for this long after its leader's last word, and stands itself
/// after a further wait of between the two. So a leader is replaced in 1.3 to 1.8 s.
pub const LONGEST_TIMEOUT_MILLIS: u64 = 900;
const SHORTEST_TIMEOUT_MILLIS: u64 = 400;
const HEARTBEAT_MILLIS: u64 = 100;

pub struct NodeOptions {
    pub data: PathBuf,
    /// Where the other nodes reach `listener`.
    pub peer: String,
    pub listener: std::net::TcpListener,
    pub secret: String,
    /// A folder that is no member yet waits to be added, instead of founding a cluster.
    pub join: bool,
    /// How much of the log is kept for nodes that lag.
    pub log_bytes: u64,
    /// What the store was opened with.
    pub store: StoreOptions,
    pub about: About,
    /// Called with what a new leader [shares](crate::Term::share). It may block.
    pub keep_files: KeepFiles,
}

/// Dropping it hands over the lead and closes the store. Its last term must have been dropped.
pub struct Node {
    cluster: Cluster,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl Node {
    /// Blocks until the log is checked.
    pub fn start(store: Store, options: NodeOptions) -> Result<Self, OpenError> {
        let tls = Tls::new(&options.secret).map_err(io::Error::other)?;
        let log = folder::enter(&store, &options)?;
        let NodeOptions { peer, listener, log_bytes, about, keep_files, .. } = options;
        let (id, replica) = (log.id(), Replica::new(store, options.store));
        let machine = Machine::new(replica.clone())?;
        let standing = read_standing(&*replica.store()?)?.unwrap_or_default();
        let is_member = standing.last_membership.nodes().next().is_some();
        let network = Network { identity: Arc::new(Identity { id, about, tls }), replica };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (cluster, listener) = runtime.block_on(async {
            let raft = Raft::new(id, config(), network.clone(), log.clone(), machine).await;
            let shared = Shared {
                peer,
                raft: raft
                    .map_err(|why| folder::needs_replacing(format!("cannot resume: {why}")))?,
                log,
                network,
                runtime: runtime.handle().clone(),
                leader: watch::Sender::new(None),
                failure: watch::Sender::new(None),
                heard: Default::default(),
                files: Default::default(),
                files_from: Default::default(),
                leading: Default::default(),
                closing: Default::default(),
                successor: Default::default(),
                changing: Default::default(),
                comparing: Default::default(),
            };
            // The metrics are blank until Raft has run, and callers go by the members at once.
            let is_shown = |now: &Metrics| !is_member || now.membership_config.nodes().count() > 0;
            _ = shared.raft.wait(Some(network::PATIENCE)).metrics(is_shown, "the members").await;
            listener.set_nonblocking(true)?;
            Ok::<_, OpenError>((Cluster(Arc::new(shared)), TcpListener::from_std(listener)?))
        })?;
        let stop = CancellationToken::new();
        let (running, stopping) = (cluster.clone(), stop.clone());
        let thread = std::thread::Builder::new().name("botq-raft".into()).spawn(move || {
            runtime.spawn(network::serve(listener, running.clone()));
            runtime.spawn(upkeep::run(running.clone(), log_bytes, keep_files));
            runtime.block_on(async {
                stopping.cancelled().await;
                running.resign().await;
            });
            drop(runtime);
            running.0.log.close();
            running.0.network.replica.close();
        })?;
        Ok(Self { cluster, stop, thread: Some(thread) })
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.stop.cancel();
        // A panic there has been reported already.
        _ = self.thread.take().map(JoinHandle::join);
    }
}

fn config() -> Arc<Config> {
    let config = Config {
        cluster_name: "botq".into(),
        election_timeout_min: SHORTEST_TIMEOUT_MILLIS,
        election_timeout_max: LONGEST_TIMEOUT_MILLIS,
        heartbeat_interval: HEARTBEAT_MILLIS,
        heartbeat_min_interval: Some(HEARTBEAT_MILLIS / 2),
        enable_pre_vote: Some(true),
        // A leader that can send but not hear falls silent, so that the others can replace it.
        quorum_loss_probe_interval: Some(2 * LONGEST_TIMEOUT_MILLIS),
        backoff: Some("20ms ...300ms".into()),
        max_payload_entries: 4096,
        // The log is cut by its bytes and its age, which openraft does not know.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: u64::MAX,
        // Each part of a snapshot has a time limit of its own.
        install_snapshot_timeout: 7 * 24 * 3600 * 1000,
        // A node that was put back to an older copy of its folder must not bring the leader down.
        allow_log_reversion: Some(true),
        ..Config::default()
    };
    Arc::new(config.validate().expect("the timeouts fit each other"))
}
