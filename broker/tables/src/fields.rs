//! The fields of a JSON object, in order and as written.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use botq_protocol::Refusal;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::COLUMNS;

/// The one column of data that is not a JSON object.
const WHOLE: &str = "data";

#[derive(Default)]
pub struct Fields<'a>(Vec<(Name<'a>, &'a RawValue)>);

/// A bare `Cow` would always be copied.
#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Fields<'a> {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(name, _)| name.0.as_ref())
    }

    /// A field's JSON. Of a repeated field the last counts, as in most JSON libraries.
    pub fn get(&self, wanted: &str) -> Option<&'a str> {
        self.0.iter().rfind(|(name, _)| name.0 == wanted).map(|(_, json)| json.get())
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Self)
    }
}

/// A JSON value as a cell: a string's text, nothing for `null`, and anything else as written.
pub fn cell(json: &str) -> Cow<'_, str> {
    match json {
        "null" => "".into(),
        _ if json.starts_with('"') => serde_json::from_str(json).map_or(json.into(), |Name(t)| t),
        _ => json.into(),
    }
}

/// Any bytes as one cell. Those that are not text are given as `base64:...`.
pub fn whole_cell(data: &[u8]) -> Cow<'_, str> {
    let encoded = |_| format!("base64:{}", botq_protocol::json::base64(data)).into();
    str::from_utf8(data).map_or_else(encoded, Cow::from)
}

/// The columns that items' data fills: each field of an object, and `data` for anything else.
#[derive(Default)]
pub struct DataColumns {
    names: Vec<String>,
    positions: HashMap<String, usize>,
}

impl DataColumns {
    /// In the order in which they were met.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Makes room for `data`.
    pub fn widen(&mut self, data: &[u8]) -> Result<(), Refusal> {
        match serde_json::from_slice::<Fields>(data) {
            Ok(fields) => fields.names().try_for_each(|name| self.add(name)),
            Err(_) if data.is_empty() => Ok(()),
            Err(_) => self.add(WHOLE),
        }
    }

    fn add(&mut self, name: &str) -> Result<(), Refusal> {
        if !self.positions.contains_key(name) {
            let what =
                "the number of different fields in the data, too many for a table (choose jsonl),";
            Refusal::check_limit(what, self.names.len() + 1, COLUMNS)?;
            self.positions.insert(name.into(), self.names.len());
            self.names.push(name.into());
        }
        Ok(())
    }

    /// A cell for each column, unless `data` has a field that has none.
    pub fn cells<'a>(&self, data: &'a [u8]) -> Option<Vec<Cow<'a, str>>> {
        let mut cells = vec![Cow::from(""); self.names.len()];
        match serde_json::from_slice::<Fields>(data) {
            Ok(fields) => {
                for (name, json) in fields.0 {
                    cells[*self.positions.get(name.0.as_ref())?] = cell(json.get());
                }
            }
            Err(_) if data.is_empty() => {}
            Err(_) => cells[*self.positions.get(WHOLE)?] = whole_cell(data),
        }
        Some(cells)
    }
}

/// Names for botq's own columns beside the user's, who keep theirs: `status` becomes `botq_status`.
pub fn beside(users: &[String], own: &[&str]) -> Vec<String> {
    let taken: HashSet<String> = users.iter().map(|name| name.trim().to_lowercase()).collect();
    let free = |&name: &&str| {
        let mut name = name.to_owned();
        while taken.contains(&name) {
            name.insert_str(0, "botq_");
        }
        name
    };
    own.iter().map(free).collect()
}
