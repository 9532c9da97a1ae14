//! The bytes of a file, which can be read from the start any number of times.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use botq_protocol::{Code, Refusal};
use tempfile::{NamedTempFile, TempPath};

use crate::{FILE_BYTES, Result};

pub trait Input: BufRead + Seek + Send {}

impl<T: BufRead + Seek + Send> Input for T {}

pub struct Source {
    place: Place,
    pub bytes: u64,
}

enum Place {
    File(PathBuf),
    Copy(TempPath),
    Elsewhere(Box<dyn Fn() -> Box<dyn Input> + Send>),
}

impl Source {
    pub fn from_path(path: &Path) -> Result<Self> {
        let metadata = path.metadata().map_err(unreadable)?;
        if metadata.is_dir() {
            return Err(Refusal::invalid("this is a folder; name a file in it"));
        }
        if metadata.is_file() {
            return Self::new(Place::File(path.to_owned()), metadata.len());
        }
        // A pipe can be read only once.
        let mut copy = NamedTempFile::new().map_err(unreadable)?;
        let mut pipe = File::open(path).map_err(unreadable)?.take(FILE_BYTES + 1);
        let bytes = io::copy(&mut pipe, &mut copy).map_err(unreadable)?;
        Self::new(Place::Copy(copy.into_temp_path()), bytes)
    }

    pub fn from_input(mut input: impl Input + Clone + 'static) -> Result<Self> {
        let length = input.seek(io::SeekFrom::End(0)).map_err(unreadable)?;
        input.rewind().map_err(unreadable)?;
        Self::new(Place::Elsewhere(Box::new(move || Box::new(input.clone()))), length)
    }

    fn new(place: Place, bytes: u64) -> Result<Self> {
        check_size(bytes).map(|()| Self { place, bytes })
    }

    pub fn open(&self) -> Result<Box<dyn Input>> {
        let path: &Path = match &self.place {
            Place::File(path) => path,
            Place::Copy(path) => path,
            Place::Elsewhere(open) => return Ok(open()),
        };
        Ok(Box::new(BufReader::new(File::open(path).map_err(unreadable)?)))
    }

    pub fn head(&self) -> Result<Vec<u8>> {
        head(self.open()?)
    }
}

/// Enough of the start to tell what kind of file this is.
pub fn head(input: impl Read) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    input.take(256 * 1024).read_to_end(&mut head).map_err(unreadable)?;
    Ok(head)
}

pub fn check_size(unpacked: u64) -> Result<()> {
    if unpacked <= FILE_BYTES {
        return Ok(());
    }
    let message = "the file is above the limit of 1 GiB, as unpacked; split it into smaller files";
    Err(Refusal::new(Code::LimitExceeded, message))
}

pub fn unreadable(error: io::Error) -> Refusal {
    let code = if error.kind() == io::ErrorKind::NotFound { Code::NotFound } else { Code::Invalid };
    Refusal::new(code, format!("cannot read the file: {error}"))
}
