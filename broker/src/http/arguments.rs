//! An operation's arguments, from the path, the query and the body in one pass.

use std::collections::btree_map;
use std::fmt;

use botq_protocol::Refusal;
use serde::Deserializer;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Error, IntoDeserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::incoming::Texts;
use super::text::Text;

pub fn parse<O: DeserializeOwned>(texts: &Texts, json: &[u8]) -> Result<O, Refusal> {
    let mut body = serde_json::Deserializer::from_slice(json);
    let mut outcome = None;
    let rest = body.deserialize_map(Joining { texts, outcome: &mut outcome });
    match (outcome, rest.and_then(|()| body.end())) {
        (Some(Err(refusal)), _) => Err(refusal),
        (_, Err(error)) => Err(Refusal::invalid(error.to_string())),
        (outcome, Ok(())) => outcome.unwrap_or(Err(Refusal::invalid("the body is no JSON object"))),
    }
}

/// The outcome goes round the JSON parser, which would give a fault of the query a line and column.
struct Joining<'a, O> {
    texts: &'a Texts,
    outcome: &'a mut Option<Result<O, Refusal>>,
}

impl<'de, O: DeserializeOwned> Visitor<'de> for Joining<'_, O> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, body: A) -> Result<(), A::Error> {
        let fields = Fields { texts: self.texts, unread: self.texts.iter(), value: None, body };
        let outcome = serde_path_to_error::deserialize(MapAccessDeserializer::new(fields));
        *self.outcome = Some(outcome.map_err(|error| Refusal::invalid(error.to_string())));
        Ok(())
    }
}

/// The fields of the path and query, then those of the body.
struct Fields<'a, A> {
    texts: &'a Texts,
    unread: btree_map::Iter<'a, String, Vec<String>>,
    value: Option<&'a [String]>,
    body: A,
}

impl<'de, A: MapAccess<'de>> Fields<'_, A> {
    fn next_name(&mut self) -> Result<Option<String>, A::Error> {
        if let Some((name, value)) = self.unread.next() {
            self.value = Some(value);
            return Ok(Some(name.clone()));
        }
        while let Some(name) = self.body.next_key::<String>()? {
            let Some(given) = self.texts.get(&name) else { return Ok(Some(name)) };
            let json = self.body.next_value::<&RawValue>()?.get();
            if *given != [serde_json::from_str(json).unwrap_or_else(|_| json.to_string())] {
                let message = format!("`{name}` in the body contradicts the path or the query");
                return Err(A::Error::custom(message));
            }
        }
        Ok(None)
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Fields<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        self.next_name()?.map(|name| seed.deserialize(name.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        match self.value.take() {
            Some(values) => seed.deserialize(Text(values)).map_err(A::Error::custom),
            None => self.body.next_value_seed(seed),
        }
    }
}

#[cfg(test)]
mod tests {
    use botq_protocol::json::Raw;
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Sample {
        queue: String,
        ids: Vec<u64>,
        limit: Option<u32>,
        force: bool,
        data: Option<Raw>,
        #[serde(flatten)]
        filter: Filter,
    }

    #[derive(Debug, Default, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    struct Filter {
        key_contains: Option<String>,
    }

    fn read(texts: &[(&str, &[&str])], json: &str) -> Result<Sample, Refusal> {
        let owned = |values: &[&str]| values.iter().map(ToString::to_string).collect();
        let texts = texts.iter().map(|(name, values)| (name.to_string(), owned(values))).collect();
        parse(&texts, json.as_bytes())
    }

    #[test]
    fn text_takes_the_type_of_its_field_and_json_stays_as_written() -> Result<(), Refusal> {
        let texts: &[(&str, &[&str])] = &[
            ("queue", &["007"]),
            ("ids", &["1", "2"]),
            ("limit", &["5"]),
            ("force", &["True"]),
            ("key-contains", &["12"]),
        ];
        let sample = read(texts, r#"{"queue": "007", "limit": 5, "data": {"sum": 2455.00}}"#)?;
        assert_eq!((&*sample.queue, &*sample.ids), ("007", &[1, 2][..]));
        assert_eq!((sample.limit, sample.force), (Some(5), true));
        assert_eq!(sample.filter.key_contains.as_deref(), Some("12"));
        assert_eq!(sample.data.as_deref().map(RawValue::get), Some(r#"{"sum": 2455.00}"#));
        assert_eq!(read(&[("ids", &["3"])], "{}")?.ids, [3]);
        Ok(())
    }

    #[test]
    fn a_refusal_names_the_field() {
        for (name, values, json) in [
            ("limit", &["many"][..], "{}"),
            ("limit", &["1", "2"], "{}"),
            ("force", &["perhaps"], "{}"),
            ("key-contans", &["a"], "{}"),
            ("queue", &["a"], r#"{"queue": "b"}"#),
        ] {
            let refusal = read(&[(name, values)], json).expect_err(name);
            assert!(refusal.message.contains(name), "{refusal}");
        }
    }
}
