//! Named things that people configure, such as views and users: a row of JSON for each.

use std::marker::PhantomData;

use botq_engine::Fault;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::key::{self, Table};
use crate::{Disk, Slice, Write, row};

/// All documents of one kind.
pub struct Documents<T> {
    kind: &'static str,
    content: PhantomData<fn() -> T>,
}

impl<T: Serialize + DeserializeOwned> Documents<T> {
    /// `kind` is part of the format.
    pub const fn new(kind: &'static str) -> Self {
        Self { kind, content: PhantomData }
    }

    pub fn kind(&self) -> &'static str {
        self.kind
    }

    fn key(&self, name: &str) -> Slice {
        Table::Document.key_with(&[], &[self.kind.as_bytes(), &[0], name.as_bytes()].concat())
    }

    pub fn get(&self, disk: &dyn Disk, name: &str) -> Result<Option<T>, Fault> {
        disk.get(&self.key(name))?.map(|value| row::from_json(&value)).transpose()
    }

    /// With their names and in their order, from the first after `name`.
    pub fn after(
        &self,
        disk: &dyn Disk,
        name: &str,
    ) -> impl Iterator<Item = Result<(String, T), Fault>> + use<T> {
        let end = Table::Document.key_with(&[], &[self.kind.as_bytes(), &[1]].concat());
        let prefix = self.key("").len();
        disk.rows(key::after(&self.key(name))..end).map(move |row| {
            let (key, value) = row?;
            Ok((String::from_utf8_lossy(&key[prefix..]).into(), row::from_json(&value)?))
        })
    }

    pub fn put(&self, name: &str, document: &T) -> Write {
        Write::put(self.key(name), row::json(document))
    }

    pub fn delete(&self, name: &str) -> Write {
        Write::delete(self.key(name))
    }
}
