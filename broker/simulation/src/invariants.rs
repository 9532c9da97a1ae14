//! Promises that are checked on what the queue has stored and said, with no help from the model's
//! rules. They would catch a mistake that the engine and the model share.

use botq_engine::Records;
use botq_protocol::admin::HistoryEntry;
use botq_protocol::{LockedItem, Standing};

use crate::Rig;
use crate::features::{FOUR_EYES_STEP, Features, UNREPEATABLE_STEP};

/// Outcomes by which a holder says that it has left the step undone.
const LEFT_UNDONE: [&str; 3] = ["released", "deferred", "asked_approval"];

/// A step that is not repeatable is started again only on a person's word, or its holder's.
pub fn never_repeated(features: Features, id: u64, history: &[HistoryEntry]) {
    let mut may_have_run = false;
    for entry in history {
        let step = entry.step.as_deref();
        let is_unrepeatable = step == Some(UNREPEATABLE_STEP)
            || features.process.is_empty() && features.is_unrepeatable;
        match &*entry.event {
            "attempt" if is_unrepeatable => {
                assert!(!may_have_run, "item {id} repeats a step by itself: {history:#?}");
                may_have_run =
                    !entry.outcome.as_deref().is_some_and(|it| LEFT_UNDONE.contains(&it));
            }
            "retry" | "pass" => may_have_run = false,
            _ => {}
        }
    }
}

/// The bot that completed a step never gets the four-eyes step after it.
pub fn four_eyes(id: u64, history: &[HistoryEntry]) {
    let mut last_doer = None;
    for entry in history {
        let is_lock = ["attempt", "reservation"].contains(&&*entry.event);
        if is_lock && entry.step.as_deref() == Some(FOUR_EYES_STEP) {
            assert_ne!(entry.by.as_ref(), last_doer, "item {id} is checked by its maker");
        } else if is_lock && matches!(entry.outcome.as_deref(), Some("ok" | "warning")) {
            last_doer = entry.by.as_ref();
        } else if entry.event == "pass" && entry.step.as_deref() != Some(FOUR_EYES_STEP) {
            last_doer = None;
        }
    }
}

/// For items that have just been handed out: `max_locked` holds, and each is the first unfinished
/// item of its group, and the only one that is locked.
pub fn flow_control(rig: &mut Rig, given: &[LockedItem], last_id: u64) {
    let (locked, most) = (rig.queue.counts().locked, rig.queue.profile().settings.max_locked);
    assert!(
        given.is_empty() || most.is_none_or(|most| locked <= most.into()),
        "{locked} are locked"
    );
    let now = rig.now.wall;
    for LockedItem { id, context, .. } in given {
        let Some(group) = context.as_ref().and_then(|it| it.group.as_deref()) else { continue };
        for other in (1..=last_id).filter(|other| other != id) {
            let item = rig.store().item(other).expect("no fault");
            let Some(item) = item.filter(|it| it.notes().group.as_deref() == Some(group)) else {
                continue;
            };
            let standing = item.standing_at(now);
            let is_ahead =
                other < *id && standing.state().is_open() && standing != Standing::Sample;
            assert!(item.hold.is_none() && !is_ahead, "item {id} is out, and {other} {standing}");
        }
    }
}
