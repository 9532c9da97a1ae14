//! A text file as UTF-8, with any kind of line end.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use botq_protocol::limits::DATA_BYTES;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::source::{Source, unreadable};
use crate::{Progress, Result};

pub const UNDECODABLE: &str =
    "these bytes are not text in the file's encoding; retype them, or give the right --encoding";

pub struct Stream {
    pub input: BufReader<Box<dyn Read + Send>>,
    encoding: &'static Encoding,
    read: Arc<AtomicU64>,
    total: u64,
}

impl Stream {
    pub fn new(source: &Source, encoding: &'static Encoding) -> Result<Self> {
        let read = Arc::<AtomicU64>::default();
        let counted = Counted(source.open()?.take(source.bytes), Arc::clone(&read));
        // UTF-8 passes as it is, so that damage is seen instead of replaced.
        let decoded = DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding).filter(|&encoding| encoding != UTF_8))
            .utf8_passthru(true)
            .strip_bom(true)
            .build(counted);
        let input = BufReader::with_capacity(64 * 1024, Box::new(decoded) as Box<_>);
        Ok(Self { input, encoding, read, total: source.bytes })
    }

    /// The bytes that come next, of which there are none only at the end.
    pub fn buffer(&mut self) -> Result<&[u8]> {
        self.input.fill_buf().map_err(unreadable)
    }

    pub fn peek(&mut self) -> Result<Option<u8>> {
        Ok(self.buffer()?.first().copied())
    }

    /// Passes over the next byte if it is `byte`.
    pub fn skip(&mut self, byte: u8) -> Result<bool> {
        let found = self.peek()? == Some(byte);
        self.input.consume(usize::from(found));
        Ok(found)
    }

    pub fn skip_line_end(&mut self) -> Result<bool> {
        Ok(self.skip(b'\r')? | self.skip(b'\n')?)
    }

    /// Reads a line, unless the file has ended. Of a line too long to be an item, only enough is
    /// kept to show that it is.
    pub fn read_line(&mut self, line: &mut Vec<u8>) -> Result<bool> {
        line.clear();
        loop {
            let buffer = self.buffer()?;
            let length = buffer.iter().position(|byte| matches!(byte, b'\r' | b'\n'));
            let length = length.unwrap_or(buffer.len());
            if length == 0 {
                return Ok(self.skip_line_end()? || !line.is_empty());
            }
            line.extend_from_slice(&buffer[..length.min(DATA_BYTES + 1 - line.len())]);
            self.input.consume(length);
        }
    }

    /// The text of some bytes of the stream, and whether all of it was decoded.
    pub fn text<'a>(&self, bytes: &'a [u8]) -> (Cow<'a, str>, bool) {
        match str::from_utf8(bytes) {
            Ok(text) => (text.into(), self.encoding == UTF_8 || !text.contains('\u{fffd}')),
            Err(_) => (String::from_utf8_lossy(bytes), false),
        }
    }

    pub fn progress(&self) -> Progress {
        Progress::Bytes { read: self.read.load(Ordering::Relaxed), total: self.total }
    }

    pub fn notes(&self) -> Vec<String> {
        let name = self.encoding.name();
        let note = format!("the text was read as {name}; if letters look wrong, give --encoding");
        if name.starts_with("UTF-") { Vec::new() } else { vec![note] }
    }
}

struct Counted<R>(R, Arc<AtomicU64>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
