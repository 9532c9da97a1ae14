//! Frames as a socket delivers them: in pieces, at any address, or not frames at all.

use botq_protocol::*;
use bytes::{Bytes, BytesMut};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use tokio_util::codec::Decoder;

use crate::samples::{HEADER, encode, replies, requests};

fn split(bytes: &[u8]) -> Result<Option<Frame>, Refusal> {
    FrameCodec::default().split(&mut bytes.into())
}

fn frame_of(message: &impl Message) -> Frame {
    split(&encode(message)).expect("a frame").expect("a whole one")
}

fn sample_frames() -> Vec<Frame> {
    let requests = requests().into_iter().map(|(_, request)| frame_of(&request));
    requests.chain(replies().iter().map(|(_, reply)| frame_of(reply))).collect()
}

/// Whatever is accepted must be a message that can be written and read again.
fn is_refused_or_sound<M: Message + PartialEq>(frame: &Frame) -> bool {
    match M::decode(frame) {
        Ok(message) => M::decode(&frame_of(&message)) == Ok(message),
        Err(refusal) => refusal.code == Code::Malformed,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_stream_reads_the_same_however_it_is_cut(sizes in vec(1..200_usize, 1..8)) {
        let sent: Vec<_> = requests().into_iter().map(|(_, request)| request).collect();
        let mut stream = BytesMut::new();
        for request in &sent {
            request.encode(HEADER, &mut stream)?;
        }
        let (mut input, mut received) = (BytesMut::new(), Vec::new());
        for &size in sizes.iter().cycle().take(stream.len()) {
            input.extend_from_slice(&stream.split_to(size.min(stream.len())));
            while let Some(frame) = FrameCodec::default().decode(&mut input)? {
                received.push(Request::decode(&frame)?);
            }
        }
        prop_assert_eq!(received, sent);
        prop_assert!(input.is_empty());
    }

    #[test]
    fn damaged_archives_are_refused_or_sound(
        sample: Index,
        changes in vec(any::<(Index, u8)>(), 1..4),
        cut in prop::option::weighted(0.2, any::<Index>()),
    ) {
        let mut frame = sample.get(&sample_frames()).clone();
        let mut archive = frame.archive.to_vec();
        archive.resize(archive.len().max(1), 0);
        for (place, byte) in changes {
            *place.get_mut(&mut archive) = byte;
        }
        archive.truncate(cut.map_or(usize::MAX, |cut| cut.index(archive.len())));
        frame.archive = archive.into();
        prop_assert!(is_refused_or_sound::<Request>(&frame) && is_refused_or_sound::<Reply>(&frame));
    }

    #[test]
    fn noise_is_refused_or_sound(sample: Index, noise in vec(any::<u8>(), 0..300)) {
        let frame = Frame { archive: noise.into(), ..sample.get(&sample_frames()).clone() };
        prop_assert!(is_refused_or_sound::<Request>(&frame) && is_refused_or_sound::<Reply>(&frame));
    }
}

#[test]
fn archives_are_read_at_any_address() {
    for (name, reply) in replies() {
        let frame = frame_of(&reply);
        for shift in 0..16 {
            let archive = Bytes::from([&vec![0; shift], &*frame.archive].concat()).slice(shift..);
            let moved = Frame { archive, ..frame.clone() };
            assert_eq!(Reply::decode(&moved).as_ref(), Ok(&reply), "{name} at {shift}");
        }
    }
}

#[test]
fn another_version_or_protocol_is_refused_from_six_bytes() {
    for bytes in [&[0, 0, 0, 0, 2, 0], b"GET / "] {
        assert_eq!(split(bytes).unwrap_err().code, Code::UnsupportedVersion);
    }
}

#[test]
fn a_declared_length_is_checked_at_once_and_reserves_nothing() {
    let prefix = |length: usize| [&(length as u32).to_le_bytes()[..], &[1, 0]].concat();
    assert_eq!(split(&prefix(limits::FRAME_BYTES + 1)).unwrap_err().code, Code::LimitExceeded);

    let mut input = BytesMut::from(&*prefix(limits::FRAME_BYTES));
    assert!(FrameCodec::default().decode(&mut input).unwrap().is_none());
    assert!(input.capacity() < 1024);

    let error = FrameCodec { limit: limits::HELLO_BYTES }.decode(&mut input).unwrap_err();
    assert_eq!(error.downcast::<Refusal>().unwrap().code, Code::LimitExceeded);
}

#[test]
fn an_opcode_is_known_in_one_direction_only() {
    let (ping, pong) = (frame_of(&Request::Ping(())), frame_of(&Reply::Pong(())));
    assert_eq!(Reply::decode(&ping).unwrap_err().code, Code::Malformed);
    assert_eq!(Request::decode(&pong).unwrap_err().code, Code::Malformed);
}

#[test]
fn text_that_is_not_utf8_is_refused() {
    let mut frame = frame_of(&Reply::Admin("long enough to lie outside".into()));
    frame.archive = [&[0xc0], &frame.archive[1..]].concat().into();
    assert_eq!(Reply::decode(&frame).unwrap_err().code, Code::Malformed);
}

#[test]
fn a_message_too_large_for_a_frame_leaves_the_buffer_as_it_was() {
    let items = vec![NewItem::new(vec![0; limits::DATA_BYTES]); 4];
    let mut out = encode(&Request::Ping(()));
    let refusal = Request::Add(Add { items, ..Add::default() }).encode(HEADER, &mut out);
    assert_eq!(refusal.unwrap_err().code, Code::LimitExceeded);
    assert_eq!(out, encode(&Request::Ping(())));
}
