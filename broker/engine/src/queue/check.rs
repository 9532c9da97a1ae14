//! The limits on what callers send.

use botq_protocol::admin::Verb;
use botq_protocol::{
    Action, Attachments, Completion, Conclusion, End, Headers, NewItem, Refusal, Span, check_label,
    check_word, limits,
};

use crate::{Order, Particulars};

const FIELDS_PER_ERASURE: usize = 64;
const FILE_NAME_BYTES: usize = 255;

pub(super) fn count(items: usize) -> Result<(), Refusal> {
    Refusal::check_limit("the number of items in one call", items, limits::ITEMS_PER_CALL)
}

pub(super) fn new_item(item: &NewItem) -> Result<(), Refusal> {
    data(&item.data)?;
    item.key.as_deref().map_or(Ok(()), key)?;
    tags(&item.tags)?;
    item.label.as_deref().map_or(Ok(()), check_label)?;
    headers(&item.headers)?;
    item.flow.as_ref().and_then(|flow| flow.group.as_deref()).map_or(Ok(()), group)?;
    text("status", item.status.as_deref())
}

#[inline]
pub(crate) fn headers(headers: &Headers) -> Result<(), Refusal> {
    Refusal::check_limit("the number of headers", headers.len(), limits::HEADERS_PER_ITEM)?;
    let size = headers.iter().map(|(name, value)| name.len() + value.len()).sum();
    Refusal::check_limit("the headers' size in bytes", size, limits::HEADERS_BYTES)
}

fn group(group: &str) -> Result<(), Refusal> {
    if group.is_empty() {
        return Err(Refusal::invalid("the group is empty; give one, or leave it out"));
    }
    Refusal::check_limit("the group's size in bytes", group.len(), limits::KEY_BYTES)
}

#[inline]
fn completion(completion: &Completion) -> Result<(), Refusal> {
    result(completion.result.as_deref())?;
    let code = completion.code.as_ref().map_or(0, String::len);
    Refusal::check_limit("the result code's size in bytes", code, limits::NAME_BYTES)
}

fn conclusion(
    Conclusion { end, follow_ups, attachments: attached }: &Conclusion,
) -> Result<(), Refusal> {
    Refusal::check_limit("the number of follow-ups", follow_ups.len(), limits::FOLLOW_UPS)?;
    for (index, follow_up) in follow_ups.iter().enumerate() {
        new_item(&follow_up.item).map_err(|why| why.at(format_args!("follow_ups[{index}]")))?;
    }
    attachments(attached)?;
    match end {
        End::Complete(done) | End::Finish(done) => completion(done),
        End::Fail(failure) => text("reason", Some(&failure.reason)),
        End::AskApproval(reason) | End::Manual(reason) => text("reason", Some(reason)),
        End::Return(given) => {
            given.data.as_deref().map_or(Ok(()), data)?;
            text("reason", given.reason.as_deref())
        }
        End::Defer(_) | End::Release => Ok(()),
    }
}

fn attachments(Attachments { reports, signals, files }: &Attachments) -> Result<(), Refusal> {
    for report in reports {
        check_word("report name", &report.name).and(text("report", report.value.as_deref()))?;
    }
    for signal in signals {
        check_word("signal name", &signal.name).and(text("message", signal.message.as_deref()))?;
    }
    files.iter().try_for_each(|file| {
        Refusal::check_limit("a file's size in bytes", file.data.len(), limits::DATA_BYTES)?;
        Refusal::check_limit("a file name's size in bytes", file.name.len(), FILE_NAME_BYTES)?;
        let (name, is_odd) = (&file.name, |it: char| it.is_control() || "/\\".contains(it));
        match name.trim_matches(['.', ' ']).is_empty() || name.contains(is_odd) {
            true => Err(Refusal::invalid(format!(
                "{name:?} cannot name a file; give a name without a folder"
            ))),
            false => Ok(()),
        }
    })
}

pub(super) fn action(action: &Action) -> Result<(), Refusal> {
    match action {
        Action::Complete(done) => completion(done),
        Action::Fail(failure) => text("reason", Some(&failure.reason)),
        Action::Extend(span) => span.map_or(Ok(()), lease),
        Action::Update(update) => {
            update.data.as_deref().map_or(Ok(()), data)?;
            update.tags.as_deref().map_or(Ok(()), tags)?;
            text("status", update.status.as_deref())
        }
        Action::Attach(given) => attachments(given),
        Action::Conclude(given) => conclusion(given),
        Action::Defer(_) | Action::Release | Action::Start => Ok(()),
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
    given.headers.as_ref().map_or(Ok(()), headers)?;
    Refusal::check_limit("the number of reports", given.reset_reports.len(), limits::REPORTS)?;
    given.reset_reports.iter().try_for_each(|name| check_word("report name", name))?;
    let trouble = match order.verb {
        Verb::Verdict if given.verdict.is_none() => "give the verdict: right or wrong",
        Verb::Fail if given.reason.as_ref().is_none_or(|reason| reason.trim().is_empty()) => {
            "failing items needs a reason"
        }
        Verb::Defer if given.until.is_none() => "deferring items needs a time or span in `until`",
        Verb::Edit if *given == Particulars::default() => {
            "there is nothing to change; give a new key, status, priority, tags, label, data, \
             result or attempts_left (--set-key, --set-status, ...)"
        }
        Verb::Edit | Verb::Reprocess if new_key.is_some() && order.named != Some(1) => {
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

pub(crate) fn key(key: &str) -> Result<(), Refusal> {
    if key.is_empty() {
        return Err(Refusal::invalid("the key is empty; give one, or leave it out"));
    }
    Refusal::check_limit("the key's size in bytes", key.len(), limits::KEY_BYTES)
}

pub(crate) fn data(data: &[u8]) -> Result<(), Refusal> {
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
