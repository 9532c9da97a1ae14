//! One connection to one broker, and the questions that a reader asks over it.

use std::fmt;
use std::io::Cursor;
use std::sync::Arc;
use std::time::Duration;

use rskafka::client::SaslConfig;
use rskafka::messenger::Messenger;
use rskafka::protocol::messages::{
    IsolationLevel, ListOffsetsRequest, ListOffsetsRequestPartition, ListOffsetsRequestTopic,
    NORMAL_CONSUMER, ReadVersionedType, RequestBody, WriteVersionedType,
};
use rskafka::protocol::primitives::{Int32, Int64, String_};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::ServerName;

use crate::{Error, REPLY_BYTES, Result};

/// For TCP, TLS and SASL together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Above the 30 s for which a quota can mute a connection.
const REPLY_TIMEOUT: Duration = Duration::from_secs(45);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

/// How to reach a cluster. It has no `Debug`, since that of `SaslConfig` shows the password.
#[derive(Clone)]
pub struct Cluster {
    pub brokers: Vec<Address>,
    pub tls: Option<Arc<ClientConfig>>,
    pub sasl: Option<SaslConfig>,
}

#[derive(Debug, Clone, Copy)]
pub enum OffsetAt {
    Earliest,
    /// After the last record that no open transaction holds back.
    End,
    /// Milliseconds since 1970.
    Time(u64),
}

trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

pub struct Link {
    messenger: Messenger<Box<dyn Stream>>,
    address: Address,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl Cluster {
    pub async fn connect(&self, address: &Address) -> Result<Link> {
        let connected = within(CONNECT_TIMEOUT, self.greet(address)).await;
        Ok(Link { messenger: connected.map_err(|why| why.at(address))?, address: address.clone() })
    }

    /// To the first of `brokers` that answers, beginning with the one at `turn`.
    pub async fn connect_to_any(&self, turn: usize) -> Result<Link> {
        let mut outcome = Err(Error::Passing("it has no brokers".into()));
        for address in self.brokers.iter().cycle().skip(turn).take(self.brokers.len()) {
            outcome = self.connect(address).await;
            if !matches!(outcome, Err(Error::Passing(_))) {
                break;
            }
        }
        outcome
    }

    async fn greet(&self, Address { host, port }: &Address) -> Result<Messenger<Box<dyn Stream>>> {
        let socket = TcpStream::connect((&**host, *port)).await?;
        socket.set_nodelay(true)?;
        let stream: Box<dyn Stream> = match self.tls.clone() {
            None => Box::new(socket),
            Some(tls) => {
                let name = ServerName::try_from(host.clone());
                let name = name.map_err(|why| Error::Tls(why.to_string()))?;
                Box::new(TlsConnector::from(tls).connect(name, socket).await?)
            }
        };
        let mut messenger = Messenger::new(stream, REPLY_BYTES, "botq".into());
        messenger.sync_versions().await?;
        if let Some(sasl) = self.sasl.clone() {
            messenger.do_sasl(sasl).await?;
        }
        Ok(messenger)
    }
}

impl Link {
    /// `None` if the server has none of the request's versions.
    pub(crate) async fn try_ask<R>(&self, request: R) -> Result<Option<R::ResponseBody>>
    where
        R: RequestBody + Send + WriteVersionedType<Vec<u8>>,
        R::ResponseBody: ReadVersionedType<Cursor<Vec<u8>>>,
    {
        let asking = async {
            match self.messenger.request(request).await {
                Ok(reply) => Ok(Some(reply)),
                Err(rskafka::messenger::RequestError::NoVersionMatch { .. }) => Ok(None),
                Err(error) => Err((&error).into()),
            }
        };
        within(REPLY_TIMEOUT, asking).await.map_err(|why| why.at(&self.address))
    }

    pub(crate) async fn ask<R>(&self, request: R) -> Result<R::ResponseBody>
    where
        R: RequestBody + Send + WriteVersionedType<Vec<u8>>,
        R::ResponseBody: ReadVersionedType<Cursor<Vec<u8>>>,
    {
        let too_old = || Error::Unsupported(format!("no fitting version of {:?}", R::API_KEY));
        self.try_ask(request).await?.ok_or_else(|| too_old().at(&self.address))
    }

    /// One for each of `partitions`, which this broker must lead. A time after the last record
    /// gives the end.
    pub async fn offsets(&self, topic: &str, partitions: &[u32], at: OffsetAt) -> Result<Vec<u64>> {
        let list = |timestamp| self.list_offsets(topic, partitions, timestamp);
        let found = match at {
            OffsetAt::Earliest => list(-2).await?,
            OffsetAt::End => list(-1).await?,
            // The end comes first, or records that arrive between the two would be left out.
            OffsetAt::Time(millis) => {
                let (ends, found) = (list(-1).await?, list(millis.cast_signed()).await?);
                found.into_iter().zip(ends).map(|(found, end)| found.or(end)).collect()
            }
        };
        let silent = || Error::Passing("it gave no offset".into()).at(&self.address);
        found.into_iter().collect::<Option<_>>().ok_or_else(silent)
    }

    async fn list_offsets(
        &self,
        topic: &str,
        partitions: &[u32],
        timestamp: i64,
    ) -> Result<Vec<Option<u64>>> {
        let ask_for = |partition: &u32| ListOffsetsRequestPartition {
            partition_index: Int32(partition.cast_signed()),
            timestamp: Int64(timestamp),
            max_num_offsets: Some(Int32(1)),
        };
        let asked = partitions.iter().map(ask_for).collect();
        let request = ListOffsetsRequest {
            replica_id: NORMAL_CONSUMER,
            isolation_level: Some(IsolationLevel::ReadCommitted),
            topics: vec![ListOffsetsRequestTopic {
                name: String_(topic.into()),
                partitions: asked,
            }],
        };
        let mut found = std::collections::BTreeMap::new();
        for answer in self.ask(request).await?.topics.into_iter().flat_map(|it| it.partitions) {
            Error::check(answer.error_code).map_err(|why| why.at(&self.address))?;
            let offset = answer.offset.and_then(|offset| u64::try_from(offset.0).ok());
            found.insert(answer.partition_index.0.cast_unsigned(), offset);
        }
        let left_out = || Error::Passing("it left a partition out".into()).at(&self.address);
        partitions.iter().map(|it| found.get(it).copied().ok_or_else(left_out)).collect()
    }
}

async fn within<T>(patience: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::Passing(format!("no answer within {patience:?}"));
    timeout(patience, work).await.map_err(late)?
}
