//! A plain or encrypted stream with a buffer each way.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use botq_protocol::{FrameCodec, Message, Refusal, Reply};
use bytes::{Buf, BytesMut};
use tokio::io::AsyncWrite;
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use crate::tls::poll_read_frames;

pub(super) type Stream = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// The least and the most room made for one read. It grows while reads fill it.
const READ_BYTES: (usize, usize) = (4 * 1024, 256 * 1024);

pub(super) struct Socket {
    stream: Stream,
    input: BytesMut,
    pub output: BytesMut,
    read_bytes: usize,
    /// Whether the last write found the stream full.
    full: bool,
    /// Counts the signs that the other end is there.
    pub signs: u64,
}

impl Socket {
    pub fn new(stream: Stream) -> Self {
        let (input, output) = Default::default();
        Self { stream, input, output, read_bytes: READ_BYTES.0, full: false, signs: 0 }
    }

    /// Writes as much as the stream takes now, and asks to be woken for the rest.
    pub fn flush(&mut self, context: &mut Context<'_>) -> io::Result<()> {
        while !self.output.is_empty() {
            match Pin::new(&mut self.stream).poll_write(context, &self.output)? {
                Poll::Ready(0) => return Err(io::ErrorKind::WriteZero.into()),
                // Only a peer that reads makes room in a full stream.
                Poll::Ready(written) => {
                    self.output.advance(written);
                    self.signs += u64::from(std::mem::take(&mut self.full));
                }
                Poll::Pending => {
                    self.full = true;
                    return Ok(());
                }
            }
        }
        // TLS may hold back some of what it has taken.
        self.full |= Pin::new(&mut self.stream).poll_flush(context)?.is_pending();
        Ok(())
    }

    /// The next reply, with its request's number. Bytes that are no reply are an error of kind
    /// `InvalidData` around a [`Refusal`].
    pub fn poll_reply(&mut self, context: &mut Context<'_>) -> Poll<io::Result<(u64, Reply)>> {
        let invalid = |why: Refusal| io::Error::new(io::ErrorKind::InvalidData, why);
        loop {
            if let Some(frame) = FrameCodec::default().split(&mut self.input).map_err(invalid)? {
                let reply = Reply::decode(&frame).map_err(invalid)?;
                return Poll::Ready(Ok((frame.header.request, reply)));
            }
            if self.input.is_empty() || self.input.capacity() - self.input.len() < READ_BYTES.0 {
                self.input.reserve(self.read_bytes);
            }
            let read = ready!(poll_read_frames(&mut self.stream, context, &mut self.input))?;
            if read == 0 {
                return Poll::Ready(Err(io::Error::other("the connection was closed")));
            }
            self.read_bytes = self.read_bytes.max(2 * read).min(READ_BYTES.1);
            self.signs += 1;
        }
    }

    /// Sends what is written, and waits for the next reply.
    pub async fn exchange(&mut self) -> io::Result<Reply> {
        let reply = std::future::poll_fn(|context| {
            self.flush(context)?;
            self.poll_reply(context)
        });
        Ok(reply.await?.1)
    }

    /// Gives back the memory that one large call left in the buffers.
    pub fn shrink(&mut self) {
        for buffer in [&mut self.input, &mut self.output] {
            if buffer.is_empty() {
                *buffer = BytesMut::new();
            }
        }
        self.read_bytes = READ_BYTES.0;
    }
}
