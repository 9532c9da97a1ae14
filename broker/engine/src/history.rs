//! Reading an item's list of changes, and keeping it short.

use botq_protocol::Time;
use botq_protocol::admin::{HistoryEntry, Verb};
use hashbrown::HashSet;

use crate::{Act, Change, Edit, Outcome, Place};

/// Of the locks that ended in a deferral or release, this many recent ones are kept, and the first.
const RECENT_LOCKS: usize = 8;

/// A shorter history that folds to the same item. Endless renewals, updates and deferrals leave it
/// bounded; attempts stay whole.
pub fn shorten(mut changes: Vec<Change>) -> Vec<Change> {
    drop_outdated_updates(&mut changes);
    fold_idle_locks(join_renewals(changes))
}

fn drop_outdated_updates(changes: &mut Vec<Change>) {
    let mut set_later = 0;
    changes.reverse();
    changes.retain(|change| {
        let Change::Updated { edit, .. } = change else {
            return true;
        };
        let fields =
            edited_fields(edit).iter().fold(0, |bits, (_, set)| bits << 1 | u8::from(*set));
        let needed = fields & !set_later != 0;
        set_later |= fields;
        needed
    });
    changes.reverse();
}

fn edited_fields(edit: &Edit) -> [(&'static str, bool); 4] {
    [
        ("status", edit.status.is_some()),
        ("data", edit.body.is_some()),
        ("tags", edit.tags.is_some()),
        ("priority", edit.priority.is_some()),
    ]
}

fn join_renewals(changes: Vec<Change>) -> Vec<Change> {
    let mut joined = Vec::with_capacity(changes.len());
    let mut renewal_of_lock = None;
    for mut change in changes {
        match (&mut change, renewal_of_lock) {
            (Change::Locked { .. }, _) => renewal_of_lock = None,
            (Change::Renewed { .. }, None) => renewal_of_lock = Some(joined.len()),
            (Change::Renewed { times, .. }, Some(index)) => {
                if let Change::Renewed { times: earlier, .. } = joined[index] {
                    *times = times.saturating_add(earlier);
                }
                joined[index] = change;
                continue;
            }
            _ => {}
        }
        joined.push(change);
    }
    joined
}

fn fold_idle_locks(changes: Vec<Change>) -> Vec<Change> {
    let mut idle = Vec::new();
    let mut lock = None;
    for change in &changes {
        match change {
            Change::Locked { at, secret, .. } => lock = Some((*secret, *at)),
            Change::Ended { at, outcome, .. } if !outcome.uses_attempt() => {
                idle.extend(lock.map(|(secret, from)| (secret, from, *at)));
            }
            _ => {}
        }
    }
    let middle = idle.get(1..idle.len().saturating_sub(RECENT_LOCKS)).unwrap_or_default();
    let (Some(&(_, from, _)), Some(&(_, _, to))) = (middle.first(), middle.last()) else {
        return changes;
    };
    let dropped: HashSet<u64> = middle.iter().map(|(secret, ..)| *secret).collect();
    let mut kept = Vec::new();
    let mut dropping = false;
    for change in changes {
        match &change {
            Change::Locked { secret, .. } => dropping = dropped.contains(secret),
            Change::Late { secret, .. } if dropped.contains(secret) => continue,
            _ => {}
        }
        match change {
            Change::Locked { .. } if dropping => count_folded_lock(&mut kept, from, to),
            Change::Renewed { .. } | Change::Ended { .. } if dropping => {}
            change => kept.push(change),
        }
    }
    kept
}

fn count_folded_lock(kept: &mut Vec<Change>, from: Time, until: Time) {
    match kept.iter_mut().find(|change| matches!(change, Change::Folded { .. })) {
        Some(Change::Folded { to, locks, .. }) => (*to, *locks) = (until, locks.saturating_add(1)),
        _ => kept.push(Change::Folded { from, to: until, locks: 1 }),
    }
}

/// The history as people read it: an entry for each lock, and for each other event.
pub fn describe(changes: Vec<Change>) -> Vec<HistoryEntry> {
    let mut entries: Vec<HistoryEntry> = Vec::new();
    let mut holders = Vec::new();
    let (mut last_lock, mut attempt) = (None::<usize>, 1);
    for change in shorten(changes) {
        let lock = last_lock.map(|index| &mut entries[index]);
        match (change, lock) {
            (Change::Added(arrival), _) => entries.push(entry("added", arrival.at)),
            (Change::Locked { at, secret, bot, run, .. }, _) => {
                last_lock = Some(entries.len());
                holders.push((secret, bot.to_string()));
                let (by, attempt) = (Some(bot.to_string()), Some(attempt));
                entries.push(HistoryEntry { by, run, attempt, ..entry("attempt", at) });
            }
            (Change::Renewed { times, .. }, Some(lock)) => lock.count = Some(times),
            (Change::Ended { at, outcome, .. }, Some(lock)) => {
                attempt += u32::from(outcome.uses_attempt());
                lock.ended = Some(at);
                note_outcome(lock, outcome);
            }
            (Change::Renewed { .. } | Change::Ended { .. }, None) => {}
            (Change::Updated { at, edit }, lock) => {
                let by = lock.filter(|lock| lock.ended.is_none()).and_then(|lock| lock.by.clone());
                let fields = edited_fields(&edit).into_iter().filter(|(_, set)| *set);
                let reason = Some(fields.map(|(name, _)| name).collect::<Vec<_>>().join(", "));
                entries.push(HistoryEntry { by, reason, ..entry("updated", at) });
            }
            (Change::Late { at, secret, outcome }, _) => {
                let holder = holders.iter().find(|(held, _)| *held == secret);
                let by = holder.map(|(_, bot)| bot.clone());
                let mut late = HistoryEntry { by, ..entry("late_outcome", at) };
                note_outcome(&mut late, outcome);
                entries.push(late);
            }
            (Change::Folded { from, to, locks }, _) => {
                entries.push(HistoryEntry {
                    ended: Some(to),
                    count: Some(locks),
                    ..entry("folded", from)
                });
            }
            (Change::Acted(act), _) => entries.push(describe_act(*act)),
            (Change::Deleted, _) => {}
        }
    }
    entries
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
    HistoryEntry {
        by: Some(act.by.to_string()),
        reason: act.failure.map(|failure| failure.reason).or(until).or(changed),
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
    entry.reason = outcome.into_failure().map(|failure| failure.reason);
}
