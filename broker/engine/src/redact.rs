//! Taking fields out of JSON, and their values out of other text. What stays keeps its spelling.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use botq_protocol::json;
use serde_json::value::RawValue;

/// Stands where text was erased.
pub(crate) const ERASED: &str = "[erased]";

/// Shorter values are not looked for in other text, and those up to `WORD_BYTES` only as words.
const SHORTEST_VALUE: usize = 3;
const WORD_BYTES: usize = 4;
/// Of one item's values together, the shortest first. The search's memory grows with them.
const VALUES_BYTES: usize = 1024 * 1024;
const DEEPEST: usize = 32;

pub(crate) enum Eraser<'a> {
    All,
    /// Their names, and the search for their values.
    Fields(Vec<&'a str>, AhoCorasick),
}

/// Gathers the values that chosen fields have had.
pub(crate) struct Fields<'a> {
    names: Vec<&'a str>,
    values: Vec<String>,
    is_found: bool,
}

impl<'a> Fields<'a> {
    pub fn new(names: &'a [String]) -> Self {
        let names = names.iter().map(String::as_str).collect();
        Self { names, values: Vec::new(), is_found: false }
    }

    pub fn look_in(&mut self, data: &[u8]) {
        let mut keep = |text: &str| {
            self.values.extend((text.len() >= SHORTEST_VALUE).then(|| text.to_string()));
            None
        };
        let mut removed = |value: &str| drop(map_texts(value, 0, &mut keep));
        let rest = as_json(data).and_then(|json| without(json, &self.names, 0, &mut removed));
        self.is_found |= rest.is_some();
    }

    /// Absent if no such field was found.
    pub fn into_eraser(mut self) -> Option<Eraser<'a>> {
        self.values.sort_unstable_by(|one, other| (one.len(), one).cmp(&(other.len(), other)));
        self.values.dedup();
        let mut size = 0;
        let values = self.values.iter().take_while(|value| {
            size += value.len();
            size <= VALUES_BYTES
        });
        let search = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .match_kind(MatchKind::LeftmostLongest)
            .ascii_case_insensitive(true)
            .build(values)
            .expect("the values are far below the search's limits");
        self.is_found.then_some(Eraser::Fields(self.names, search))
    }
}

impl Eraser<'_> {
    pub fn finds(&self, text: &str) -> bool {
        self.redacted(text).is_some()
    }

    /// Whether there was anything to take out.
    pub fn redact(&self, text: &mut String) -> bool {
        self.redacted(text).map(|redacted| *text = redacted).is_some()
    }

    fn redacted(&self, text: &str) -> Option<String> {
        // Values are whole characters, so taking them out leaves whole characters.
        self.redacted_bytes(text.as_bytes()).map(|bytes| String::from_utf8_lossy(&bytes).into())
    }

    fn redacted_bytes(&self, text: &[u8]) -> Option<Vec<u8>> {
        let Self::Fields(_, search) = self else { return Some(ERASED.into()) };
        let is_letter = |at: usize| text.get(at).is_some_and(u8::is_ascii_alphanumeric);
        let mut redacted = Vec::new();
        search.replace_all_with_bytes(text, &mut redacted, |found, value, redacted| {
            let is_inside = is_letter(found.start().wrapping_sub(1)) || is_letter(found.end());
            let stays = is_inside && value.len() <= WORD_BYTES;
            redacted.extend(if stays { value } else { ERASED.as_bytes() });
            true
        });
        Some(redacted).filter(|redacted| redacted != text)
    }

    /// Without the fields. The others stay as they are, since nobody chose them.
    pub fn data<'a>(&self, data: &'a [u8]) -> Cow<'a, [u8]> {
        let Self::Fields(names, _) = self else { return Cow::Borrowed(b"null") };
        let rest = as_json(data).and_then(|json| without(json, names, 0, &mut |_| {}));
        rest.map_or(data.into(), |rest| rest.into_bytes().into())
    }

    /// Without the fields, and without their values anywhere else.
    pub fn result(&self, result: &[u8]) -> Vec<u8> {
        let rest = self.data(result);
        let redacted = match as_json(&rest) {
            Some(json) => map_texts(json, 0, &mut |text| self.redacted(text)).map(Into::into),
            None => self.redacted_bytes(&rest),
        };
        redacted.unwrap_or_else(|| rest.into_owned())
    }
}

