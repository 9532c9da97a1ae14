//! The address of a caller whose request another node has relayed. Sign-ins are limited by address,
//! so it counts only with that node's word under the cluster's secret.

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{HeaderMap, HeaderValue};
use botq_cluster::Cluster;
use sha2::{Digest, Sha256};

const HEADER: &str = "botq-forwarded-for";

pub fn mark(cluster: &Cluster, headers: &mut HeaderMap, from: SocketAddr) {
    let word = format!("{from} {}", cluster.vouch(&from.to_string()));
    headers.insert(HEADER, HeaderValue::try_from(word).expect("an address and digits are ASCII"));
}

pub fn caller(cluster: &Cluster, headers: &HeaderMap) -> Option<SocketAddr> {
    let (from, word) = headers.get(HEADER)?.to_str().ok()?.split_once(' ')?;
    from.parse().ok().filter(|_| is_same_secret(word, &cluster.vouch(from)))
}

/// A layer on the leader.
pub async fn note_caller(State(cluster): State<Cluster>, mut request: Request) -> Request {
    if let Some(from) = caller(&cluster, request.headers()) {
        request.extensions_mut().insert(ConnectInfo(from));
    }
    request
}

/// By their hashes, so that the time taken tells nothing of either.
pub fn is_same_secret(one: &str, other: &str) -> bool {
    Sha256::digest(one) == Sha256::digest(other)
}
