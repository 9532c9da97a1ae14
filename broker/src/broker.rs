//! Starting and stopping the whole broker.

mod member;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, Arbiter, System};
use anyhow::{Context, ensure};
use botq_protocol::Time;
use botq_protocol::admin::Role;
use botq_store::{Store, StoreOptions};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use self::member::Seat;
use crate::actors::{Couriers, Directory, MonitorActor, Registry, RulesActor};
use crate::door::{Descriptors, Door};
use crate::service::{Access, OwnerTokens, Service, subscribe_stored_rules};
use crate::tls::Tls;
use crate::{Options, http, wire};

/// How long a stop waits for clients to take their last replies.
const FAREWELL: Duration = Duration::from_secs(5);
/// Room for a whole fleet to reconnect at once.
const BACKLOG: u32 = 4096;

/// A running broker, on threads of its own. Dropping it stops it without waiting.
pub struct Broker {
    ready: Ready,
    stop: DropGuard,
    stopped: oneshot::Receiver<anyhow::Result<()>>,
}

struct Ready {
    address: SocketAddr,
    http_address: SocketAddr,
    url: String,
    http_url: String,
    tokens: OwnerTokens,
    first_user_link: Option<String>,
}

impl Broker {
    /// Returns once the store is recovered and both ports take calls.
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let stop = CancellationToken::new();
        let (tell_ready, ready) = oneshot::channel();
        let (tell_stopped, stopped) = oneshot::channel();
        let stopping = stop.clone();
        let stop = stop.drop_guard();
        std::thread::Builder::new().name("botq-system".into()).spawn(move || {
            // Nobody listens if the `Broker` was dropped.
            let _ = tell_stopped.send(run_until_stopped(options, tell_ready, &stopping));
        })?;
        match ready.await {
            Ok(ready) => Ok(Self { ready, stop, stopped }),
            Err(_) => Err(stopped.await?.err().context("the broker stopped while starting")?),
        }
    }

    /// Of the binary protocol.
    pub fn address(&self) -> SocketAddr {
        self.ready.address
    }

    pub fn http_address(&self) -> SocketAddr {
        self.ready.http_address
    }

    /// For clients on this machine: `botq://` or `botqs://`, and an address.
    pub fn url(&self) -> &str {
        &self.ready.url
    }

    pub fn http_url(&self) -> &str {
        &self.ready.http_url
    }

    /// The data folder's token that has at least this role. A node that has yet to join has none.
    pub fn token(&self, role: Role) -> &str {
        if role <= Role::Bot { &self.ready.tokens.bot } else { &self.ready.tokens.admin }
    }

    /// The one-time link that makes the first user, if the broker started without any.
    pub fn first_user_link(&self) -> Option<&str> {
        self.ready.first_user_link.as_deref()
    }

    /// Waits until the broker ends by itself, as it does if it cannot come back from a rule's restart,
    /// or after a storage fault in a cluster.
    pub async fn failed(&mut self) -> anyhow::Error {
        let outcome = (&mut self.stopped).await;
        // A receiver must not be awaited twice.
        self.stopped = oneshot::channel().1;
        outcome
            .ok()
            .and_then(Result::err)
            .unwrap_or_else(|| anyhow::anyhow!("the broker has ended"))
    }

    /// Answers the calls under way, and returns once the data folder is free for another broker.
    pub async fn stop(self) -> anyhow::Result<()> {
        drop(self.stop);
        self.stopped.await?
    }
}

/// A rule restarts the broker by ending one run of it, which closes the store and both ports.
fn run_until_stopped(
    mut options: Options,
    ready: oneshot::Sender<Ready>,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    if let Some(cluster) = options.cluster.clone() {
        return member::run(&mut options, &cluster, ready, stop);
    }
    let mut ready = Some(ready);
    while !stop.is_cancelled() {
        run(&mut options, ready.take(), stop.child_token())?;
    }
    Ok(())
}

fn run(
    options: &mut Options,
    ready: Option<oneshot::Sender<Ready>>,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let descriptors = Descriptors::share_out()?;
    let store = Arc::new(open_store(options, descriptors)?);
    botq_cluster::refuse_member(&options.data, &store)?;
    run_actors(options, &store, descriptors, None, ready, stop)
}

fn store_options(options: &Options, descriptors: Descriptors) -> StoreOptions {
    StoreOptions {
        disk_reserve: options.disk_reserve,
        commit_timeout: options.commit_timeout,
        cached_files: descriptors.cached_files,
    }
}

