//! A topic's partitions, their leaders, and the id by which a topic that was made anew is told.

use std::io::{Cursor, Read};

use rskafka::protocol::api_key::ApiKey;
use rskafka::protocol::api_version::{ApiVersion, ApiVersionRange};
use rskafka::protocol::error::Error as Code;
use rskafka::protocol::messages::*;
use rskafka::protocol::primitives::*;
use rskafka::protocol::traits::{ReadError, ReadType, WriteType};

use crate::{Address, Error, Link, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Topic {
    pub cluster_id: Option<String>,
    /// From Kafka 2.8 on.
    pub id: Option<[u8; 16]>,
    /// By partition. Absent while one has no leader.
    pub leaders: Vec<Option<Address>>,
}

/// Version 10 is the first with topic ids. rskafka stops at 4.
struct WithId<'a>(&'a str);

#[derive(Default)]
struct Reply {
    /// Node, host and port.
    brokers: Vec<(i32, String, i32)>,
    cluster_id: Option<String>,
    topics: Vec<Listed>,
}

struct Listed {
    error: Option<Code>,
    id: [u8; 16],
    /// Each with the node that leads it.
    partitions: Vec<(i32, i32)>,
}

impl Link {
    /// Never has Kafka make the topic.
    pub async fn topic(&self, name: &str) -> Result<Topic> {
        let reply = match self.try_ask(WithId(name)).await? {
            Some(reply) => reply,
            None => {
                let topics = Some(vec![MetadataRequestTopic { name: String_(name.into()) }]);
                let allow_auto_topic_creation = Some(Boolean(false));
                self.ask(MetadataRequest { topics, allow_auto_topic_creation }).await?.into()
            }
        };
        let Reply { brokers, cluster_id, mut topics } = reply;
        let Listed { error, id, mut partitions } = topics.pop().ok_or(Error::UnknownTopic)?;
        Error::check(error)?;
        partitions.sort_unstable();
        if partitions.is_empty() || !partitions.iter().zip(0..).all(|(it, index)| it.0 == index) {
            return Err(Error::Passing("Kafka lists only some of the partitions".into()));
        }
        let leader = |(_, node): &(i32, i32)| {
            let (_, host, port) = brokers.iter().find(|broker| broker.0 == *node)?;
            Some(Address { host: host.clone(), port: u16::try_from(*port).ok()? })
        };
        let leaders = partitions.iter().map(leader).collect();
        Ok(Topic { cluster_id, id: Some(id).filter(|id| *id != [0; 16]), leaders })
    }
}

impl From<MetadataResponse> for Reply {
    fn from(old: MetadataResponse) -> Self {
        let listed = |topic: MetadataResponseTopic| {
            let partitions =
                topic.partitions.iter().map(|it| (it.partition_index.0, it.leader_id.0));
            Listed { error: topic.error, id: [0; 16], partitions: partitions.collect() }
        };
        Self {
            brokers: old
                .brokers
                .into_iter()
                .map(|it| (it.node_id.0, it.host.0, it.port.0))
                .collect(),
            cluster_id: old.cluster_id.and_then(|id| id.0),
            topics: old.topics.into_iter().map(listed).collect(),
        }
    }
}

impl RequestBody for WithId<'_> {
    type ResponseBody = Reply;
    const API_KEY: ApiKey = ApiKey::Metadata;
    const API_VERSION_RANGE: ApiVersionRange =
        ApiVersionRange::new(ApiVersion(Int16(10)), ApiVersion(Int16(10)));
    const FIRST_TAGGED_FIELD_IN_REQUEST_VERSION: ApiVersion = ApiVersion(Int16(9));
}

impl WriteVersionedType<Vec<u8>> for WithId<'_> {
    fn write_versioned(
        &self,
        out: &mut Vec<u8>,
        _: ApiVersion,
    ) -> std::result::Result<(), WriteVersionedError> {
        // One topic, with no id.
        out.push(2);
        out.extend([0; 16]);
        CompactStringRef(self.0).write(out)?;
        // Its tags; no creation; neither list of allowed operations; the request's tags.
        out.extend([0; 5]);
        Ok(())
    }
}

type Input = Cursor<Vec<u8>>;
type Parsed<T> = std::result::Result<T, ReadError>;

/// An array of structs, each of which ends in tags.
fn structs<T>(input: &mut Input, read: impl Fn(&mut Input) -> Parsed<T>) -> Parsed<Vec<T>> {
    let count = UnsignedVarint::read(input)?.0.saturating_sub(1);
    (0..count).map(|_| read(input).and_then(|it| TaggedFields::read(input).map(|_| it))).collect()
}

fn read_partition(input: &mut Input) -> Parsed<(i32, i32)> {
    let _error = Int16::read(input)?;
    let (index, leader, _epoch) = (Int32::read(input)?, Int32::read(input)?, Int32::read(input)?);
    for _replicas in ["all", "in sync", "offline"] {
        CompactArray::<Int32>::read(input)?;
    }
    Ok((index.0, leader.0))
}

fn read_topic(input: &mut Input) -> Parsed<Listed> {
    let (error, _name) = (Code::new(Int16::read(input)?.0), CompactNullableString::read(input)?);
    let mut id = [0; 16];
    input.read_exact(&mut id)?;
    let (_is_internal, partitions) = (Boolean::read(input)?, structs(input, read_partition)?);
    let _operations = Int32::read(input)?;
    Ok(Listed { error, id, partitions })
}

impl ReadVersionedType<Input> for Reply {
    fn read_versioned(
        input: &mut Input,
        _: ApiVersion,
    ) -> std::result::Result<Self, ReadVersionedError> {
        let _throttle = Int32::read(input)?;
        let brokers = structs(input, |input| {
            let broker =
                (Int32::read(input)?.0, CompactString::read(input)?.0, Int32::read(input)?.0);
            CompactNullableString::read(input).map(|_rack| broker)
        })?;
        let (cluster_id, _controller) =
            (CompactNullableString::read(input)?.0, Int32::read(input)?);
        let topics = structs(input, read_topic)?;
        // The allowed operations and the tags are of no use here.
        input.set_position(input.get_ref().len() as u64);
        Ok(Self { brokers, cluster_id, topics })
    }
}
