//! Fields made from a type's JSON Schema, so that a form follows the type.

use botq_protocol::json;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{Field, Kind, title, unquoted};

/// A field for each of `value`'s, in the order of their declaration, with its comment as the hint.
pub fn fields_of<T: JsonSchema + Serialize>(value: &T) -> Vec<Field> {
    let root = schemars::schema_for!(T).to_value();
    let text = serde_json::to_string(value).unwrap_or_default();
    let members = json::members(&text).unwrap_or_default();
    let place = |name: &str| members.iter().position(|(other, _)| other == name);
    let mut properties: Vec<_> = root["properties"].as_object().into_iter().flatten().collect();
    properties.sort_by_key(|(name, _)| place(name).unwrap_or(usize::MAX));
    let fields = properties.into_iter().map(|(name, schema)| {
        let json = place(name).map(|place| members[place].1.get()).filter(|json| *json != "null");
        let hint = schema["description"].as_str().unwrap_or_default().replace('`', "");
        field(&root, name, schema, json).hint(&hint).nullable()
    });
    fields.collect()
}

fn field(root: &Value, name: &str, schema: &Value, json: Option<&str>) -> Field {
    let (label, forms) = (title(name), forms(root, schema));
    let is = |wanted: &str| forms.iter().any(|form| has_type(form, wanted));
    let named = forms.iter().flat_map(|form| listed(&form["enum"]).chain([&form["const"]]));
    let mut names: Vec<String> = named.filter_map(Value::as_str).map(Into::into).collect();
    let kind = if !names.is_empty() {
        if is("null") {
            names.insert(0, String::new());
        }
        Kind::Choice(names)
    } else if is("boolean") {
        Kind::Check
    } else if is("string") {
        Kind::Text
    } else if is("integer") || is("number") {
        Kind::Number
    } else if forms.iter().any(|form| has_type(&form["items"], "string")) {
        let entries = json.and_then(|json| serde_json::from_str::<Vec<String>>(json).ok());
        return Field::list(name, &label, &entries.unwrap_or_default());
    } else {
        return Field::new(Kind::Json, name, &label).value(json.unwrap_or_default());
    };
    Field::new(kind, name, &label).value(json.map(unquoted).unwrap_or_default())
}

/// The schema, and those that it refers to or offers as alternatives.
fn forms<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.trim_start_matches('#')));
    let others = listed(&schema["anyOf"]).chain(listed(&schema["oneOf"])).chain(target);
    std::iter::once(schema).chain(others.flat_map(|other| forms(root, other))).collect()
}

fn has_type(schema: &Value, wanted: &str) -> bool {
    schema["type"] == wanted || listed(&schema["type"]).any(|name| name == wanted)
}

fn listed(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
