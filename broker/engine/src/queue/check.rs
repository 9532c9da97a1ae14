//! The limits on what callers send.

use botq_protocol::admin::Verb;
use botq_protocol::{Action, NewItem, Refusal, Span, check_label, limits};

use crate::{Order, Particulars};

const FIELDS_PER_ERASURE: usize = 64;

pub(super) fn count(items: usize) -> Result<(), Refusal> {
    Refusal::check_limit("the number of items in one call", items, limits::ITEMS_PER_CALL)
}

pub(super) fn new_item(item: &NewItem) -> Result<(), Refusal> {
    data(&item.data)?;
    item.key.as_deref().map_or(Ok(()), key)?;
    tags(&item.tags)?;
    item.label.as_deref().map_or(Ok(()), check_label)?;
    Refusal::check_limit("the number of headers", item.headers.len(), limits::HEADERS_PER_ITEM)?;
    let headers = item.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    Refusal::check_limit("the headers' size in bytes", headers, limits::HEADERS_BYTES)?;
    text("status", item.status.as_deref())
}

pub(super) fn action(action: &Action) -> Result<(), Refusal> {
    match action {
        Action::Complete(completion) => {
            result(completion.result.as_deref())?;
            let code = completion.code.as_ref().map_or(0, String::len);
            Refusal::check_limit("the result code's size in bytes", code, limits::NAME_BYTES)
        }
        Action::Fail(failure) => text("reason", Some(&failure.reason)),
        Action::Extend(span) => span.map_or(Ok(()), lease),
        Action::Update(update) => {
            update.data.as_deref().map_or(Ok(()), data)?;
            update.tags.as_deref().map_or(Ok(()), tags)?;
            text("status", update.status.as_deref())
        }
        Action::Defer(_) | Action::Release => Ok(()),
        _ => Err(Refusal::invalid("this broker cannot carry out that call")),
    }
}

pub(super) fn order(order: &Order) -> Result<(), Refusal> {
    let given = &order.particulars;
    text("comment", order.comment.as_deref())?;
    text("reason", given.reason.as_deref())?;
    text("status", given.status.as_deref())?;
    given.data.as_deref().map_or(Ok(()), data)?;
    result(given.result.as_deref())?;
    given.tags.as_deref().map_or(Ok(()), tags)?;
    given.label.as_deref().filter(|label| !label.is_empty()).map_or(Ok(()), check_label)?;
    let new_key = given.key.as_deref().filter(|key| !key.is_empty());
    new_key.map_or(Ok(()), key)?;
    given.fields.as_deref().map_or(Ok(()), fields)?;
    let trouble = match order.verb {
        Verb::Fail if given.reason.as_ref().is_none_or(|reason| reason.trim().is_empty()) => {
            "failing items needs a reason"
        }
        Verb::Defer if given.until.is_none() => "deferring items needs a time or span in `until`",
        Verb::Edit if *given == Particulars::default() => {
            "there is nothing to change; give a new key, status, priority, tags, label, data, \
             result or attempts_left (--set-key, --set-status, ...)"
        }
        Verb::Edit if new_key.is_some() && order.named != Some(1) => {
            "a key can be given to one item at a time; name it by its id"
        }
        Verb::Edit if given.attempts_left == Some(0) => {
            "attempts_left must be at least 1; to stop an item, fail or cancel it"
        }
        _ => return Ok(()),
    };
    Err(Refusal::invalid(trouble))
}

fn fields(names: &[String]) -> Result<(), Refusal> {
    if names.is_empty() || names.iter().any(String::is_empty) {
        return Err(Refusal::invalid(
            "name each field to erase, or leave `fields` out to erase all",
        ));
    }
    Refusal::check_limit("the number of fields", names.len(), FIELDS_PER_ERASURE)?;
    text("list of fields", Some(&names.concat()))
}

pub(super) fn lease(lease: Span) -> Result<(), Refusal> {
    if lease == Span::ZERO {
        return Err(Refusal::invalid("the lease must be above zero"));
    }
    Refusal::check_limit("the lease", lease, limits::LEASE)
}

pub(super) fn key(key: &str) -> Result<(), Refusal> {
    if key.is_empty() {
        return Err(Refusal::invalid("the key is empty; give one, or leave it out"));
    }
    Refusal::check_limit("the key's size in bytes", key.len(), limits::KEY_BYTES)
}

fn data(data: &[u8]) -> Result<(), Refusal> {
    Refusal::check_limit("the data's size in bytes", data.len(), limits::DATA_BYTES)
}

fn result(result: Option<&[u8]>) -> Result<(), Refusal> {
    let size = result.map_or(0, <[u8]>::len);
    Refusal::check_limit("the result's size in bytes", size, limits::DATA_BYTES)
}

fn text(name: &str, text: Option<&str>) -> Result<(), Refusal> {
    match text.map_or(0, str::len) {
        ..=limits::TEXT_BYTES => Ok(()),
        size => {
            Refusal::check_limit(&format!("the {name}'s size in bytes"), size, limits::TEXT_BYTES)
        }
    }
}

fn tags(tags: &[String]) -> Result<(), Refusal> {
    Refusal::check_limit("the number of tags", tags.len(), limits::TAGS_PER_ITEM)?;
    tags.iter().try_for_each(|tag| match tag.len() {
        0 => Err(Refusal::invalid("a tag is empty")),
        size => Refusal::check_limit("a tag's size in bytes", size, limits::TAG_BYTES),
    })
}
