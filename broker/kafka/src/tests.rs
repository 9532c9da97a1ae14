//! Batches that no producer can be made to write: what compaction, Java or damage leave behind.

use bytes::{BufMut, Bytes};
use rskafka::protocol::primitives::Varlong;
use rskafka::protocol::traits::WriteType;

use crate::{Error, Records, UNPACKED_BYTES};

const IN_TRANSACTION: i16 = 0x10;
const MARKER: i16 = 0x30;

/// With no key or headers, and the value `v`.
fn records(deltas: &[i64]) -> Vec<u8> {
    let mut all = Vec::new();
    for &delta in deltas {
        let mut record = vec![0, 0];
        Varlong(delta).write(&mut record).expect("room");
        record.extend([1, 2, b'v', 0]);
        Varlong(record.len() as i64).write(&mut all).expect("room");
        all.extend(record);
    }
    all
}

fn packed(
    offsets: (u64, u64),
    (attributes, producer): (i16, i64),
    count: usize,
    body: &[u8],
) -> Vec<u8> {
    let (mut checked, mut batch) = (Vec::new(), Vec::new());
    checked.put_i16(attributes);
    checked.put_u32((offsets.1 - offsets.0) as u32);
    checked.put_u128(0);
    checked.put_i64(producer);
    checked.put_bytes(0, 6);
    checked.put_u32(count as u32);
    checked.extend(body);
    batch.put_u64(offsets.0);
    batch.put_u32(9 + checked.len() as u32);
    batch.extend([0, 0, 0, 0, 2]);
    batch.put_u32(crc32c::crc32c(&checked));
    [batch, checked].concat()
}

fn batch(offsets: (u64, u64), kind: (i16, i64), deltas: &[i64]) -> Vec<u8> {
    packed(offsets, kind, deltas.len(), &records(deltas))
}

/// The offsets that are given, the one to go on from, and the error.
fn read(bytes: &[u8], aborted: &[(i64, i64)], from: u64) -> (Vec<u64>, u64, Option<Error>) {
    let mut records = Records::new(Bytes::copy_from_slice(bytes), aborted.into(), from);
    let mut offsets = Vec::new();
    loop {
        match records.read() {
            Ok(Some(record)) => offsets.push(record.offset),
            end => return (offsets, records.next_offset(), end.err()),
        }
    }
}

#[test]
fn gaps_and_emptied_batches_are_passed_and_earlier_records_left_out() {
    let plain = (0, -1);
    let log = [batch((0, 9), plain, &[1, 4, 6]), batch((20, 29), plain, &[])].concat();
    assert_eq!(read(&log, &[], 0), (vec![1, 4, 6], 30, None));
    assert_eq!(read(&log, &[], 4), (vec![4, 6], 30, None));
    assert_eq!(read(&log, &[], 7), (vec![], 30, None));
}

#[test]
fn only_the_aborted_transactions_of_interleaved_producers_are_left_out() {
    let log = [
        batch((0, 0), (IN_TRANSACTION, 7), &[0]),
        batch((1, 1), (MARKER, 7), &[0]),
        batch((2, 3), (IN_TRANSACTION, 7), &[0, 1]),
        batch((4, 4), (IN_TRANSACTION, 8), &[0]),
        batch((5, 5), (0, -1), &[0]),
        batch((6, 6), (IN_TRANSACTION, 7), &[0]),
        batch((7, 7), (MARKER, 7), &[0]),
        batch((8, 8), (IN_TRANSACTION, 7), &[0]),
        batch((9, 9), (MARKER, 8), &[0]),
        batch((10, 10), (IN_TRANSACTION, 8), &[0]),
        batch((11, 11), (MARKER, 7), &[0]),
        batch((12, 12), (MARKER, 8), &[0]),
    ];
    let aborted = [(8, 10), (7, 2)];
    assert_eq!(read(&log.concat(), &aborted, 0), (vec![0, 4, 5, 8], 13, None));
    assert_eq!(read(&log[5..].concat(), &aborted, 6), (vec![8], 13, None));
}

#[test]
fn a_cut_batch_waits_for_the_next_fetch_and_a_damaged_one_is_never_passed() {
    let (first, second) = (batch((0, 1), (0, -1), &[0, 1]), batch((2, 3), (0, -1), &[0, 1]));
    for place in 0..second.len() {
        assert_eq!(read(&[&first, &second[..place]].concat(), &[], 0), (vec![0, 1], 2, None));
        let mut damaged = second.clone();
        damaged[place] ^= 0x40;
        let (offsets, next, error) = read(&[&*first, &damaged].concat(), &[], 0);
        // The checksum begins after the offset, the length and the leader's epoch.
        assert!(place < 16 || (offsets, next) == (vec![0, 1], 2) && error.is_some(), "{place}");
    }
    for count in [1, 3] {
        let miscounted = packed((0, 2), (0, -1), count, &records(&[0, 1]));
        let error = read(&miscounted, &[], 0).2;
        assert!(matches!(error, Some(Error::Unreadable { after: Some(3), .. })), "{error:?}");
    }
}

#[test]
fn snappy_in_the_chunks_of_java_is_read() {
    let mut body = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
    for chunk in records(&[0, 1, 2]).chunks(10) {
        let chunk = snap::raw::Encoder::new().compress_vec(chunk).expect("snappy");
        body.put_u32(chunk.len() as u32);
        body.extend(chunk);
    }
    assert_eq!(read(&packed((5, 7), (2, -1), 3, &body), &[], 0), (vec![5, 6, 7], 8, None));
}

#[test]
fn a_batch_that_unpacks_past_the_limit_is_refused() {
    let megabyte = zstd::encode_all(&*vec![0; 1 << 20], 1).expect("zstd");
    let huge =
        [(4, megabyte.repeat(1 + (UNPACKED_BYTES >> 20))), (2, vec![0xff, 0xff, 0xff, 0xff, 7])];
    for (codec, body) in huge {
        let (offsets, next, error) = read(&packed((0, 0), (codec, -1), 1, &body), &[], 0);
        assert_eq!((offsets, next), (vec![], 0));
        assert!(error.is_some_and(|error| error.to_string().contains("limit")));
    }
}
