//! Reading an item's list of changes, and keeping it short.

mod describe;

use botq_protocol::Time;
use hashbrown::HashSet;

pub use self::describe::{describe, files, links};
use crate::{Change, Edit, Place};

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
            (Change::Locked { .. } | Change::Started { .. }, _) => renewal_of_lock = None,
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
            // An unlock that interrupts a step is the only record that the step may have run.
            Change::Ended { to: Place::Review(_), .. } => {}
            Change::Ended { at, outcome, .. } if outcome.is_idle() => {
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
            Change::Renewed { .. } | Change::Started { .. } | Change::Ended { .. } if dropping => {}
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
