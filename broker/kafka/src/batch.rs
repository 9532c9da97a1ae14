//! Record batches, as <https://kafka.apache.org/documentation/#recordbatch> lays them out.

use std::collections::BTreeSet;

use bytes::{Buf, Bytes};
use rskafka::protocol::primitives::Varlong;
use rskafka::protocol::traits::ReadType;

use crate::fetch::take;
use crate::{Error, Result, codec};

/// The base offset and the length.
const PREFIX_BYTES: usize = 12;
const MAGIC_AT: usize = 16;
/// All before the records.
const HEAD_BYTES: usize = 61;
const CODEC: i16 = 0b111;
const TRANSACTIONAL: i16 = 1 << 4;
const CONTROL: i16 = 1 << 5;
/// Far above what an item may have. An empty header is two bytes in a batch, but 64 in memory.
const MOST_HEADERS: i64 = 65_536;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub offset: u64,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    /// In their order, repeated names included.
    pub headers: Vec<(Bytes, Option<Bytes>)>,
}

/// The committed records of one fetch from one partition. One batch is unpacked at a time.
pub struct Records {
    batches: Bytes,
    /// The producer and first offset of the aborted transactions still to come, the last first.
    aborted: Vec<(i64, i64)>,
    /// Producers that are within an aborted transaction.
    aborting: BTreeSet<i64>,
    open: Option<Batch>,
    next: u64,
}

struct Batch {
    base: u64,
    /// Compaction keeps this even if it takes the last records, or all.
    after: u64,
    left: i32,
    records: Bytes,
}

impl Records {
    pub(crate) fn new(batches: Bytes, mut aborted: Vec<(i64, i64)>, from: u64) -> Self {
        aborted.sort_unstable_by_key(|&(_, first)| std::cmp::Reverse(first));
        Self { batches, aborted, aborting: BTreeSet::new(), open: None, next: from }
    }

    /// Where to go on. Every committed record before it has been given.
    pub fn next_offset(&self) -> u64 {
        self.next
    }

    /// Whether Kafka sent nothing, or all that it sent has been read.
    pub fn is_empty(&self) -> bool {
        self.batches.is_empty() && self.open.is_none()
    }

    /// Must not be called again after an error.
    pub fn read(&mut self) -> Result<Option<Record>> {
        while !self.is_empty() {
            let Some(batch) = &mut self.open else {
                self.open = self.open_batch()?;
                continue;
            };
            let after = batch.after;
            if batch.left <= 0 && batch.records.is_empty() {
                (self.next, self.open) = (self.next.max(after), None);
                continue;
            }
            let damaged = || unreadable("a batch holds a malformed record", Some(after));
            let record = batch.read_record().ok_or_else(damaged)?;
            // Kafka sends the whole batch that holds the offset that was asked for.
            if record.offset >= self.next {
                self.next = record.offset + 1;
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    fn open_batch(&mut self) -> Result<Option<Batch>> {
        if self.batches.get(MAGIC_AT).is_some_and(|&magic| magic != 2) {
            return Err(unreadable("the records have a format from before Kafka 0.11", None));
        }
        let length = self.batches.get(8..PREFIX_BYTES).map(|mut it| it.get_u32() as usize);
        let Some(length) = length.filter(|&length| length <= self.batches.len() - PREFIX_BYTES)
        else {
            // A reply that is full ends in part of a batch.
            self.batches.clear();
            return Ok(None);
        };
        let mut batch = self.batches.split_to(PREFIX_BYTES + length);
        if batch.len() < HEAD_BYTES {
            return Err(unreadable("a batch is too short", None));
        }
        let base = batch.get_u64().min(i64::MAX as u64);
        batch.advance(size_of::<i32>() + size_of::<i32>() + size_of::<i8>());
        let is_whole = batch.get_u32() == crc32c::crc32c(&batch);
        let (attributes, after) = (batch.get_i16(), base + u64::from(batch.get_u32()) + 1);
        if !is_whole {
            return Err(unreadable("a batch does not fit its checksum", None));
        }
        let (_timestamps, producer) = (batch.get_u128(), batch.get_i64());
        let (_epoch, _sequence, left) = (batch.get_i16(), batch.get_i32(), batch.get_i32());

        while let Some((producer, _)) = self.aborted.pop_if(|it| it.1.cast_unsigned() < after) {
            self.aborting.insert(producer);
        }
        let is_marker = attributes & CONTROL != 0;
        if is_marker {
            self.aborting.remove(&producer);
        }
        let is_aborted = attributes & TRANSACTIONAL != 0 && self.aborting.contains(&producer);
        if is_marker || is_aborted || left == 0 || after <= self.next {
            return Ok(Some(Batch { base, after, left: 0, records: Bytes::new() }));
        }
        let records = codec::unpack(attributes & CODEC, batch).map_err(|why| {
            unreadable(&format!("a batch cannot be unpacked: {why}"), Some(after))
        })?;
        Ok(Some(Batch { base, after, left, records }))
    }
}

impl Batch {
    fn read_record(&mut self) -> Option<Record> {
        self.left = Some(self.left).filter(|&left| left > 0)? - 1;
        let record = &mut field(&mut self.records)??;
        let (_attributes, _timestamp) = (record.try_get_i8().ok()?, number(record)?);
        let offset = self.base + u64::try_from(number(record)?).ok()?;
        let (key, value, mut headers) = (field(record)?, field(record)?, Vec::new());
        for place in 0..number(record)? {
            let header = (field(record)??, field(record)?);
            headers.extend((place < MOST_HEADERS).then_some(header));
        }
        (offset < self.after && record.is_empty()).then_some(Record { offset, key, value, headers })
    }
}

fn number(input: &mut Bytes) -> Option<i64> {
    Some(Varlong::read(&mut input.reader()).ok()?.0)
}

/// Bytes after their length. The inner `None` is null.
fn field(input: &mut Bytes) -> Option<Option<Bytes>> {
    let length = number(input)?;
    take(input, length).ok()
}

fn unreadable(why: &str, after: Option<u64>) -> Error {
    Error::Unreadable { why: why.into(), after }
}
