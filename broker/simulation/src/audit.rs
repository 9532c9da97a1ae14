//! Comparing what the queue holds with the model.

use botq_engine::{Change, history, ids_of, page_of};
use botq_protocol::State;
use botq_protocol::admin::{Counts, EventType, Period};

use crate::Rig;
use crate::model::{Model, ModelItem};

/// What the queue says of itself, against a recount of the model.
pub fn counters(rig: &mut Rig, model: &mut Model) {
    let Rig { queue, now, .. } = rig;
    assert_eq!(queue.counts(), model.counts());
    assert_eq!(queue.oldest_pending(), model.earliest(State::Pending), "the oldest pending item");
    assert_eq!(queue.next_due(), model.earliest(State::Deferred), "the next due time");
    assert_eq!(queue.profile().paused, model.pause.is_some(), "the pause");
    assert_eq!(queue.profile().settings, model.settings);
    assert_eq!(queue.stop_counts(), model.stop_counts());
    let stop = queue.stopped().map(|it| ((it.cause, it.since), it.trial_from, it.trial_item));
    assert_eq!(stop, model.gate.stop.map(|why| (why, model.trial_from(), model.gate.trial)));
    if let Some(deadline) = model.next_deadline() {
        let wake = queue.next_wake(*now);
        assert!(wake.is_some_and(|wake| wake <= deadline), "wakes in {wake:?}, not {deadline}");
    }
    let is_signalled = queue.take_readied();
    assert!(is_signalled || !model.has_new_work, "waiting locks are not told of new work");
    model.has_new_work = false;
}

/// Every stored item against the model's, and the queue's counters against a recount of the disk.
/// The queue must have just started.
pub fn disk(rig: &Rig, model: &Model) {
    let mut reader = rig.reader();
    let mut counts = Counts::default();
    let mut census = rig.queue.pages_from(0);
    // One page further than the model goes, in case the disk has more.
    for number in 0..=page_of(model.items.len() as u64 + 1) + 1 {
        let page = reader.page(number).expect("a sound page");
        let histories = page.histories().expect("sound changes");
        for ((id, slot), changes) in ids_of(number).zip(page.items()).zip(histories) {
            if slot.is_none() && model.item(id).is_none() {
                continue;
            }
            let (Some(item), Some(expected)) = (slot, model.item(id)) else {
                panic!("item {id} is {slot:?} on disk, but {:?}", model.item(id));
            };
            counts[item.state_at(rig.now.wall)] += 1;
            let mut blob = |blob| reader.blob(id, blob).expect("a sound blob");
            let (body, notes) = (blob(item.body), item.notes());
            assert_eq!(
                (item.state_at(rig.now.wall), item.attempts_used, item.priority, &item.key),
                (expected.state, expected.attempts_used, expected.priority, &expected.key),
                "item {id}"
            );
            assert_eq!(
                (&item.tags, &notes.status, &notes.last_failure, &body.headers),
                (&expected.tags, &expected.status, &expected.last_failure, &expected.headers),
                "item {id}"
            );
            assert_eq!(notes.label.as_deref(), expected.label.as_deref(), "the label of {id}");
            assert!(body.data == expected.data, "the data of item {id}");
            assert!(blob(item.original_body).data == expected.original_data, "item {id} as added");
            assert!(notes.result.map(|it| blob(it).data) == expected.result, "the result of {id}");
            check_history(id, changes, expected);
        }
        if !page.items().is_empty() {
            let (listed, has) = census.next().expect("every page is in the census");
            for &state in State::ALL {
                let is_there = page.items().iter().flatten().any(|it| it.stored_state() == state);
                assert_eq!((listed, has.has(|it| it == state)), (number, is_there), "{state}");
            }
        }
    }
    assert_eq!(counts, model.counts(), "a recount of the disk");
    assert_eq!(counts, rig.queue.counts(), "the counters after a start");
    let totals = rig.queue.statistics(Period::Day, rig.now).totals;
    let deleted = model.items.iter().filter(|item| item.is_deleted).count();
    let locks = model.items.iter().flat_map(|item| &item.locks).filter(|it| it.ending.is_some());
    let expected = [model.items.len(), deleted, locks.count()].map(|count| count as u64);
    assert_eq!([totals.added, totals.deleted, totals.locks], expected, "the totals");
    let stored = |kind| rig.events.iter().filter(|event| event.kind == kind).count();
    let events = [EventType::QueueStopped, EventType::QueueReopened].map(stored);
    assert_eq!(events, [model.gate.stops, model.gate.reopenings], "the gate's events");
}

fn check_history(id: u64, changes: Vec<Change>, expected: &ModelItem) {
    let entries = history::describe(changes);
    let of = |event: &'static str| entries.iter().filter(move |entry| entry.event == event);
    let shown = of("attempt").map(|entry| (entry.by.as_deref(), entry.outcome.as_deref()));
    let kept = || expected.locks.iter().filter(|lock| !expected.is_folded(lock));
    let locks = kept().map(|lock| (Some(&*lock.bot), lock.ending.map(|(outcome, _)| outcome)));
    assert_eq!(Vec::from_iter(shown), Vec::from_iter(locks), "the attempts of item {id}");
    let folded: u64 = of("folded").filter_map(|entry| entry.count).sum();
    assert_eq!(folded as usize, expected.locks.len() - kept().count(), "folded locks of item {id}");
    let late = kept().filter(|lock| lock.has_late_outcome).count();
    assert_eq!(of("late_outcome").count(), late, "late outcomes of item {id}");
}
