//! How bytes and messages appear in JSON.

use std::marker::PhantomData;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::Refusal;

/// JSON text, kept exactly as it was written.
pub type Raw = Box<RawValue>;

/// Fills a pair of fields such as `data` and `data_base64`: JSON is embedded, and anything that
/// would not come back byte for byte that way is encoded.
pub fn embed(bytes: &[u8]) -> (Option<Raw>, Option<String>) {
    match serde_json::from_slice::<Raw>(bytes) {
        Ok(raw) if raw.get().len() == bytes.len() => (Some(raw), None),
        _ => (None, Some(base64(bytes))),
    }
}

pub fn base64(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// The bytes in the fields `name` and `name_base64`, of which at most one may be given.
pub fn extract(
    name: &str,
    raw: Option<&RawValue>,
    base64: Option<&str>,
) -> Result<Option<Bytes>, Refusal> {
    match (raw, base64) {
        (None, None) => Ok(None),
        (Some(raw), None) => Ok(Some(Bytes::copy_from_slice(raw.get().as_bytes()))),
        (None, Some(text)) => match BASE64_STANDARD.decode(text) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(error) => Err(Refusal::invalid(format!("{name}_base64: {error}"))),
        },
        (Some(_), Some(_)) => {
            Err(Refusal::invalid(format!("give {name} or {name}_base64, not both")))
        }
    }
}

/// For `deserialize_with` on an optional [`Raw`], so that `null` is data and not its absence.
pub fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Raw>, D::Error> {
    Raw::deserialize(deserializer).map(Some)
}

/// Reads a message, naming the field at fault if it cannot.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Refusal> {
    // Tracking the path is slow, so it is done only to explain a failure.
    serde_json::from_slice(json).map_err(|plain| {
        let mut deserializer = serde_json::Deserializer::from_slice(json);
        match serde_path_to_error::deserialize::<_, T>(&mut deserializer) {
            Err(located) => Refusal::invalid(located.to_string()),
            Ok(_) => Refusal::invalid(plain.to_string()),
        }
    })
}

/// An object's members in their order, repeated names included, if `json` is an object.
pub fn members(json: &str) -> Option<Vec<(String, &RawValue)>> {
    serde_json::Deserializer::from_str(json).deserialize_map(headers::InOrder(PhantomData)).ok()
}

/// The JSON of an object's field. Dots in `path` lead into inner objects.
pub fn field<'a>(mut object: &'a str, mut path: &str) -> Option<&'a str> {
    loop {
        let members = members(object)?;
        let named = |wanted: &str| Some(members.iter().find(|(name, _)| name == wanted)?.1.get());
        if let Some(value) = named(path) {
            return Some(value);
        }
        let (first, rest) = path.split_once('.')?;
        (object, path) = (named(first)?, rest);
    }
}

/// For `#[serde(with)]`: headers as an object that keeps their order.
pub mod headers {
    use std::marker::PhantomData;

    use serde::de::{MapAccess, Visitor};
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::Headers;

    /// For `#[schemars(with)]`.
    pub type Object = std::collections::BTreeMap<String, String>;

    pub fn serialize<S: Serializer>(headers: &Headers, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(headers.iter().map(|(name, value)| (name, value)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Headers, D::Error> {
        deserializer.deserialize_map(InOrder(PhantomData))
    }

    pub(super) struct InOrder<V>(pub PhantomData<V>);

    impl<'de, V: Deserialize<'de>> Visitor<'de> for InOrder<V> {
        type Value = Vec<(String, V)>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("an object of text values")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
}

/// For `#[serde(with)]`: as [`headers`], where they can be absent.
pub mod optional_headers {
    use serde::{Deserialize, Deserializer, Serializer};

    use crate::Headers;

    #[derive(Deserialize)]
    struct Given(#[serde(with = "super::headers")] Headers);

    pub fn serialize<S: Serializer>(headers: &Option<Headers>, out: S) -> Result<S::Ok, S::Error> {
        match headers {
            Some(headers) => super::headers::serialize(headers, out),
            None => out.serialize_none(),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Headers>, D::Error> {
        Ok(Option::<Given>::deserialize(input)?.map(|given| given.0))
    }
}
