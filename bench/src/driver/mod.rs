//! One driver for each system. All take the same batches, and send each in one write.

mod beanstalkd;
mod botq;
mod http;
mod link;
mod nats;
mod postgres;
mod python;
mod redis;

use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;

pub use beanstalkd::Beanstalkd;
pub use botq::{Botq, RARE_TAG};
pub use http::Http;
pub use nats::Nats;
pub use postgres::Postgres;
pub use python::Python;
pub use redis::Redis;

use crate::items::{Items, Outcome};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum System {
    Botq,
    /// botq, as a cluster of three nodes
    Replicas,
    /// botq, through its HTTP API
    Http,
    /// botq, through its Python package
    Python,
    Redis,
    Beanstalkd,
    Nats,
    #[value(alias = "postgresql")]
    Postgres,
}

impl System {
    pub fn is_botq(self) -> bool {
        matches!(self, Self::Botq | Self::Replicas | Self::Http | Self::Python)
    }
}

#[derive(Clone)]
pub enum Address {
    /// The broker that a botq client finds by itself.
    Environment,
    /// A server on loopback. Only botq has a token.
    Local { port: u16, token: String },
}

/// An item that came out.
pub struct Taken<Handle> {
    /// The same as `add` gave.
    pub id: u64,
    pub body: Bytes,
    pub handle: Handle,
}

pub trait Driver: Sized + Send + 'static {
    /// What names a lock when it is settled.
    type Handle: Send;

    /// Whether `settle` can fail and defer. If not it is only asked to complete.
    const TAKES_SETBACKS: bool = false;

    /// Opens one connection, to be used by `tasks` tasks at once.
    fn connect(address: &Address, tasks: usize) -> impl Future<Output = Result<Vec<Self>>> + Send;

    /// Makes a queue for `items`, unless it exists.
    fn create(&mut self, queue: &str, items: &Items) -> impl Future<Output = Result<()>> + Send;

    /// Adds the items with these numbers, and gives their ids.
    fn add(
        &mut self,
        queue: &str,
        items: &Items,
        numbers: &[u64],
    ) -> impl Future<Output = Result<Vec<u64>>> + Send;

    /// Locks up to `max` items, waiting about `wait` for the first.
    fn lock(
        &mut self,
        queue: &str,
        max: usize,
        wait: Duration,
    ) -> impl Future<Output = Result<Vec<Taken<Self::Handle>>>> + Send;

    /// Ends one or more locks.
    fn settle(
        &mut self,
        queue: &str,
        locks: Vec<(Self::Handle, Outcome)>,
    ) -> impl Future<Output = Result<()>> + Send;
}
