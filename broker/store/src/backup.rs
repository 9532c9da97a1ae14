//! The backup file: every row of one snapshot, whatever its table, in checksummed parts.
//!
//! After a line that names the format, each part is a length, rows in postcard, and a checksum that
//! is seeded with the one before. So parts cannot be swapped or left out. An empty part ends the file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use botq_engine::Fault;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::disk::everything;
use crate::folder::FORMAT;
use crate::{Damage, Disk, OpenError, Slice, key, row};

const FIRST_LINE: &str = "botq backup, format ";
/// A part ends with the row that takes it past this size.
const PART_BYTES: usize = 1024 * 1024;
/// Far above a part with the largest row.
const MOST_PART_BYTES: u64 = 256 * 1024 * 1024;

/// Where a part of a backup starts.
#[derive(Clone, Default)]
pub struct Cursor {
    next_key: Option<Slice>,
    checksum: u64,
}

impl Cursor {
    /// The file's next bytes, and where to go on unless they are its last.
    pub fn read(&self, snapshot: &dyn Disk) -> Result<(Vec<u8>, Option<Self>), Fault> {
        let (mut bytes, mut keys) = (Vec::new(), everything());
        match &self.next_key {
            Some(next_key) => keys.start = next_key.clone(),
            None => bytes.extend(format!("{FIRST_LINE}{FORMAT}\n").bytes()),
        }
        let (mut content, mut next_key) = (Vec::new(), None);
        for row in snapshot.rows(keys) {
            let (key, value) = row?;
            for field in [&key, &value] {
                row::append(&field.len(), &mut content);
                content.extend_from_slice(field);
            }
            next_key = Some(key::after(&key));
            if content.len() >= PART_BYTES {
                break;
            }
        }
        let checksum = xxh3_64_with_seed(&content, self.checksum);
        bytes.extend_from_slice(&(content.len() as u32).to_le_bytes());
        bytes.extend_from_slice(&content);
        bytes.extend_from_slice(&checksum.to_le_bytes());
        Ok((bytes, next_key.is_some().then_some(Self { next_key, checksum })))
    }
}

/// Reads a backup file part by part.
pub struct Backup {
    path: PathBuf,
    file: BufReader<Box<dyn Read>>,
    checksum: u64,
}

impl Backup {
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        Self::from_reader(path, File::open(path)?)
    }

    /// `path` names it in errors.
    pub fn from_reader(path: &Path, reader: impl Read + 'static) -> Result<Self, OpenError> {
        let reader: Box<dyn Read> = Box::new(reader);
        let (mut file, mut line) = (BufReader::new(reader), Vec::new());
        file.by_ref().take(64).read_until(b'\n', &mut line)?;
        let line = String::from_utf8_lossy(&line);
        match line.strip_prefix(FIRST_LINE).and_then(|rest| rest.strip_suffix('\n')?.parse().ok()) {
            Some(FORMAT) => Ok(Self { path: path.into(), file, checksum: 0 }),
            Some(found @ FORMAT..) => Err(OpenError::Newer { path: path.into(), found }),
            _ => Err(OpenError::Unfit(format!(
                "{} is not a backup of botq, or is damaged at its start; if it was compressed, unpack it first",
                path.display()
            ))),
        }
    }

    /// The rows of the next part; none once the file has ended as it should.
    pub fn next_rows(&mut self) -> Result<Vec<(Slice, Slice)>, Damage> {
        let content = match self.read_part() {
            Ok(content) => content.ok_or_else(|| Damage::checksum(&self.path))?,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return Err(Damage::new(&self.path, "is cut short"));
            }
            Err(error) => return Err(Damage::unreadable(&self.path, &error)),
        };
        let (mut rows, mut rest) = (Vec::new(), &content[..]);
        while !rest.is_empty() {
            let row = postcard::take_from_bytes::<(&[u8], &[u8])>(rest).ok();
            // fjall panics at a key that is empty or too long.
            let row = row.filter(|((key, _), _)| (1..=u16::MAX.into()).contains(&key.len()));
            let ((key, value), after) =
                row.ok_or_else(|| Damage::new(&self.path, "has a bad row"))?;
            rows.push((key.into(), value.into()));
            rest = after;
        }
        Ok(rows)
    }

    fn read_part(&mut self) -> io::Result<Option<Vec<u8>>> {
        let (mut length, mut content, mut checksum) = ([0; 4], Vec::new(), [0; 8]);
        self.file.read_exact(&mut length)?;
        let length = u32::from_le_bytes(length).into();
        if length > MOST_PART_BYTES {
            return Ok(None);
        }
        self.file.by_ref().take(length).read_to_end(&mut content)?;
        self.file.read_exact(&mut checksum)?;
        self.checksum = xxh3_64_with_seed(&content, self.checksum);
        let has_more_than_it_should = length == 0 && !self.file.fill_buf()?.is_empty();
        Ok((self.checksum.to_le_bytes() == checksum && !has_more_than_it_should).then_some(content))
    }
}