pub(crate) fn as_json(data: &[u8]) -> Option<&str> {
    serde_json::from_slice::<&RawValue>(data).ok().map(RawValue::get)
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// What becomes of one member of an object, or one element of an array.
enum Part {
    Kept,
    Replaced(String),
    Removed,
}

/// An object or array with its parts as `judge` says, if it is one and any of them changes.
fn rebuild(json: &str, mut judge: impl FnMut(Option<&str>, &str) -> Part) -> Option<String> {
    let (parts, brackets): (Vec<(Option<String>, &RawValue)>, _) = if json.starts_with('[') {
        let elements: Vec<&RawValue> = serde_json::from_str(json).ok()?;
        (elements.into_iter().map(|element| (None, element)).collect(), ['[', ']'])
    } else {
        (
            json::members(json)?.into_iter().map(|(name, value)| (Some(name), value)).collect(),
            ['{', '}'],
        )
    };
    let mut has_changed = false;
    let parts = parts.into_iter().filter_map(|(name, value)| {
        let part = judge(name.as_deref(), value.get());
        has_changed |= !matches!(part, Part::Kept);
        let name = name.map(|name| quoted(&name) + ":").unwrap_or_default();
        match part {
            Part::Kept => Some(name + value.get()),
            Part::Replaced(value) => Some(name + &value),
            Part::Removed => None,
        }
    });
    let parts = parts.collect::<Vec<_>>().join(",");
    has_changed.then(|| format!("{}{parts}{}", brackets[0], brackets[1]))
}

/// `json` without the fields at `paths`, if it has any. A dot leads into an object, or into each
/// object of an array, and can also be part of a name.
fn without(
    json: &str,
    paths: &[&str],
    depth: usize,
    removed: &mut dyn FnMut(&str),
) -> Option<String> {
    if paths.is_empty() || depth > DEEPEST {
        return None;
    }
    rebuild(json, |name, value| {
        if name.is_some_and(|name| paths.contains(&name)) {
            removed(value);
            return Part::Removed;
        }
        let inner = paths.iter().filter_map(|&path| match name {
            Some(name) => path.strip_prefix(name)?.strip_prefix('.'),
            None => Some(path),
        });
        let rest = without(value, &inner.collect::<Vec<_>>(), depth + 1, removed);
        rest.map_or(Part::Kept, Part::Replaced)
    })
}

/// `json` with the strings that `map` gives for its strings and numbers, if it gives any. What is
/// nested too deeply counts as one text.
fn map_texts(
    json: &str,
    depth: usize,
    map: &mut dyn FnMut(&str) -> Option<String>,
) -> Option<String> {
    match json.as_bytes().first()? {
        b't' | b'f' | b'n' => None,
        b'[' | b'{' if depth < DEEPEST => rebuild(json, |_, value| {
            map_texts(value, depth + 1, map).map_or(Part::Kept, Part::Replaced)
        }),
        _ => {
            let text = serde_json::from_str::<String>(json);
            map(text.as_deref().unwrap_or(json)).map(|text| quoted(&text))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DATA: &str = r#"{"z": 2455.00, "who": {"name": "Zo\u00eb", "pin": 4711},
        "lines": [{"iban": "DE0212", "n": 1}, 7], "a.b": "Ann", "copy": "DE0212"}"#;

    fn eraser(names: &[String]) -> Option<Eraser<'_>> {
        let mut fields = Fields::new(names);
        fields.look_in(DATA.as_bytes());
        fields.into_eraser()
    }

    #[test]
    fn chosen_fields_go_and_the_rest_keeps_its_order_and_spelling() {
        let names = ["who", "lines.iban", "a.b"].map(String::from);
        let eraser = eraser(&names).expect("they are there");
        let rest = r#"{"z":2455.00,"lines":[{"n":1},7],"copy":"DE0212"}"#;
        assert_eq!(eraser.data(DATA.as_bytes()), rest.as_bytes());

        let redacted = eraser.redacted("ann cannot pay Zoë from xde0212, pin 4711 of 147110");
        let expected = "[erased] cannot pay [erased] from x[erased], pin [erased] of 147110";
        assert_eq!(redacted.as_deref(), Some(expected));
        let result = eraser.result(br#"{"who": 1, "said": ["to Zo\u00eb", 4711, 1.50]}"#);
        assert_eq!(result, br#"{"said":["to [erased]","[erased]",1.50]}"#);
        assert_eq!(eraser.result(b"\xffDE0212"), b"\xff[erased]");
    }

    #[test]
    fn a_field_that_is_not_there_is_noticed() {
        assert!(eraser(&["name".into(), "z.z".into(), "Who".into()]).is_none());
    }
}