fn open_store(options: &Options, descriptors: Descriptors) -> anyhow::Result<Store> {
    let store = Store::open(&options.data, &store_options(options, descriptors));
    let is_member = botq_cluster::has_log(&options.data);
    let store = if is_member { store.map_err(botq_cluster::for_member) } else { store };
    store.with_context(|| format!("cannot open {}", options.data.display()))
}

/// From the store's recovery to the stop. A cluster's node does this once for each of its terms.
fn run_actors(
    options: &mut Options,
    store: &Arc<Store>,
    descriptors: Descriptors,
    seat: Option<Seat<'_>>,
    ready: Option<oneshot::Sender<Ready>>,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let door = Door::new(descriptors, Tls::open(options, Time::now())?);
    let system = System::new();
    let arbiters = start_arbiters()?;
    let outcome = system.block_on(serve(options, store, &arbiters, door, seat, ready, stop));
    for arbiter in arbiters {
        arbiter.stop();
        ensure!(arbiter.join().is_ok(), "a thread of the broker panicked");
    }
    // With the runtime go the last actors, so that the store closes here and now.
    drop(system);
    outcome
}

async fn serve(
    options: &mut Options,
    store: &Arc<Store>,
    arbiters: &[Arbiter],
    door: Door,
    seat: Option<Seat<'_>>,
    ready: Option<oneshot::Sender<Ready>>,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let arbiters: Vec<_> = arbiters.iter().map(Arbiter::handle).collect();
    let directory = Arc::new(Directory::default());
    // A queue deals with what fell due in the downtime as soon as it starts.
    subscribe_stored_rules(store, &directory.subscriptions)?;
    let recovered = Registry::recover(store.clone(), arbiters.clone(), &directory);
    // An actor dropped before its first turn starts then, and panics for want of a runtime.
    tokio::task::yield_now().await;
    let registry = recovered?;
    let (access, tokens) = Access::open(options, store, directory.clone()).await?;
    let (wire_listener, http_listener) = match seat {
        Some(seat) => seat.open(options, &tokens)?,
        None => (listen(options.listen)?, listen(options.http)?),
    };
    let (address, http_address) = (wire_listener.local_addr()?, http_listener.local_addr()?);
    // A restart comes back on these ports, even if the system chose them.
    (options.listen, options.http) = (address, http_address);
    let couriers = stop.clone().run_until_cancelled_owned(Couriers::run(directory.clone()));
    let service = Arc::new(
        Service::new(store.clone(), access, registry, directory, options, door, stop.clone())?
            .in_term(seat.map(|seat| seat.term)),
    );

    let first_user_link = service.first_user_link();
    let _monitors = MonitorActor(service.clone()).start();
    let tasks = TaskTracker::new();
    tasks.spawn_local(service.clone().start_upkeep(options).await?);
    tasks.spawn_local(service.clone().run_imports()?);
    tasks.spawn_local(service.clone().run_exports());
    tasks.spawn_local(couriers);
    tasks.spawn_local(service.clone().oversee());
    tasks.spawn_local(service.clone().run_outbox());
    tasks.spawn_local(service.clone().write_logs());
    tasks.spawn_local(service.clone().run_shipping());
    tasks.spawn_local(service.clone().run_sources());
    let _rules = RulesActor(service.clone()).start();
    tasks.spawn_local(wire::serve(wire_listener, service.clone(), arbiters, tasks.clone()));
    tasks.spawn_local(http::serve(http_listener, service));
    tasks.close();
    let (url, http_url) = (options.url("botq", address), options.url("http", http_address));
    if let Some(ready) = ready {
        // If nobody listens, `stop` has been cancelled too.
        let _ = ready.send(Ready { address, http_address, url, http_url, tokens, first_user_link });
    }

    stop.cancelled().await;
    let farewell = if seat.is_some() { member::FAREWELL } else { FAREWELL };
    if tokio::time::timeout(farewell, tasks.wait()).await.is_err() {
        tracing::warn!("stopping although some clients have not taken their replies");
    }
    Ok(())
}

/// One core is left to the committer and fjall, which every reply waits for.
fn start_arbiters() -> std::io::Result<Vec<Arbiter>> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let start = |_| Arbiter::builder().name(|_, _| "botq-queues".into()).try_build();
    (0..cores.saturating_sub(1).max(1)).map(start).collect()
}

fn listen(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let bind = || {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this option would let two programs share the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        socket.listen(BACKLOG)
    };
    bind().with_context(|| format!("cannot listen on {address}; is another program using it?"))
}
