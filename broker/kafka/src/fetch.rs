//! One fetch from all the partitions that a broker leads.

use std::io::Cursor;

use bytes::{Buf, BufMut, Bytes, TryGetError};
use rskafka::protocol::api_key::ApiKey;
use rskafka::protocol::api_version::{ApiVersion, ApiVersionRange};
use rskafka::protocol::error::Error as Code;
use rskafka::protocol::messages::{
    ReadVersionedError, ReadVersionedType, RequestBody, WriteVersionedError, WriteVersionedType,
};
use rskafka::protocol::primitives::{Int16, String_};
use rskafka::protocol::traits::WriteType;

use crate::{Error, Link, Records, Result};

/// Kafka sends a first batch whole even if it is above these two.
const FETCH_BYTES: i32 = 8 * 1024 * 1024;
const PARTITION_BYTES: i32 = 1024 * 1024;
const WAIT_MILLIS: i32 = 500;
const READ_COMMITTED: i8 = 1;

/// What one partition gave.
pub struct Fetched {
    pub partition: u32,
    /// As [`OffsetAt::End`](crate::OffsetAt::End).
    pub end: u64,
    pub records: Result<Records>,
}

struct Fetch<'a> {
    topic: &'a str,
    offsets: &'a [(u32, u64)],
}

/// Read later, so that the records need no copy.
struct Reply {
    version: i16,
    body: Bytes,
}

impl Link {
    /// Waits up to half a second for records. `offsets` are by partition, and the first of them that
    /// has a batch gets it however large it is, so they should take turns.
    pub async fn fetch(&self, topic: &str, offsets: &[(u32, u64)]) -> Result<Vec<Fetched>> {
        let Reply { version, mut body } = self.ask(Fetch { topic, offsets }).await?;
        let _throttle = body.try_get_i32()?;
        if version >= 7 {
            Error::check(Code::new(body.try_get_i16()?))?;
            let _session = body.try_get_i32()?;
        }
        let asked = std::collections::BTreeMap::from_iter(offsets.iter().copied());
        let mut fetched = Vec::with_capacity(offsets.len());
        for _ in 0..body.try_get_i32()? {
            let name_bytes = body.try_get_i16()?;
            take(&mut body, name_bytes.into())?;
            for _ in 0..body.try_get_i32()? {
                let (partition, error) = (body.try_get_u32()?, Code::new(body.try_get_i16()?));
                let (high_mark, stable) = (body.try_get_i64()?, body.try_get_i64()?);
                let _log_start = if version >= 5 { body.try_get_i64()? } else { 0 };
                let aborted = (0..body.try_get_i32()?)
                    .map(|_| Ok((body.try_get_i64()?, body.try_get_i64()?)))
                    .collect::<Result<_>>()?;
                let batch_bytes = body.try_get_i32()?;
                let batches = take(&mut body, batch_bytes.into())?.unwrap_or_default();
                let end = u64::try_from(if stable < 0 { high_mark } else { stable }).unwrap_or(0);
                fetched.extend(asked.get(&partition).map(|&offset| {
                    let records =
                        Error::check(error).map(|()| Records::new(batches, aborted, offset));
                    Fetched { partition, end, records }
                }));
            }
        }
        Ok(fetched)
    }
}

/// A negative length stands for null.
pub(crate) fn take(
    input: &mut Bytes,
    length: i64,
) -> std::result::Result<Option<Bytes>, TryGetError> {
    match usize::try_from(length) {
        Err(_) => Ok(None),
        Ok(requested) if requested > input.len() => {
            Err(TryGetError { requested, available: input.len() })
        }
        Ok(length) => Ok(Some(input.split_to(length))),
    }
}

impl RequestBody for Fetch<'_> {
    type ResponseBody = Reply;
    const API_KEY: ApiKey = ApiKey::Fetch;
    /// Version 4 brought transactions, and 10 zstd.
    const API_VERSION_RANGE: ApiVersionRange =
        ApiVersionRange::new(ApiVersion(Int16(4)), ApiVersion(Int16(10)));
    const FIRST_TAGGED_FIELD_IN_REQUEST_VERSION: ApiVersion = ApiVersion(Int16(12));
}

impl WriteVersionedType<Vec<u8>> for Fetch<'_> {
    fn write_versioned(
        &self,
        out: &mut Vec<u8>,
        ApiVersion(Int16(version)): ApiVersion,
    ) -> std::result::Result<(), WriteVersionedError> {
        let (no_replica, least_bytes) = (-1, 1);
        for field in [no_replica, WAIT_MILLIS, least_bytes, FETCH_BYTES] {
            out.put_i32(field);
        }
        out.put_i8(READ_COMMITTED);
        if version >= 7 {
            // No fetch session: its id, and its epoch.
            out.put_i32(0);
            out.put_i32(-1);
        }
        out.put_i32(1);
        String_(self.topic.into()).write(out)?;
        out.put_u32(self.offsets.len() as u32);
        for &(partition, offset) in self.offsets {
            out.put_u32(partition);
            if version >= 9 {
                // Any leader epoch.
                out.put_i32(-1);
            }
            out.put_u64(offset);
            if version >= 5 {
                // The log's start, which only a replica gives.
                out.put_i64(-1);
            }
            out.put_i32(PARTITION_BYTES);
        }
        if version >= 7 {
            // No topics for a session to forget.
            out.put_i32(0);
        }
        Ok(())
    }
}

impl ReadVersionedType<Cursor<Vec<u8>>> for Reply {
    fn read_versioned(
        input: &mut Cursor<Vec<u8>>,
        ApiVersion(Int16(version)): ApiVersion,
    ) -> std::result::Result<Self, ReadVersionedError> {
        let (start, whole) = (input.position() as usize, std::mem::take(input).into_inner());
        Ok(Self { version, body: Bytes::from(whole).slice(start..) })
    }
}
