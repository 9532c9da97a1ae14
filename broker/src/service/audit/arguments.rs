//! Which of a call's arguments the trail may keep. Nothing ever erases it, so a value is left out
//! unless it is known to hold neither a secret nor anything of an item's.

use botq_protocol::admin::Operation;
use serde_json::{Map, Value};

use crate::service::access::Fields;

/// The nouns whose arguments are all configuration.
const PLAIN_NOUNS: [&str; 8] =
    ["queue", "user", "token", "bot", "calendar", "monitor", "container", "work"];
const PLAIN_FIELDS: [&str; 7] = ["ids", "state", "priority", "until", "format", "time_zone", "bot"];
/// The number of fields that are kept, and the size of each value.
const ROOM: (usize, usize) = (64, 4096);
/// Whoever has a token can be denied, and must not fill the disk by it.
const ROOM_IF_DENIED: (usize, usize) = (8, 256);

pub fn safe<O: Operation>(fields: &Fields, is_denied: bool) -> Map<String, Value> {
    let (most_fields, value_bytes) = if is_denied { ROOM_IF_DENIED } else { ROOM };
    let is_plain_noun =
        O::NAME.split_once('.').is_some_and(|(noun, _)| PLAIN_NOUNS.contains(&noun));
    let mut kept = Map::new();
    for (name, json) in &fields.0 {
        if kept.len() == most_fields {
            break;
        }
        let json = json.get();
        let is_item_data = ["data", "result"].contains(&&**name);
        let is_plain = is_plain_noun
            || PLAIN_FIELDS.contains(&&**name)
            || O::PATH.contains(&format!("{{{name}}}")) && name != "token"
            || ["true", "false"].contains(&json) && !is_item_data;
        // In a queue's settings, null puts one back to its default.
        let is_absent = json == "null" && !O::PATH.ends_with("{queue}") || json == "{}";
        if name != "queue" && name != "dry_run" && !is_absent {
            let value = (is_plain && json.len() <= value_bytes).then(|| fields.get(name)).flatten();
            kept.insert(
                name[..name.floor_char_boundary(64)].into(),
                value.unwrap_or_else(|| "(given)".into()),
            );
        }
    }
    kept
}
