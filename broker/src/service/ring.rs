//! The latest so many documents of a kind, numbered from 1 and stored newest first.

use std::sync::atomic::{AtomicU64, Ordering};

use botq_engine::Fault;
use botq_protocol::Refusal;
use botq_store::{Disk, Documents, Write};
use serde::Serialize;
use serde::de::DeserializeOwned;

const PER_PAGE: usize = 100;
/// A page ends after so many documents, even if few were wanted.
const SEARCHED_PER_PAGE: usize = 10_000;

pub struct Ring<T> {
    documents: Documents<T>,
    size: u64,
    last_id: AtomicU64,
}

fn name_of(id: u64) -> String {
    format!("{:016x}", !id)
}

fn id_of(name: &str) -> u64 {
    !u64::from_str_radix(name, 16).unwrap_or(u64::MAX)
}

/// The id that a list's cursor is.
pub fn parse_cursor(cursor: Option<&str>) -> Result<Option<u64>, Refusal> {
    let refuse = |_| Refusal::invalid("cursor: give an id, or the `next` of the page before");
    cursor.map(|cursor| cursor.trim().parse().map_err(refuse)).transpose()
}

impl<T: Serialize + DeserializeOwned> Ring<T> {
    pub fn open(kind: &'static str, size: u64, disk: &dyn Disk) -> Result<Self, Fault> {
        let documents = Documents::new(kind);
        let newest = documents.after(disk, "").next().transpose()?;
        Ok(Self { documents, size, last_id: newest.map_or(0, |(name, _)| id_of(&name)).into() })
    }

    /// A new id, whose document takes the place of the oldest.
    pub fn next_id(&self, writes: &mut Vec<Write>) -> u64 {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        writes.extend((id > self.size).then(|| self.documents.delete(&name_of(id - self.size))));
        id
    }

    /// Nothing if the id's place has gone to a newer one.
    pub fn put(&self, id: u64, document: &T) -> Option<Write> {
        let is_kept = id + self.size > self.last_id.load(Ordering::Relaxed);
        is_kept.then(|| self.documents.put(&name_of(id), document))
    }

    /// Reads those that are `wanted` among the next below the id `cursor`, and the cursor after them.
    pub fn page<W: Fn(&T) -> bool>(
        &self,
        cursor: Option<u64>,
        wanted: W,
    ) -> impl FnOnce(&dyn Disk) -> Result<(Vec<T>, Option<String>), Fault> + use<T, W> {
        let documents = Documents::<T>::new(self.documents.kind());
        move |disk| {
            let rows = documents.after(disk, &cursor.map(name_of).unwrap_or_default());
            let mut page = Vec::new();
            for (searched, row) in (1..).zip(rows) {
                let (name, document) = row?;
                page.extend(Some(document).filter(&wanted));
                if page.len() == PER_PAGE || searched == SEARCHED_PER_PAGE {
                    return Ok((page, Some(id_of(&name).to_string())));
                }
            }
            Ok((page, None))
        }
    }
}
