mod act;
mod actions;
mod add;
mod count;
mod export;
mod file;
mod import;
mod import_options;
mod list;
mod scope;
mod show;

use botq_protocol::admin::ItemInfo;
use botq_protocol::json;
use serde_json::value::RawValue;

super::commands! {
    /// Add one item
    Add(add::Add),
    /// Add an item for each row of a file
    Import(import::Import),
    /// Write the items that match as CSV, xlsx or JSON Lines
    Export(export::Export),
    /// List the items that match the filters, by id
    List(list::List),
    /// Count the items that match the filters
    Count(count::Count),
    /// Show an item, with its result, steps, relatives, files and history
    Show(show::Show),
    /// Fetch a file that a bot attached to an item
    File(file::File),
    /// Take locks away: the items are pending again, and use no attempt
    Unlock(actions::Unlock),
    /// Take locks away, and fail the items
    Abort(actions::Abort),
    /// Fail pending and deferred items
    Fail(actions::Fail),
    /// Set or change when pending and deferred items are ready
    Defer(actions::Defer),
    /// Withdraw items that are neither locked nor completed
    Cancel(actions::Cancel),
    /// Give failed items one more attempt: all of the selection, or none
    Retry(actions::Retry),
    /// Take the step of failed, interrupted and manual items as done
    Pass(actions::Pass),
    /// Let items that wait for approval go on
    Approve(actions::Approve),
    /// Drop items that wait for approval
    Reject(actions::Reject),
    /// Judge sampled items as right or wrong
    Verdict(actions::Verdict),
    /// Move failed items to review, as manual work
    Manual(actions::Manual),
    /// Run failed items again as new items, unchanged or edited
    Reprocess(actions::Reprocess),
    /// Complete failed, dropped, interrupted and manual items by hand
    Resolve(actions::Resolve),
    /// Give up failed items for good
    Drop(actions::Drop),
    /// Change items that are not locked
    Edit(actions::Edit),
    /// Delete finished items
    Delete(actions::Delete),
    /// Remove people's text from items and their histories
    Erase(actions::Erase),
}

/// Such as `pending` or `failed (business)`.
fn describe_state(item: &ItemInfo) -> String {
    match &item.kind {
        _ if item.by_hand => format!("{} (by hand)", item.state),
        _ if item.reserved => format!("{} (reserved)", item.state),
        _ if item.returned => format!("{} (returned)", item.state),
        _ if item.expired => format!("{} (expired)", item.state),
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
