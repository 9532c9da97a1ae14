//! An input is a byte that says how the stream is cut into pieces, and then the stream.

use std::fmt::Debug;

use botq_protocol::{Frame, FrameCodec, Header, Message};
use bytes::{Bytes, BytesMut};

#[path = "../../protocol/tests/wire/samples.rs"]
pub mod samples;

/// Each message alone, and all of them in one stream.
pub fn seeds<M: Message>(messages: Vec<(&str, M)>) -> Vec<Vec<u8>> {
    let mut streams: Vec<_> =
        messages.iter().map(|(_, message)| samples::encode(message).to_vec()).collect();
    streams.push(streams.concat());
    streams.iter().map(|stream| [&[7], &stream[..]].concat()).collect()
}

/// The frames must not depend on how the stream was cut, and each message must survive encoding.
pub fn check<M: Message + PartialEq + Debug>(input: &[u8]) {
    let [cut, stream @ ..] = input else { return };
    let whole = split(std::iter::once(stream));
    let (mut rest, mut size) = (stream, *cut);
    let pieces = std::iter::from_fn(|| {
        size = size.wrapping_mul(5).wrapping_add(*cut & 3);
        Some(crate::take(&mut rest, usize::from(size % 64) + 1)).filter(|piece| !piece.is_empty())
    });
    assert_eq!(split(pieces), whole);

    for (opcode, header, archive) in whole.0 {
        let Ok(message) = M::decode(&Frame { opcode, header, archive }) else { continue };
        let mut encoded = BytesMut::new();
        message.encode(header, &mut encoded).expect("it fitted a frame");
        let frame = FrameCodec::default().split(&mut encoded).expect("a frame").expect("all of it");
        assert_eq!((frame.opcode, frame.header, encoded.len()), (opcode, header, 0));
        assert_eq!(M::decode(&frame), Ok(message));
    }
}

/// The frames, and whether the stream was refused after them.
fn split<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> (Vec<(u16, Header, Bytes)>, bool) {
    let (mut frames, mut buffer, mut arrived) = (Vec::new(), BytesMut::new(), 0);
    for piece in pieces {
        buffer.extend_from_slice(piece);
        arrived += piece.len();
        loop {
            match FrameCodec::default().split(&mut buffer) {
                Ok(Some(frame)) => frames.push((frame.opcode, frame.header, frame.archive)),
                Ok(None) => break,
                Err(_) => return (frames, true),
            }
        }
        assert!(buffer.capacity() <= 2 * arrived + 64, "memory is reserved for bytes yet to come");
    }
    (frames, false)
}
