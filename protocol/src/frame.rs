//! A frame is a plain little-endian header, then one rkyv archive.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use rkyv::api::high::{HighSerializer, HighValidator};
use rkyv::bytecheck::CheckBytes;
use rkyv::rancor::{Failure, Strategy};
use rkyv::ser::allocator::ArenaHandle;
use rkyv::ser::{Positional, Writer};
use rkyv::util::AlignedVec;
use tokio_util::codec::Decoder;

use crate::item_data::Source;
use crate::{Code, Refusal, limits};

pub const VERSION: u16 = 1;
pub const HEADER_BYTES: usize = 32;
/// The length and version, which keep their place in every version of the protocol.
const PREFIX_BYTES: usize = 6;
/// No message holds anything more strictly aligned than a `u64`.
const ALIGNMENT: usize = 8;

/// The header's fields that identify a request. A reply sets `request` alone.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Header {
    /// Counts from 1 for each client, across its connections.
    pub request: u64,
    /// The client's lowest unanswered request; the broker may forget the answers below it.
    pub lowest_unanswered: u64,
    /// 0 on a first sending; on a resend, the milliseconds since then, and at least 1.
    pub age: u64,
}

/// A frame whose archive has not been validated yet; see [`Message`](crate::Message).
#[derive(Debug, Clone)]
pub struct Frame {
    pub opcode: u16,
    pub header: Header,
    pub archive: Bytes,
}

/// Cuts a byte stream into frames. Memory grows with the bytes that arrive, not those declared.
#[derive(Debug, Clone, Copy)]
pub struct FrameCodec {
    /// The longest archive accepted.
    pub limit: usize,
}

impl Default for FrameCodec {
    fn default() -> Self {
        Self { limit: limits::FRAME_BYTES }
    }
}

impl FrameCodec {
    /// Takes one whole frame off `input`. After an error the stream cannot be read further.
    pub fn split(&self, input: &mut BytesMut) -> Result<Option<Frame>, Refusal> {
        let Some(mut prefix) = input.get(..PREFIX_BYTES) else {
            return Ok(None);
        };
        let (length, version) = (prefix.get_u32_le() as usize, prefix.get_u16_le());
        if version != VERSION {
            let message = format!(
                "the frame has protocol version {version}, not {VERSION}; \
                 check the port, and that client and broker are of matching releases"
            );
            return Err(Refusal::new(Code::UnsupportedVersion, message));
        }
        Refusal::check_limit("the frame's size in bytes", length, self.limit)?;
        if input.len() < HEADER_BYTES + length {
            return Ok(None);
        }
        input.advance(PREFIX_BYTES);
        let opcode = input.get_u16_le();
        let header = Header {
            request: input.get_u64_le(),
            lowest_unanswered: input.get_u64_le(),
            age: input.get_u64_le(),
        };
        Ok(Some(Frame { opcode, header, archive: input.split_to(length).freeze() }))
    }
}

impl Decoder for FrameCodec {
    type Item = Frame;
    /// Of kind `InvalidData` around a [`Refusal`], unless the socket failed.
    type Error = std::io::Error;

    fn decode(&mut self, input: &mut BytesMut) -> std::io::Result<Option<Frame>> {
        self.split(input).map_err(|why| std::io::Error::new(std::io::ErrorKind::InvalidData, why))
    }
}

/// Lets rkyv write straight into a socket's buffer, counting positions from the archive's start.
pub(crate) struct ArchiveWriter<'a> {
    out: &'a mut BytesMut,
    start: usize,
}

impl Positional for ArchiveWriter<'_> {
    #[inline]
    fn pos(&self) -> usize {
        self.out.len() - self.start
    }
}

impl Writer<Failure> for ArchiveWriter<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        // rkyv's offsets are 32 bits wide, and it panics beyond them.
        if self.pos() + bytes.len() > limits::FRAME_BYTES {
            return Err(Failure);
        }
        self.out.extend_from_slice(bytes);
        Ok(())
    }
}

pub(crate) fn write_frame<T>(
    opcode: u16,
    header: Header,
    body: &T,
    out: &mut BytesMut,
) -> Result<(), Refusal>
where
    T: for<'a, 'b> rkyv::Serialize<HighSerializer<ArchiveWriter<'a>, ArenaHandle<'b>, Failure>>,
{
    let frame_start = out.len();
    out.put_u32_le(0);
    out.put_u16_le(VERSION);
    out.put_u16_le(opcode);
    out.put_u64_le(header.request);
    out.put_u64_le(header.lowest_unanswered);
    out.put_u64_le(header.age);
    let start = out.len();
    if rkyv::api::high::to_bytes_in(body, ArchiveWriter { out, start }).is_err() {
        out.truncate(frame_start);
        let message = format!(
            "the message is above the limit of {} bytes; send fewer items in one call",
            limits::FRAME_BYTES
        );
        return Err(Refusal::new(Code::LimitExceeded, message));
    }
    let length = (out.len() - start) as u32;
    out[frame_start..][..4].copy_from_slice(&length.to_le_bytes());
    Ok(())
}

pub(crate) fn read_archive<T>(archive: &Bytes) -> Result<T, Refusal>
where
    T: rkyv::Archive,
    T::Archived: for<'a> CheckBytes<HighValidator<'a, Failure>>
        + for<'a> rkyv::Deserialize<T, Strategy<Source<'a>, Failure>>,
{
    let read = |archive: &Bytes| {
        let archived = rkyv::access::<T::Archived, Failure>(archive)?;
        rkyv::api::deserialize_using(archived, &mut Source(archive))
    };
    let message = if archive.as_ptr().addr().is_multiple_of(ALIGNMENT) {
        read(archive)
    } else {
        let mut aligned = AlignedVec::<ALIGNMENT>::with_capacity(archive.len());
        aligned.extend_from_slice(archive);
        read(&Bytes::from_owner(aligned))
    };
    message.map_err(|Failure| {
        Refusal::new(Code::Malformed, "the frame does not hold a valid archive for its opcode")
    })
}
