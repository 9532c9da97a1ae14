//! The fields of a JSON object, in order and as written.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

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

/// The columns that an item's data fills: an object's fields, or else the one column `data`.
pub fn data_columns(data: &[u8]) -> Vec<String> {
    match serde_json::from_slice::<Fields>(data) {
        Ok(fields) => fields.names().map(str::to_owned).collect(),
        Err(_) => vec![WHOLE.to_owned()],
    }
}

/// An item's data as one cell for each of `columns`, which is empty where the data has no such
/// field. Bytes that are not text are given as `base64:...`.
pub fn data_cells<'a>(data: &'a [u8], columns: &[impl AsRef<str>]) -> Vec<Cow<'a, str>> {
    let cells: HashMap<Cow<str>, Cow<str>> = match serde_json::from_slice::<Fields>(data) {
        Ok(fields) => fields.0.into_iter().map(|(name, json)| (name.0, cell(json.get()))).collect(),
        Err(_) => {
            let encoded = |_| {
                let (_, base64) = botq_protocol::json::embed(data);
                format!("base64:{}", base64.unwrap_or_default()).into()
            };
            [(WHOLE.into(), str::from_utf8(data).map_or_else(encoded, Cow::from))].into()
        }
    };
    columns.iter().map(|column| cells.get(column.as_ref()).cloned().unwrap_or_default()).collect()
}
