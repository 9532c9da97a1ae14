//! Nodes, and what the broker would do with them.

use std::net::TcpListener;
use std::path::Path;
use std::time::{Duration, Instant};

use botq_cluster::{About, Cluster, Node, NodeOptions, Term};
use botq_engine::Fault;
use botq_store::{Documents, OpenError, Store, StoreOptions};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

pub const SECRET: &str = "a secret that is long enough for a test";
pub const LOG_BYTES: u64 = 256 * 1024;
const NOTES: Documents<String> = Documents::new("note");
const PATIENCE: Duration = Duration::from_secs(60);

/// A machine, which keeps its port and its folder while its node is down.
pub struct Host {
    node: Option<Node>,
    port: TcpListener,
    folder: TempDir,
    pub peer: String,
}

impl Host {
    pub fn new() -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap();
        let peer = port.local_addr().unwrap().to_string();
        Self { node: None, port, folder: folder(), peer }
    }

    pub fn data(&self) -> &Path {
        self.folder.path()
    }

    pub fn store(&self) -> Store {
        Store::open(self.data(), &store_options()).unwrap()
    }

    pub fn try_start(&mut self, join: bool, secret: &str) -> Result<(), OpenError> {
        let options = NodeOptions {
            data: self.data().into(),
            peer: self.peer.clone(),
            listener: self.port.try_clone()?,
            secret: secret.into(),
            join,
            log_bytes: LOG_BYTES,
            store: store_options(),
            about: About { url: self.peer.clone(), http_url: String::new(), version: "1".into() },
            keep_files: Box::new(|_| Ok(())),
        };
        Node::start(self.store(), options).map(|node| self.node = Some(node))
    }

    pub fn start(&mut self, join: bool) {
        self.try_start(join, SECRET).unwrap();
    }

    pub fn stop(&mut self) {
        self.node = None;
    }

    pub fn wipe(&mut self) {
        self.stop();
        self.folder = folder();
    }

    pub fn cluster(&self) -> &Cluster {
        self.node.as_ref().unwrap().cluster()
    }
}

/// In memory where there is such a place: no test here cuts the power, and they sync a great deal.
pub fn folder() -> TempDir {
    let has_room = |folder: &TempDir| {
        fs4::available_space(folder.path()).is_ok_and(|bytes| bytes > 1024 * 1024 * 1024)
    };
    TempDir::new_in("/dev/shm").ok().filter(has_room).unwrap_or_else(|| TempDir::new().unwrap())
}

fn store_options() -> StoreOptions {
    StoreOptions { disk_reserve: Some(0), ..StoreOptions::default() }
}

pub struct Group {
    /// First, since a node's term must end before the node does.
    term: Option<(Term, CancellationToken)>,
    pub hosts: Vec<Host>,
    /// What has been acknowledged.
    notes: Vec<String>,
}

impl Group {
    /// The first host has a note from its time as a single node.
    pub fn of(size: usize) -> Self {
        let mut hosts: Vec<_> = (0..size).map(|_| Host::new()).collect();
        write(&hosts[0].store(), "before", 10).unwrap();
        hosts.iter_mut().enumerate().for_each(|(index, host)| host.start(index > 0));
        let mut group = Self { term: None, hosts, notes: vec!["before".into()] };
        for index in 1..size {
            let peer = group.hosts[index].peer.clone();
            group.call(async |cluster| cluster.add(&peer).await).unwrap();
        }
        group.await_voters(size);
        group
    }

    /// The term under way, or else the next of any running node.
    pub fn term(&mut self) -> &Term {
        self.term.take_if(|(_, closing)| closing.is_cancelled());
        let next = || {
            let running = self.hosts.iter().flat_map(|host| &host.node);
            let terms = running.map(|node| {
                Box::pin(async {
                    let closing = CancellationToken::new();
                    (node.cluster().next_term(closing.clone()).await.unwrap(), closing)
                })
            });
            let (term, closing) = run(futures_util::future::select_all(terms)).0;
            term.share(Vec::new());
            (term, closing)
        };
        &self.term.get_or_insert_with(next).0
    }

    /// Sends again, as a client does, what a change of leader cut short.
    pub fn call<T>(
        &mut self,
        call: impl AsyncFn(&Cluster) -> Result<T, botq_protocol::Refusal>,
    ) -> Result<T, botq_protocol::Refusal> {
        let is_final = |outcome: &Result<T, botq_protocol::Refusal>| {
            !outcome.as_ref().is_err_and(|why| why.code == botq_protocol::Code::Unavailable)
        };
        until(|| Some(run(call(&self.term().cluster))).filter(is_final))
    }

    pub fn leader(&mut self) -> usize {
        let this = self.term().cluster.status().this;
        self.hosts.iter().position(|host| host.peer == this).unwrap()
    }

    pub fn follower(&mut self) -> usize {
        (self.leader() + 1) % self.hosts.len()
    }

    pub fn stop(&mut self, index: usize) {
        let peer = &self.hosts[index].peer;
        self.term.take_if(|(term, _)| term.cluster.status().this == *peer);
        self.hosts[index].stop();
    }

    pub fn write(&mut self, count: usize, bytes: usize) {
        for _ in 0..count {
            let name = self.notes.len().to_string();
            until(|| write(&self.term().store, &name, bytes).ok());
            self.notes.push(name);
        }
    }

    pub fn await_voters(&mut self, count: usize) {
        until(|| {
            let members = self.term().cluster.status().members;
            let are_well = members.iter().all(|member| member.is_voter && member.is_reachable);
            (members.len() == count && are_well).then_some(())
        });
    }

    pub fn assert_complete(&self, store: &Store) {
        self.notes.iter().for_each(|name| assert!(has(store, name), "note {name} is lost"));
    }

    /// All that was acknowledged is on `count` identical replicas.
    pub fn assert_alike(&mut self, count: usize) {
        self.await_voters(count);
        let digests: Vec<String> = until(|| {
            let digests = self.call(async |cluster| cluster.compare().await).unwrap();
            digests.into_iter().map(|(_, digest)| digest.ok()).collect()
        });
        assert_eq!(digests, vec![digests[0].clone(); count]);
        let store = self.term().store.clone();
        self.assert_complete(&store);
    }
}

pub fn write(store: &Store, name: &str, bytes: usize) -> Result<(), Fault> {
    store.committer().commit_and_wait(vec![NOTES.put(name, &"x".repeat(bytes))])
}

pub fn has(store: &Store, name: &str) -> bool {
    NOTES.get(&*store.disk(), name).unwrap().is_some()
}

pub fn run<T>(future: impl Future<Output = T>) -> T {
    let runtime: Runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async { tokio::time::timeout(PATIENCE, future).await }).unwrap()
}

#[track_caller]
pub fn until<T>(mut look: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "it has not come about");
        std::thread::sleep(Duration::from_millis(20));
    }
}
