//! An item's changes as people read them.

use std::collections::BTreeMap;

use botq_protocol::Time;
use botq_protocol::admin::{FileInfo, HistoryEntry, Verb};

use super::{edited_fields, shorten};
use crate::{Act, Attachment, BlobId, Change, Item, Link, Move, Outcome, Place, Timeout};

/// Where the item stood when a change came.
struct Moment {
    step: Option<String>,
    /// The one under way, or else the next.
    attempt: u32,
}

fn with_moments(
    changes: impl IntoIterator<Item = Change>,
) -> impl Iterator<Item = (Change, Moment)> {
    let mut slot: Option<Item> = None;
    changes.into_iter().map(move |change| {
        let step = slot.as_ref().and_then(Item::step).map(|step| step.to_string());
        let attempt = slot.as_ref().map_or(0, |item| item.attempts_used).saturating_add(1);
        Item::fold(&mut slot, change.clone());
        (change, Moment { step, attempt })
    })
}

/// An entry for each lock, and for each other event.
pub fn describe(changes: Vec<Change>) -> Vec<HistoryEntry> {
    let mut entries: Vec<HistoryEntry> = Vec::new();
    let (mut holders, mut last_lock) = (Vec::new(), None::<usize>);
    for (change, Moment { step, attempt }) in with_moments(shorten(changes)) {
        let lock = last_lock.map(|index| &mut entries[index]);
        let holder = lock.as_ref().filter(|lock| lock.ended.is_none()).and_then(|it| it.by.clone());
        let new = match (change, lock) {
            (Change::Added(arrival), _) => entry("added", arrival.at),
            (Change::Locked { at, secret, bot, run, is_reservation, .. }, _) => {
                last_lock = Some(entries.len());
                holders.push((secret, bot.to_string()));
                let event = if is_reservation { "reservation" } else { "attempt" };
                let (by, attempt) = (Some(bot.to_string()), (!is_reservation).then_some(attempt));
                HistoryEntry { by, run, attempt, ..entry(event, at) }
            }
            (Change::Started { at }, Some(lock)) => {
                (lock.event, lock.at, lock.attempt) = ("attempt".into(), at, Some(attempt));
                continue;
            }
            (Change::Renewed { times, .. }, Some(lock)) => {
                lock.count = Some(times.saturating_add(lock.count.unwrap_or(0)));
                continue;
            }
            (Change::Ended { at, outcome, .. }, Some(lock)) => {
                lock.ended = Some(at);
                note_outcome(lock, outcome);
                continue;
            }
            (Change::Started { .. } | Change::Renewed { .. } | Change::Ended { .. }, None) => {
                continue;
            }
            (Change::Updated { at, edit }, _) => {
                let fields = edited_fields(&edit).into_iter().filter(|(_, set)| *set);
                let reason = Some(fields.map(|(name, _)| name).collect::<Vec<_>>().join(", "));
                HistoryEntry { by: holder, reason, ..entry("updated", at) }
            }
            (Change::Attached { at, attachment }, _) => {
                let (event, name, reason) = match *attachment {
                    Attachment::Report(report) => ("report", report.name, report.value),
                    Attachment::Signal(signal) => ("signal", signal.name, signal.message),
                    Attachment::File { name, .. } => ("file", name, None),
                };
                let (name, attempt) = (Some(name), Some(attempt));
                HistoryEntry { by: holder, name, reason, attempt, ..entry(event, at) }
            }
            (Change::Late { at, secret, outcome }, _) => {
                let holder = holders.iter().find(|(held, _)| *held == secret);
                let by = holder.map(|(_, bot)| bot.clone());
                let mut late = HistoryEntry { by, ..entry("late_outcome", at) };
                note_outcome(&mut late, outcome);
                late
            }
            (Change::Folded { from, to, locks }, _) => {
                HistoryEntry { ended: Some(to), count: Some(locks), ..entry("folded", from) }
            }
            (Change::Acted(act), _) => describe_act(*act),
            (Change::TimedOut { at, timeout }, _) => match timeout {
                Timeout::Late => entry("late", at),
                Timeout::Expired => entry("expired", at),
                Timeout::Unanswered(_) => entry("unanswered", at),
                Timeout::ApprovalVoid(_) => entry("approval_void", at),
            },
            (Change::Linked(link), _) if link.refusal().is_some() => {
                let reason = link.refusal().map(Into::into);
                HistoryEntry { reason, ..entry("follow_up_refused", link.at) }
            }
            (Change::Linked(_) | Change::Deleted, _) => continue,
        };
        entries.push(HistoryEntry { step, ..new });
    }
    entries
}

/// Those that are not erased.
pub fn files(changes: &[Change]) -> Vec<(FileInfo, BlobId)> {
    let mut file = 0;
    let found = with_moments(changes.to_vec()).filter_map(|(change, Moment { step, attempt })| {
        let Change::Attached { at, attachment } = change else { return None };
        let Attachment::File { name, body, bytes } = *attachment else { return None };
        file += 1;
        Some((FileInfo { file, name, bytes, at, step, attempt }, body?))
    });
    found.collect()
}

/// The latest for each child, in the order in which the children were made.
pub fn links(changes: &[Change]) -> Vec<&Link> {
    let (mut links, mut parcels) = (Vec::new(), BTreeMap::new());
    for change in changes {
        let Change::Linked(link) = change else { continue };
        let place = link.parcel.map(|number| *parcels.entry(number).or_insert(links.len()));
        match place.and_then(|place| links.get_mut(place)) {
            Some(earlier) => *earlier = &**link,
            None => links.push(&**link),
        }
    }
    links
}

fn describe_act(act: Act) -> HistoryEntry {
    let others = [
        ("key", act.key.is_some()),
        ("label", act.label.is_some()),
        ("result", act.result.is_some()),
        ("attempts_left", act.attempt_limit.is_some() && act.verb == Verb::Edit),
    ];
    let changed = edited_fields(&act.edit).into_iter().chain(others).filter(|(_, set)| *set);
    let changed = changed.map(|(name, _)| name).chain(act.fields.iter().map(String::as_str));
    let changed = Some(changed.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty());
    let until = act.to.and_then(Place::due).map(|due| format!("until {due}"));
    let given = match act.flow.as_deref() {
        Some(Move::HandOver(reason)) => reason.clone(),
        Some(Move::Retry { restart, reset_reports }) => {
            let from = restart.iter().map(|_| "from the first step".to_string());
            let parts = from.chain(reset_reports.iter().map(|name| format!("reset {name}")));
            Some(parts.collect::<Vec<_>>().join(", "))
        }
        Some(Move::Pass(_)) | None => None,
    };
    HistoryEntry {
        by: Some(act.by.to_string()),
        outcome: act.verdict().map(|verdict| verdict.to_string()),
        reason: act.failure.map(|failure| failure.reason).or(given).or(until).or(changed),
        comment: act.comment,
        ..entry(act.verb.into(), act.at)
    }
}

fn entry(event: &str, at: Time) -> HistoryEntry {
    let event = event.into();
    HistoryEntry {
        event,
        at,
        by: None,
        run: None,
        attempt: None,
        ended: None,
        outcome: None,
        reason: None,
        count: None,
        comment: None,
        step: None,
        name: None,
    }
}

fn note_outcome(entry: &mut HistoryEntry, outcome: Outcome) {
    entry.outcome = Some(outcome.name().into());
    entry.reason = match outcome {
        Outcome::AskedApproval { reason, .. } | Outcome::Manual(reason) => Some(reason),
        Outcome::Returned(reason) => reason,
        other => other.into_failure().map(|failure| failure.reason),
    };
}
