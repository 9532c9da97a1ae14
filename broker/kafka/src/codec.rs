//! Unpacking a batch's records, up to a limit.

use std::io::{Error, Read, Result};

use bytes::{Buf, Bytes};

use crate::UNPACKED_BYTES;
use crate::fetch::take;

/// Java's producer frames snappy in chunks, after this and two version numbers. librdkafka does not.
const XERIAL: &[u8] = b"\x82SNAPPY\0";

pub fn unpack(codec: i16, packed: Bytes) -> Result<Bytes> {
    match codec {
        0 => Ok(packed),
        1 => read(flate2::bufread::MultiGzDecoder::new(&*packed)),
        2 => snappy(packed),
        3 => read(lz4::Decoder::new(&*packed)?),
        4 => read(zstd::Decoder::with_buffer(&*packed)?),
        _ => Err(Error::other(format!("its compression {codec} is unknown"))),
    }
}

fn check_size(bytes: usize) -> Result<()> {
    match bytes > UNPACKED_BYTES {
        true => Err(Error::other(format!("it is above the limit of {UNPACKED_BYTES} bytes"))),
        false => Ok(()),
    }
}

fn read(decoder: impl Read) -> Result<Bytes> {
    let mut records = Vec::new();
    check_size(decoder.take(UNPACKED_BYTES as u64 + 1).read_to_end(&mut records)?)?;
    Ok(records.into())
}

fn snappy(mut packed: Bytes) -> Result<Bytes> {
    let mut records = Vec::new();
    let mut append = |chunk: &[u8]| -> Result<()> {
        let (start, more) = (records.len(), snap::raw::decompress_len(chunk)?);
        check_size(start.saturating_add(more))?;
        records.resize(start + more, 0);
        snap::raw::Decoder::new().decompress(chunk, &mut records[start..])?;
        Ok(())
    };
    if !packed.starts_with(XERIAL) {
        return append(&packed).map(|()| records.into());
    }
    let (_magic, _versions) = (packed.try_get_u64()?, packed.try_get_u64()?);
    while !packed.is_empty() {
        let length = packed.try_get_u32()?;
        append(&take(&mut packed, length.into())?.unwrap_or_default())?;
    }
    Ok(records.into())
}
