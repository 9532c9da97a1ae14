//! An item as people see it.

use botq_engine::{BlobId, Change, Fault, Item, Trail, history};
use botq_protocol::admin::ItemInfo;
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
    let trail = Trail::of(item, changes, now);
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
        step: Default::default(),
        reserved: Default::default(),
        group: Default::default(),
        due: Default::default(),
        late: Default::default(),
        expires: Default::default(),
        expired: Default::default(),
        returned: Default::default(),
        review_reason: Default::default(),
        answer_by: Default::default(),
        approval: Default::default(),
        verdict: Default::default(),
        reprocessed: Default::default(),
        reports: Default::default(),
        allowed: Default::default(),
        earlier_steps: Default::default(),
        parent: Default::default(),
        children: Default::default(),
        files: Default::default(),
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
    Ok(ItemInfo {
        original_data,
        original_data_base64,
        history: history::describe(changes),
        ..brief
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
    let text = text
        .chain(&info.bot)
        .chain(&info.label)
        .chain(&info.result_code)
        .map(|text| 6 * text.len() + 4);
    1024 + raw.chain(base64).chain(text).sum::<usize>()
}
