//! An item as people see it.

use botq_engine::{BlobId, Change, Done, Fault, Item, Link, Reception, Trail, history};
use botq_protocol::admin::{ChildInfo, Delivery, ItemInfo, ParentInfo, StepInfo, Verb};
use botq_protocol::{State, Time, json};
use botq_store::Reader;

/// As in a list: without its history and original data.
pub fn in_brief(
    reader: &mut Reader,
    id: u64,
    item: &Item,
    changes: &[Change],
    now: Time,
) -> Result<ItemInfo, Fault> {
    let (state, notes) = (item.state_at(now), item.notes().clone());
    let body = reader.blob(id, item.body)?;
    let (data, data_base64) = json::embed(&body.data);
    let (result, result_base64) = embed(reader, id, notes.result)?;
    let (trail, flow) = (Trail::of(item, changes, now), item.flow());
    Ok(ItemInfo {
        queue: None,
        id,
        key: item.key.clone(),
        state,
        position: None,
        kind: trail.kind.map(Into::into),
        priority: item.priority,
        tags: item.tags.clone(),
        label: notes.label.as_deref().map(Into::into),
        headers: body.headers,
        status: notes.status,
        attempt: item.attempt(),
        attempt_limit: notes.attempt_limit,
        by_hand: notes.by_hand,
        erased: notes.is_erased,
        data,
        data_base64,
        result,
        result_base64,
        result_code: notes.result_code,
        last_failure: notes.last_failure,
        bot: trail.bot.map(Into::into),
        worked_seconds: trail.worked.as_seconds(),
        added: trail.added,
        started: trail.started,
        finished: item.finished(),
        deferred_until: item.place.due().filter(|_| state == State::Deferred),
        lease_ends: item.hold.map(|hold| hold.ends),
        batch: item.batch,
        step: item.step().map(|step| step.to_string()),
        reserved: item.is_reserved,
        group: notes.group.as_deref().map(Into::into),
        record: item.record().map(Into::into),
        due: flow.due,
        late: flow.is_late,
        expires: flow.expires,
        expired: flow.is_expired,
        returned: flow.is_returned,
        review_reason: flow.review_reason.clone(),
        answer_by: flow.answer_by.map(|(at, _)| at),
        approval: flow.approval.clone(),
        verdict: flow.verdict,
        reprocessed: flow.is_reprocessed,
        reports: flow.reports.clone(),
        allowed: Vec::new(),
        earlier_steps: Vec::new(),
        parent: None,
        children: Vec::new(),
        files: Vec::new(),
        original_data: None,
        original_data_base64: None,
        history: Vec::new(),
    })
}

pub fn in_full(
    reader: &mut Reader,
    id: u64,
    item: &Item,
    changes: Vec<Change>,
    now: Time,
) -> Result<ItemInfo, Fault> {
    let brief = in_brief(reader, id, item, &changes, now)?;
    let original = Some(item.original_body).filter(|&original| original != item.body);
    let (original_data, original_data_base64) = embed(reader, id, original)?;
    let (flow, links) = (item.flow(), history::links(&changes));
    let parent = flow.parent.as_ref().map(|parent| ParentInfo {
        relation: parent.relation,
        queue: Some(parent.queue.to_string()),
        id: parent.id,
    });
    Ok(ItemInfo {
        allowed: Verb::ALL.iter().copied().filter(|&verb| item.allows(verb, now)).collect(),
        earlier_steps: flow
            .done
            .iter()
            .map(|done| step(reader, id, done))
            .collect::<Result<_, _>>()?,
        parent,
        children: links
            .into_iter()
            .map(|link| child(reader, id, link))
            .collect::<Result<_, _>>()?,
        files: history::files(&changes).into_iter().map(|(file, _)| file).collect(),
        original_data,
        original_data_base64,
        history: history::describe(changes),
        ..brief
    })
}

fn step(reader: &mut Reader, id: u64, done: &Done) -> Result<StepInfo, Fault> {
    let (result, result_base64) = embed(reader, id, done.result)?;
    Ok(StepInfo {
        step: done.step.to_string(),
        by: done.by.to_string(),
        by_hand: done.by_hand,
        kind: done.kind,
        result,
        result_base64,
        result_code: done.code.clone(),
    })
}

fn child(reader: &mut Reader, id: u64, link: &Link) -> Result<ChildInfo, Fault> {
    let (data, data_base64) = embed(reader, id, link.data)?;
    Ok(ChildInfo {
        relation: link.relation,
        queue: Some(link.queue.to_string()),
        delivery: match link.reception {
            None => Delivery::Waiting,
            Some(Reception::Added(_)) => Delivery::Added,
            Some(Reception::Duplicate(_)) => Delivery::Duplicate,
            Some(Reception::Refused(_)) => Delivery::Refused,
        },
        id: link.reception.as_ref().and_then(Reception::id),
        at: link.at,
        reason: link.refusal().map(Into::into),
        key: link.key.clone(),
        data,
        data_base64,
    })
}

fn embed(
    reader: &mut Reader,
    id: u64,
    blob: Option<BlobId>,
) -> Result<(Option<json::Raw>, Option<String>), Fault> {
    blob.map_or(Ok((None, None)), |blob| Ok(json::embed(&reader.blob(id, blob)?.data)))
}

/// No less than the bytes of its JSON, were every character of its text escaped.
pub fn most_bytes(info: &ItemInfo) -> usize {
    let raw = info.data.iter().chain(&info.result).map(|raw| raw.get().len());
    let base64 = info.data_base64.iter().chain(&info.result_base64).map(String::len);
    let headers = info.headers.iter().flat_map(|(name, value)| [name, value]);
    let reason = info.last_failure.iter().map(|failure| &failure.reason);
    let text = info.key.iter().chain(&info.tags).chain(headers).chain(&info.status).chain(reason);
    let reports = info.reports.iter().flat_map(|report| report.value.iter().chain([&report.name]));
    let approval = info.approval.iter().flat_map(|it| it.step.iter().chain([&it.by]));
    let text = text
        .chain(reports.chain(approval))
        .chain([&info.step, &info.group, &info.review_reason].into_iter().flatten())
        .chain(&info.bot)
        .chain(&info.label)
        .chain(&info.result_code)
        .map(|text| 6 * text.len() + 16);
    1280 + raw.chain(base64).chain(text).sum::<usize>()
}
