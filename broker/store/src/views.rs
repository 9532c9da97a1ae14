//! Saved views, a row for each.

use botq_engine::Fault;
use botq_protocol::admin::View;

use crate::key::{self, Table};
use crate::{Disk, Slice, Write, row};

fn key(name: &str) -> Slice {
    Table::View.key_with(&[], name.as_bytes())
}

pub fn get(disk: &dyn Disk, name: &str) -> Result<Option<View>, Fault> {
    disk.get(&key(name))?.map(|value| row::from_json(&value)).transpose()
}

/// Up to `most` views by name, after the one named.
pub fn list(disk: &dyn Disk, after: &str, most: usize) -> Result<Vec<View>, Fault> {
    let rows = disk.rows(key::after(&key(after))..Table::View.range(&[]).end);
    rows.take(most).map(|row| row::from_json(&row?.1)).collect()
}

pub fn put(view: &View) -> Write {
    Write::put(key(&view.name), row::json(view))
}

pub fn delete(name: &str) -> Write {
    Write::delete(key(name))
}
