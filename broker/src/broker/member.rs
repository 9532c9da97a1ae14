//! The life of a cluster's node: it follows, leads for a term, and follows again, on the same ports.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use actix::System;
use anyhow::{Context, Result};
use botq_client::local::{ADMIN_TOKEN_FILE, BOT_TOKEN_FILE, read_token};
use botq_cluster::{About, Cluster, Node, NodeOptions, SharedFiles, Term};
use botq_protocol::{Refusal, Time};
use rand::distr::{Alphanumeric, SampleString};
use tokio::net::TcpListener;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::{Ready, listen, open_store, run_actors, store_options};
use crate::door::{Descriptors, Door};
use crate::private_file::write_private;
use crate::service::OwnerTokens;
use crate::tls::{CA_KEY_FILE, Tls};
use crate::{ClusterOptions, Options, follower};

/// For a leader's clients to take their last replies. No successor serves meanwhile.
pub const FAREWELL: Duration = Duration::from_secs(1);
const FOLLOWERS_FAREWELL: Duration = Duration::from_millis(250);
/// Anyone who reaches the peer port can try secrets against its certificate, at leisure.
const SECRET_LETTERS: usize = 32;

/// Bound for the node's whole life. While its role changes, connections wait to be accepted.
struct Ports([std::net::TcpListener; 2]);

impl Ports {
    fn open(&self) -> Result<(TcpListener, TcpListener)> {
        let [wire, http] = self.0.each_ref().map(|port| TcpListener::from_std(port.try_clone()?));
        Ok((wire?, http?))
    }
}

/// What a leader has that a single node has not.
#[derive(Clone, Copy)]
pub struct Seat<'a> {
    pub term: &'a Term,
    ports: &'a Ports,
}

impl Seat<'_> {
    /// Also offers the other nodes what clients need to be the same on all.
    pub fn open(
        self,
        options: &Options,
        tokens: &OwnerTokens,
    ) -> Result<(TcpListener, TcpListener)> {
        let tokens = [(ADMIN_TOKEN_FILE, &tokens.admin), (BOT_TOKEN_FILE, &tokens.bot)];
        let tokens = tokens.into_iter().filter(|(_, token)| !token.is_empty());
        let tokens = tokens.map(|(name, token)| (name.into(), format!("{token}\n")));
        let key = std::fs::read_to_string(options.data.join(CA_KEY_FILE)).ok();
        self.term.share(tokens.chain(key.map(|key| (CA_KEY_FILE.into(), key))).collect());
        self.ports.open()
    }
}

pub fn run(
    options: &mut Options,
    cluster: &ClusterOptions,
    ready: oneshot::Sender<Ready>,
    stop: &CancellationToken,
) -> Result<()> {
    let descriptors = Descriptors::share_out()?;
    let store = open_store(options, descriptors)?;
    // A mistake in these should not found a cluster first.
    Tls::open(options, Time::now())?;
    let ports = Ports([bind(options.listen)?, bind(options.http)?]);
    (options.listen, options.http) = (ports.0[0].local_addr()?, ports.0[1].local_addr()?);
    let new_authority = Arc::new(Notify::new());
    let (data, tell) = (options.data.clone(), new_authority.clone());
    let node_options = NodeOptions {
        data: data.clone(),
        peer: botq_cluster::peer_name(&cluster.peer)?,
        listener: bind(peer_address(cluster)?)?,
        secret: secret(cluster, &data)?,
        join: cluster.join,
        log_bytes: cluster.log_bytes,
        store: store_options(options, descriptors),
        about: About {
            url: advertised(options, cluster, "botq", options.listen),
            http_url: advertised(options, cluster, "http", options.http),
            version: env!("CARGO_PKG_VERSION").into(),
        },
        keep_files: Box::new(move |files| {
            keep(&data, files, &tell).map_err(|why| format!("{why:#}"))
        }),
    };
    let node = Node::start(store, node_options)?;
    let cluster = node.cluster();
    // A node on its own is about to lead, and starts as a single node does.
    let mut ready = Some(ready);
    if let Some(ready) = ready.take_if(|_| !cluster.is_alone()) {
        announce(options, ready);
    }
    while !stop.is_cancelled() {
        let closing = stop.child_token();
        let door = Door::new(descriptors, Tls::open(options, Time::now())?);
        let following = async {
            let doors = ready.is_none().then(|| ports.open()).transpose()?;
            let turn = async {
                tokio::select! {
                    term = cluster.next_term(closing.clone()) => term.map(Some),
                    () = new_authority.notified() => Ok(None),
                    () = stop.cancelled() => Ok(None),
                }
            };
            match doors {
                Some(doors) => Ok(follow(doors, door, cluster, options, turn).await??),
                None => anyhow::Ok(turn.await?),
            }
        };
        let Some(term) = System::new().block_on(following)? else { continue };
        let seat = Some(Seat { term: &term, ports: &ports });
        match run_actors(options, &term.store, descriptors, seat, ready.take(), closing) {
            Err(error) if term.is_lost() => tracing::debug!("deposed while starting: {error:#}"),
            outcome => outcome?,
        }
    }
    Ok(())
}

