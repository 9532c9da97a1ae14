//! Bounds the work of a check beforehand, since the validator cannot be interrupted.
//!
//! Through `$ref`, a short schema can have one value checked exponentially often, or overflow the stack.

use botq_protocol::Refusal;
use hashbrown::HashMap;
use serde_json::{Map, Value};

/// The subschemas applied on the way from the data's root to any one value.
const MOST_VISITS: usize = 10_000;
/// Those of them that are on the stack together.
const MOST_NESTED: usize = 200;
/// The JSON parser takes no more.
const ALL_LEVELS: usize = 128;

/// Keywords whose subschemas check the same value, and those whose subschemas check its members.
const IN_PLACE: [&str; 7] = ["allOf", "anyOf", "oneOf", "not", "if", "then", "else"];
const IN_PLACE_BY_NAME: [&str; 2] = ["dependentSchemas", "dependencies"];
const FOR_MEMBERS: [&str; 6] = [
    "additionalProperties",
    "unevaluatedProperties",
    "propertyNames",
    "additionalItems",
    "unevaluatedItems",
    "contains",
];

#[derive(Clone, Copy, Default)]
struct Load {
    visits: usize,
    nested: usize,
}

enum Trouble {
    TooHeavy,
    Reference,
}

struct Survey<'a> {
    root: &'a Value,
    /// If a part has an id of its own, the references within it do not start at the root.
    has_inner_base: bool,
    known: HashMap<(*const Value, usize), Load>,
}

pub fn levels_of(value: &Value) -> usize {
    members(value).map(|member| 1 + levels_of(member)).max().unwrap_or(0)
}

/// How deeply data may be nested for its check to stay within the bounds. Absent if all may.
pub fn most_levels(root: &Value) -> Result<Option<usize>, Refusal> {
    let is_draft_4 = root["$schema"].as_str().is_some_and(|url| url.contains("draft-04"));
    let id = if is_draft_4 { "id" } else { "$id" };
    let has_inner_base = members(root).any(|part| has_base(part, id));
    let mut survey = Survey { root, has_inner_base, known: HashMap::new() };
    let mut fits = |levels| match survey.load(root, levels, 1) {
        Ok(_) => Ok(true),
        Err(Trouble::TooHeavy) => Ok(false),
        Err(Trouble::Reference) => Err(Refusal::invalid(
            "write each reference as a $ref to # or to a path such as #/$defs/name, with no \
             percent signs, and give no inner part an $id",
        )),
    };
    if fits(ALL_LEVELS)? {
        return Ok(None);
    }
    let mut levels = 0;
    while levels < ALL_LEVELS && fits(levels + 1)? {
        levels += 1;
    }
    if levels > 0 {
        return Ok(Some(levels));
    }
    Err(Refusal::invalid(format!(
        "with its references followed, it checks one value against more than {MOST_VISITS} \
         subschemas, or nests more than {MOST_NESTED}; look for a $ref that leads in a circle"
    )))
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(Map::values))
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

fn has_base(part: &Value, id: &str) -> bool {
    part[id].as_str().is_some_and(|url| !url.starts_with('#'))
        || members(part).any(|part| has_base(part, id))
}

impl<'a> Survey<'a> {
    /// For a value with `levels` below it. `depth` counts `schema` and those that led to it.
    fn load(&mut self, schema: &'a Value, levels: usize, depth: usize) -> Result<Load, Trouble> {
        if !schema.is_object() {
            return Ok(Load::default());
        } else if depth > MOST_NESTED {
            return Err(Trouble::TooHeavy);
        }
        let name = (std::ptr::from_ref(schema), levels);
        let load = match self.known.get(&name) {
            Some(&load) => load,
            None => self.add_up(schema, levels, depth)?,
        };
        self.known.insert(name, load);
        let fits = load.visits <= MOST_VISITS && depth - 1 + load.nested <= MOST_NESTED;
        if fits { Ok(load) } else { Err(Trouble::TooHeavy) }
    }

    fn add_up(&mut self, schema: &'a Value, levels: usize, depth: usize) -> Result<Load, Trouble> {
        let in_place = IN_PLACE.iter().flat_map(|&word| one_or_many(&schema[word]));
        let by_name = IN_PLACE_BY_NAME.iter().flat_map(|&word| members(&schema[word]));
        let same = in_place.chain(by_name).chain(self.target(schema)?);
        // Each with whether it is one of several that share out the members among them.
        let mut parts = Vec::from_iter(same.map(|part| (part, levels, false)));
        if let Some(below) = levels.checked_sub(1) {
            let for_all = FOR_MEMBERS.iter().map(|&word| &schema[word]);
            let for_all = for_all.chain(members(&schema["patternProperties"]));
            let placed = ["prefixItems", "items"].map(|word| one_or_many(&schema[word]));
            let for_some = placed.into_iter().flatten().chain(members(&schema["properties"]));
            parts.extend(for_all.map(|part| (part, below, false)));
            parts.extend(for_some.map(|part| (part, below, true)));
        }
        let (mut sum, mut heaviest, mut nested) = (0, 0, 0);
        for (part, levels, is_shared_out) in parts {
            let load = self.load(part, levels, depth + 1)?;
            nested = nested.max(load.nested);
            match is_shared_out {
                true => heaviest = heaviest.max(load.visits),
                false => sum += load.visits,
            }
        }
        Ok(Load { visits: 1 + sum + heaviest, nested: 1 + nested })
    }

    fn target(&self, schema: &Value) -> Result<Option<&'a Value>, Trouble> {
        if schema["$dynamicRef"].is_string() || schema["$recursiveRef"].is_string() {
            return Err(Trouble::Reference);
        }
        let Some(reference) = schema["$ref"].as_str() else { return Ok(None) };
        let path =
            reference.strip_prefix('#').filter(|it| !self.has_inner_base && !it.contains('%'));
        path.and_then(|path| self.root.pointer(path)).map(Some).ok_or(Trouble::Reference)
    }
}
