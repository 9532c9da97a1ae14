//! The API's description in OpenAPI 3.1, made from the routes and the types that they read and write.

mod fields;

use std::collections::BTreeMap;

use botq_protocol::admin::{FileFormat, Reach, Role};
use botq_protocol::{Code, Refusal};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value, json};

use super::files::media_type;
use super::metrics;
use super::reply::Refused;
use fields::Fields;

const INTRODUCTION: &str = "A durable work queue for bots. `data` and `result` are any JSON value, \
    and come back byte for byte; other bytes travel as `data_base64` and `result_base64`. An \
    unknown field or parameter is refused by name.";

type Describe = fn(&mut SchemaGenerator) -> Schema;

/// What the description says of one route.
pub struct Entry {
    pub method: &'static str,
    pub path: &'static str,
    /// `noun.verb`.
    pub name: String,
    /// None if it needs no token.
    pub role: Option<Role>,
    pub reach: Reach,
    /// If empty, the doc comment of the fields' type serves.
    pub about: &'static str,
    pub fields: Describe,
    /// The body is a file, so the fields are in the query.
    pub takes_file: bool,
    pub answer: Answer,
}

pub enum Answer {
    Json(Describe),
    /// The same type under 200 and 503.
    Health(Describe),
    File,
    Metrics,
}

impl Answer {
    pub fn json<T: JsonSchema>() -> Self {
        Self::Json(SchemaGenerator::subschema_for::<T>)
    }
}

pub fn document(entries: impl Iterator<Item = Entry>) -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    // A type can be read more freely than it is written, so only what is written goes by its name.
    let mut read: SchemaGenerator =
        settings.clone().with(|settings| settings.inline_subschemas = true).into();
    let mut written: SchemaGenerator = settings.for_serialize().into();
    let refusals = refusals(&mut written);
    let mut paths = json!({});
    for entry in entries {
        let mut operation = request(&entry, &mut read);
        operation["responses"] = responses(&entry, &refusals, &mut written);
        paths[entry.path][entry.method.to_lowercase()] = operation;
    }
    let mut schemas = written.take_definitions(true);
    for schema in schemas.values_mut().filter_map(Value::as_object_mut) {
        // Replies gain fields.
        schema.retain(|keyword, value| keyword != "additionalProperties" || *value != false);
    }
    // Those that hold themselves cannot be written out in place.
    schemas.extend(read.take_definitions(true));
    let header = |name: &str, about: &str| json!({"name": name, "in": "header", "description": about, "schema": {"type": "string", "minLength": 1}});
    json!({
        "openapi": "3.1.0",
        "info": {"title": "botq", "version": env!("CARGO_PKG_VERSION"), "description": INTRODUCTION},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "schemas": schemas,
            "responses": refusals,
            "parameters": {
                "Bot": header("Botq-Bot", "The bot's name in histories. The token's name if absent."),
                "IdempotencyKey": header(
                    "Idempotency-Key",
                    "A new UUID. Sent again with it within 24 hours, the call takes effect once.",
                ),
            },
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    })
}

fn request(entry: &Entry, generator: &mut SchemaGenerator) -> Value {
    let mut fields = Fields::new((entry.fields)(generator));
    let comment = fields.take_description();
    let about =
        [entry.about, &comment].into_iter().find(|text| !text.is_empty()).unwrap_or(&entry.name);
    let first_sentence = about.split(". ").next().unwrap_or_default().trim_end_matches('.');
    let role = match (entry.role, entry.reach) {
        (None, _) => "Needs no token.".into(),
        (_, Reach::Own) => "Needs no role.".into(),
        (Some(role), Reach::Broker) => format!("Needs the role `{role}` on the whole broker."),
        (Some(role), _) => format!("Needs the role `{role}` on the queues concerned."),
    };
    let mut operation = json!({
        "operationId": entry.name,
        "tags": entry.name.split('.').take(1).collect::<Vec<_>>(),
        "summary": first_sentence,
        "description": format!("{about}\n\n{role}"),
    });
    let mut parameters = fields.take_path(entry.path, generator);
    if entry.takes_file {
        let content = json!({"application/octet-stream": {"schema": file()}});
        operation["requestBody"] = json!({"required": true, "content": content});
    }
    if entry.takes_file || matches!(entry.method, "GET" | "DELETE") {
        parameters.extend(fields.into_query());
    } else if let Some(body) = fields.into_body() {
        operation["requestBody"] = body;
    }
    if entry.role.is_none() {
        operation["security"] = json!([]);
    } else if entry.method != "GET" {
        let shared = |name| json!({"$ref": format!("#/components/parameters/{name}")});
        parameters.extend(["Bot", "IdempotencyKey"].map(shared));
    }
    operation["parameters"] = parameters.into();
    operation
}

fn responses(
    entry: &Entry,
    refusals: &Map<String, Value>,
    generator: &mut SchemaGenerator,
) -> Value {
    let content = match entry.answer {
        Answer::Json(describe) | Answer::Health(describe) => json_of(describe(generator)),
        Answer::Metrics => json!({metrics::MEDIA_TYPE: {"schema": {"type": "string"}}}),
        Answer::File => {
            let formats = FileFormat::ALL.iter();
            formats.map(|&format| (media_type(format), json!({"schema": file()}))).collect()
        }
    };
    let mut responses = json!({"200": {"description": "The answer.", "content": content}});
    if let Answer::Health(_) = entry.answer {
        responses["503"] = json!({"description": "It cannot take writes.", "content": content});
    } else {
        for status in refusals.keys() {
            responses[status] = json!({"$ref": format!("#/components/responses/{status}")});
        }
    }
    responses
}

/// By status.
fn refusals(generator: &mut SchemaGenerator) -> Map<String, Value> {
    let mut codes = BTreeMap::from([
        (408, vec!["`unavailable`: the body stalled".to_string()]),
        (413, vec!["`limit_exceeded`: the body is too large".to_string()]),
    ]);
    for &code in Code::ALL {
        let status = Refused::from(Refusal::new(code, "")).0.as_u16();
        codes.entry(status).or_default().push(format!("`{code}`"));
    }
    let content = json_of(generator.subschema_for::<Refusal>());
    let response = |(status, codes): (u16, Vec<String>)| {
        let description = format!("Refused with {}.", codes.join(" or "));
        (status.to_string(), json!({"description": description, "content": content}))
    };
    codes.into_iter().map(response).collect()
}

fn json_of(schema: Schema) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn file() -> Value {
    json!({"type": "string", "format": "binary"})
}