/// Serves a follower's doors until `turn` comes.
async fn follow<T>(
    (wire, http): (TcpListener, TcpListener),
    door: Door,
    cluster: &Cluster,
    options: &Options,
    turn: impl Future<Output = T>,
) -> Result<T> {
    let stop = CancellationToken::new();
    let serving = follower::serve(wire, http, door, cluster.clone(), options, stop.clone());
    let mut serving = std::pin::pin!(serving);
    let outcome = tokio::select! {
        outcome = turn => outcome,
        ended = &mut serving => return ended.and(Err(anyhow::anyhow!("the ports have closed"))),
    };
    stop.cancel();
    _ = tokio::time::timeout(FOLLOWERS_FAREWELL, serving).await;
    Ok(outcome)
}

fn announce(options: &Options, ready: oneshot::Sender<Ready>) {
    let token = |name| read_token(&options.data.join(name)).unwrap_or_default();
    // If nobody listens, the stop has been asked for too.
    _ = ready.send(Ready {
        address: options.listen,
        http_address: options.http,
        url: options.url("botq", options.listen),
        http_url: options.url("http", options.http),
        tokens: OwnerTokens { admin: token(ADMIN_TOKEN_FILE), bot: token(BOT_TOKEN_FILE) },
        first_user_link: None,
    });
}

fn bind(address: SocketAddr) -> Result<std::net::TcpListener> {
    System::new().block_on(async { Ok(listen(address)?.into_std()?) })
}

fn peer_address(cluster: &ClusterOptions) -> Result<SocketAddr> {
    let found = cluster.listen.map_or_else(|| crate::cli::address(&cluster.peer), Ok);
    found.map_err(|why| Refusal::invalid(format!("--peer {}: {why}", cluster.peer)).into())
}

/// For clients on other machines.
fn advertised(
    options: &Options,
    cluster: &ClusterOptions,
    scheme: &str,
    port: SocketAddr,
) -> String {
    if port.ip().is_unspecified() {
        return format!("{scheme}s://{}:{}", cluster.host(), port.port());
    }
    options.url(scheme, port)
}

fn secret(cluster: &ClusterOptions, data: &Path) -> Result<String> {
    let file = &cluster.secret_file;
    let is_founder = !cluster.join && !botq_cluster::has_log(data);
    let secret = match read_token(file) {
        Err(error) if error.kind() == ErrorKind::NotFound && is_founder => {
            let secret = Alphanumeric.sample_string(&mut rand::rng(), 2 * SECRET_LETTERS);
            write_private(file, &format!("{secret}\n"))?;
            tracing::info!("made {}; the other nodes need a copy", file.display());
            secret
        }
        read => read.with_context(|| {
            format!("cannot read {}; copy it from another node of the cluster", file.display())
        })?,
    };
    // Line ends change as a file travels between systems.
    let secret: String = secret.split_whitespace().collect();
    if secret.len() < SECRET_LETTERS {
        anyhow::bail!(Refusal::invalid(format!(
            "{} must hold at least {SECRET_LETTERS} random letters or digits; the first node of a \
             cluster makes the file if it is missing",
            file.display()
        )));
    }
    Ok(secret)
}

/// Takes over the leader's files.
fn keep(data: &Path, files: SharedFiles, new_authority: &Notify) -> Result<()> {
    for (name, text) in files {
        let path = data.join(&name);
        let is_known = [ADMIN_TOKEN_FILE, BOT_TOKEN_FILE, CA_KEY_FILE].contains(&&*name);
        if is_known && !std::fs::read_to_string(&path).is_ok_and(|kept| kept == text) {
            write_private(&path, &text)?;
            if name == CA_KEY_FILE {
                new_authority.notify_one();
            }
        }
    }
    Ok(())
}
