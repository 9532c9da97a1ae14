//! One type's fields, shared out among a request's path, query and body.

use botq_protocol::Token;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

pub struct Fields {
    properties: Map<String, Value>,
    required: Vec<Value>,
    /// The other keywords of the type's schema.
    rest: Map<String, Value>,
}

impl Fields {
    pub fn new(mut schema: Schema) -> Self {
        let mut rest = std::mem::take(schema.ensure_object());
        let properties = rest.remove("properties").and_then(|all| all.as_object().cloned());
        let required = rest.remove("required").and_then(|all| all.as_array().cloned());
        Self {
            properties: properties.unwrap_or_default(),
            required: required.unwrap_or_default(),
            rest,
        }
    }

    /// On one line.
    pub fn take_description(&mut self) -> String {
        self.rest
            .remove("description")
            .unwrap_or_default()
            .as_str()
            .unwrap_or("")
            .replace('\n', " ")
    }

    /// A parameter for each `{part}`. One that is no field is a lock's token, or a name.
    pub fn take_path(&mut self, path: &str, generator: &mut SchemaGenerator) -> Vec<Value> {
        let names = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
        let take = |name: &str| {
            self.required.retain(|required| required != name);
            let mut schema = self.properties.remove(name).unwrap_or_else(|| match name {
                "token" => Token::json_schema(generator).into(),
                _ => json!({"type": "string"}),
            });
            if let Some(keywords) = schema.as_object_mut() {
                keywords.remove("default");
            }
            parameter(name, "path", true, schema)
        };
        names.map(take).collect()
    }

    pub fn into_query(self) -> impl Iterator<Item = Value> {
        self.properties.into_iter().map(move |(name, schema)| {
            parameter(&name, "query", self.required.contains(&json!(name)), schema)
        })
    }

    /// None if there is nothing to send.
    pub fn into_body(self) -> Option<Value> {
        let Self { properties, required, rest: mut schema } = self;
        let has_choices = ["oneOf", "anyOf", "allOf"].iter().any(|key| schema.contains_key(*key));
        if properties.is_empty() && !has_choices {
            return None;
        }
        if !has_choices {
            // A flattened type's refusal of unknown fields does not reach its schema.
            schema.entry("additionalProperties").or_insert(false.into());
        }
        let is_required = !required.is_empty();
        schema.insert("properties".into(), properties.into());
        schema.extend(is_required.then(|| ("required".into(), required.into())));
        Some(json!({"required": is_required, "content": {"application/json": {"schema": schema}}}))
    }
}

fn parameter(name: &str, place: &str, is_required: bool, mut schema: Value) -> Value {
    let mut parameter = json!({"name": name, "in": place, "required": is_required});
    if let Some(keywords) = schema.as_object_mut() {
        if let Some(description) = keywords.remove("description") {
            parameter["description"] = description;
        }
        // An address has no way to write `null`.
        keywords.retain(|_, value| !value.is_null());
        let nulls =
            [("type", json!("null")), ("enum", json!(null)), ("anyOf", json!({"type": "null"}))];
        for (keyword, null) in nulls {
            if let Some(Value::Array(choices)) = keywords.get_mut(keyword) {
                choices.retain(|choice| *choice != null);
            }
        }
        if let Some(Value::Array(types)) = keywords.get("type")
            && let [only] = &types[..]
        {
            keywords.insert("type".into(), only.clone());
        }
    }
    parameter["schema"] = schema;
    parameter
}
