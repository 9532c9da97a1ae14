//! What a program is told about its item, beside the data.

use botq_client::Item;
use botq_protocol::json;

use crate::http::EarlierJson;

/// The most that the system takes in one variable, less room for its name.
const VALUE_BYTES: usize = if cfg!(windows) { 32_000 } else { 131_000 };

/// `None` removes a variable, so that a value from the worker's own surroundings is not taken for
/// the item's.
pub type Variables = [(&'static str, Option<String>); 14];

pub fn variables(item: &Item, warn: impl Fn(&str)) -> Variables {
    let mut headers = Vec::new();
    json::headers::serialize(&item.headers, &mut serde_json::Serializer::new(&mut headers))
        .expect("text can be written as JSON");
    let earlier: Vec<_> = item.earlier().iter().cloned().map(EarlierJson::from).collect();
    [
        ("BOTQ_QUEUE", Some(item.queue.clone())),
        ("BOTQ_ID", Some(item.id.to_string())),
        ("BOTQ_KEY", item.key.clone()),
        ("BOTQ_ATTEMPT", Some(item.attempt.to_string())),
        ("BOTQ_PRIORITY", Some(item.priority.to_string())),
        ("BOTQ_STATUS", item.status.clone()),
        ("BOTQ_TAGS", serde_json::to_string(&item.tags).ok()),
        ("BOTQ_HEADERS", String::from_utf8(headers).ok()),
        ("BOTQ_LAST_FAILURE", item.last_failure.as_ref().map(|failure| failure.reason.clone())),
        ("BOTQ_STEP", item.step().map(String::from)),
        ("BOTQ_EARLIER", item.step().and_then(|_| serde_json::to_string(&earlier).ok())),
        ("BOTQ_APPROVED_BY", item.approval().map(|approval| approval.by.clone())),
        ("BOTQ_GROUP", item.group().map(String::from)),
        ("BOTQ_LOCK_TOKEN", Some(item.token.to_string())),
    ]
    .map(|(name, value)| (name, value.and_then(|value| fit(name, value, &warn))))
}

/// Left as it is, such text would keep any program from starting, and so block the queue.
fn fit(name: &str, value: String, warn: impl Fn(&str)) -> Option<String> {
    if value.len() > VALUE_BYTES {
        warn(&format!("{name} is left unset; {} bytes do not fit a variable", value.len()));
        None
    } else if value.contains('\0') {
        warn(&format!("{name} has U+FFFD in place of NUL, which no variable can hold"));
        Some(value.replace('\0', "\u{fffd}"))
    } else {
        Some(value)
    }
}
