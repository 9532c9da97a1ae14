//! JSON Schemas of the types that are read and written by hand.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use crate::admin::SourceStart;
use crate::admin::{DateOrder, Filter};
use crate::{Rate, Settings, Share, Span, Time, Token, When};

macro_rules! texts {
    ($($name:ident $schema:tt)*) => {$(
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
        }
    )*};
}

texts! {
    Span {
        "type": "string",
        "description": "A length of time, such as `500ms`, `30s`, `5m`, `2h` or `7d`.",
        "examples": ["30s", "2h"],
    }
    Time { "type": "string", "format": "date-time" }
    When {
        "type": "string",
        "description": "An RFC 3339 time, or a span from now such as `30s`.",
        "examples": ["30s", "2027-03-09T14:30:00Z"],
    }
    Share { "type": "string", "description": "A percentage.", "examples": ["5%"] }
    Rate { "type": "string", "description": "A count per span.", "examples": ["100/1m"] }
    SourceStart {
        "type": "string",
        "description": "`earliest`, `latest`, an RFC 3339 time, or PARTITION:OFFSET pairs.",
        "examples": ["earliest", "0:120,1:88"],
    }
    Token {
        "type": "string",
        "description": "Proof of one lock on one item.",
        "pattern": "^[0-9a-f]{40}$",
    }
}

impl JsonSchema for Filter {
    fn schema_name() -> Cow<'static, str> {
        "Filter".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let text = |help: &str| json!({"type": "string", "description": help.trim()});
        let mut properties: Map<String, Value> =
            Self::FIELDS.iter().map(|field| (field.name.into(), text(field.help))).collect();
        let zone = "Whose days are meant, such as Europe/Berlin or +01:00. The broker's if absent";
        properties.insert("time_zone".into(), text(zone));
        properties.insert("date_order".into(), generator.subschema_for::<DateOrder>().into());
        json_schema!({
            "type": "object",
            "description": "All that is given must hold.",
            "properties": properties,
            "additionalProperties": false,
        })
    }
}

/// Of a [`SettingsPatch`](crate::SettingsPatch): any of the settings, each of which may be `null`.
pub(crate) fn settings_patch(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = Settings::json_schema(generator);
    schema.remove("required");
    let settings = schema.get_mut("properties").and_then(Value::as_object_mut);
    for setting in settings.into_iter().flat_map(Map::values_mut) {
        let description = setting.as_object_mut().and_then(|parts| parts.remove("description"));
        *setting = json!({"anyOf": [setting.take(), {"type": "null"}]});
        if let Some(description) = description {
            setting["description"] = description;
        }
    }
    schema
}
