mod add;
mod import;
mod import_options;
mod list;
mod show;

use botq_protocol::admin::ItemInfo;
use botq_protocol::json;
use serde_json::value::RawValue;

super::commands! {
    /// Add one item
    Add(add::Add),
    /// Add an item for each row of a file
    Import(import::Import),
    /// List a queue's items, by id
    List(list::List),
    /// Show an item, with its result and history
    Show(show::Show),
}

/// Such as `pending` or `failed (business)`.
fn describe_state(item: &ItemInfo) -> String {
    match &item.kind {
        Some(kind) => format!("{} ({kind})", item.state),
        None => item.state.to_string(),
    }
}

/// Data or a result for people: JSON and other text as it is, the rest by its size.
fn describe_bytes(raw: &Option<Box<RawValue>>, base64: &Option<String>) -> String {
    let bytes = json::extract("data", raw.as_deref(), base64.as_deref());
    let bytes = bytes.ok().flatten().unwrap_or_default();
    match str::from_utf8(&bytes) {
        Ok(text) => text.trim_end().into(),
        Err(_) => format!("({} bytes that are not text; --json has them)", bytes.len()),
    }
}
