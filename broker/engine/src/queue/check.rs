//! The limits on what callers send.

use botq_protocol::{Action, NewItem, Refusal, Span, limits};

pub(super) fn count(items: usize) -> Result<(), Refusal> {
    Refusal::check_limit("the number of items in one call", items, limits::ITEMS_PER_CALL)
}

pub(super) fn new_item(item: &NewItem) -> Result<(), Refusal> {
    data(&item.data)?;
    item.key.as_deref().map_or(Ok(()), key)?;
    tags(&item.tags)?;
    Refusal::check_limit("the number of headers", item.headers.len(), limits::HEADERS_PER_ITEM)?;
    let headers = item.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    Refusal::check_limit("the headers' size in bytes", headers, limits::HEADERS_BYTES)?;
    status(item.status.as_deref())
}

pub(super) fn action(action: &Action) -> Result<(), Refusal> {
    match action {
        Action::Complete(completion) => {
            let result = completion.result.as_ref().map_or(0, |result| result.len());
            Refusal::check_limit("the result's size in bytes", result, limits::DATA_BYTES)?;
            let code = completion.code.as_ref().map_or(0, String::len);
            Refusal::check_limit("the result code's size in bytes", code, limits::NAME_BYTES)
        }
        Action::Fail(failure) => Refusal::check_limit(
            "the reason's size in bytes",
            failure.reason.len(),
            limits::TEXT_BYTES,
        ),
        Action::Extend(span) => span.map_or(Ok(()), lease),
        Action::Update(update) => {
            update.data.as_deref().map_or(Ok(()), data)?;
            update.tags.as_deref().map_or(Ok(()), tags)?;
            status(update.status.as_deref())
        }
        Action::Defer(_) | Action::Release => Ok(()),
    }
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

fn status(status: Option<&str>) -> Result<(), Refusal> {
    Refusal::check_limit(
        "the status's size in bytes",
        status.map_or(0, str::len),
        limits::TEXT_BYTES,
    )
}

fn tags(tags: &[String]) -> Result<(), Refusal> {
    Refusal::check_limit("the number of tags", tags.len(), limits::TAGS_PER_ITEM)?;
    tags.iter().try_for_each(|tag| match tag.len() {
        0 => Err(Refusal::invalid("a tag is empty")),
        size => Refusal::check_limit("a tag's size in bytes", size, limits::TAG_BYTES),
    })
}
