//! Every row's value starts with a version byte. What work writes follows in postcard, which is
//! compact; what people configure follows in JSON, which can gain fields.

use std::fmt::Display;

use botq_engine::Fault;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Slice;

pub(crate) const VERSION: u8 = 1;

pub(crate) fn damaged(what: impl Display, why: impl Display) -> Fault {
    Fault(format!("{what} is damaged: {why}"))
}

pub(crate) fn content(row: &[u8]) -> Result<&[u8], Fault> {
    match row {
        [VERSION, content @ ..] => Ok(content),
        [other, ..] => {
            Err(Fault(format!("a row has version {other}, but this release reads {VERSION}")))
        }
        [] => Err(damaged("a row", "it is empty")),
    }
}

pub(crate) fn append(value: &impl Serialize, out: &mut Vec<u8>) {
    postcard::serialize_with_flavor(value, Appender(out))
        .expect("stored types are plain data, and a Vec takes any write");
}

/// postcard's own flavours call `memcpy` for each number, which takes longer than encoding it.
struct Appender<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Appender<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match bytes.len() {
            ..=10 => bytes.iter().for_each(|&byte| self.0.push(byte)),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

pub fn compact(value: &impl Serialize) -> Slice {
    let mut row = Vec::with_capacity(64);
    row.push(VERSION);
    append(value, &mut row);
    row.into()
}

pub fn from_compact<T: DeserializeOwned>(row: &[u8]) -> Result<T, Fault> {
    postcard::from_bytes(content(row)?).map_err(|why| damaged(std::any::type_name::<T>(), why))
}

/// The values of a row that was filled by [`append`].
pub(crate) fn from_appended<T: DeserializeOwned>(row: &[u8]) -> Result<Vec<T>, Fault> {
    let (mut rest, mut values) = (content(row)?, Vec::new());
    while !rest.is_empty() {
        let (value, after) = postcard::take_from_bytes(rest)
            .map_err(|why| damaged(std::any::type_name::<T>(), why))?;
        values.push(value);
        rest = after;
    }
    Ok(values)
}

pub fn json(value: &impl Serialize) -> Slice {
    let mut row = vec![VERSION];
    serde_json::to_writer(&mut row, value)
        .expect("stored types are plain data, and a Vec takes any write");
    row.into()
}

pub fn from_json<T: DeserializeOwned>(row: &[u8]) -> Result<T, Fault> {
    serde_json::from_slice(content(row)?).map_err(|why| damaged(std::any::type_name::<T>(), why))
}
