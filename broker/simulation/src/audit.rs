//! Comparing what the queue holds with the model.

use botq_engine::{Change, Item, Reception, history, ids_of, page_of};
use botq_protocol::admin::{Counts, Delivery, EventType, Period};
use botq_protocol::{EarlierStep, State};
use botq_store::Reader;

use crate::features::Features;
use crate::model::{Model, ModelItem};
use crate::{Rig, invariants};

/// What the queue says of itself, against a recount of the model.
pub fn counters(rig: &mut Rig, model: &mut Model) {
    let Rig { queue, now, .. } = rig;
    assert_eq!(queue.counts(), model.counts());
    let oldest = [queue.oldest_pending(), model.earliest(State::Pending)];
    match model.knows_the_line() {
        true => assert_eq!(oldest[0], oldest[1], "the oldest pending item"),
        false => assert_eq!(oldest[0].is_some(), oldest[1].is_some(), "the oldest pending item"),
    }
    assert_eq!(queue.reprocess_counts(), model.reprocess_counts());
    assert_eq!(queue.follow_ups_waiting(), model.follow_ups_waiting(), "follow-ups on their way");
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
    let (is_signalled, has_new_work) = (queue.take_readied(), model.take_new_work());
    assert!(is_signalled || !has_new_work, "waiting locks are not told of new work");
}

/// Every stored item against the model's, and the queue's counters against a recount of the disk.
/// The queue must have just started.
pub fn disk(rig: &Rig, model: &Model, features: Features) {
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
                (item.standing_at(rig.now.wall), item.attempts_used, item.priority, &item.key),
                (expected.standing(), expected.attempts_used, expected.priority(), &expected.key),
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
            check_flow(&mut reader, id, (item, &changes), expected);
            check_history(id, changes, expected, features);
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
    check_totals(rig, model);
}

/// Those that outlast their items, against a recount of all that the model has ever held.
fn check_totals(rig: &Rig, model: &Model) {
    let mut statistics = rig.queue.statistics(Period::Day, rig.now);
    let totals = statistics.totals;
    let deleted = model.items.iter().filter(|item| item.is_deleted).count();
    let locks = model.items.iter().flat_map(|item| &item.locks).filter(|it| it.ending.is_some());
    let expected = [model.items.len(), deleted, locks.count()].map(|count| count as u64);
    assert_eq!([totals.added, totals.deleted, totals.locks], expected, "the totals");
    let stored = |kind| rig.events.iter().filter(|event| event.kind == kind).count();
    let events = [EventType::QueueStopped, EventType::QueueReopened].map(stored);
    assert_eq!(events, [model.gate.stops, model.gate.reopenings], "the gate's events");

    let mut reports = std::collections::BTreeMap::new();
    for report in model.items.iter().flat_map(|item| &item.flow.reports) {
        *reports.entry(report.name.clone()).or_default() += 1;
    }
    statistics.reports.retain(|_, count| *count > 0);
    assert_eq!((statistics.reports, statistics.samples), (reports, model.samples));
    let sum =
        |count: fn(&ModelItem) -> usize| model.items.iter().map(|it| count(it)).sum::<usize>();
    let refused =
        sum(|it| it.flow.children.iter().filter(|it| it.fate.0 == Delivery::Refused).count());
    assert_eq!(statistics.refused_follow_ups as usize, refused, "refused follow-ups");
    for (kind, count) in [
        (EventType::ItemLate, sum(|item| item.flow.is_late.into())),
        (EventType::ItemExpired, sum(|item| item.flow.is_expired.into())),
        (EventType::ItemSignal, sum(|item| item.flow.signals)),
        (EventType::ApprovalAsked, sum(|item| item.flow.approvals_asked)),
        (EventType::FollowUpRefused, refused),
    ] {
        assert_eq!(stored(kind), count, "events of type {kind}");
    }
}

fn check_flow(
    reader: &mut Reader,
    id: u64,
    (item, changes): (&Item, &[Change]),
    model: &ModelItem,
) {
    let mut data = |blob| reader.blob(id, blob).expect("a sound blob").data;
    let (flow, expected) = (item.flow(), &model.flow);
    assert_eq!(
        (item.step().map(|step| &**step), item.notes().group.as_deref(), item.own_priority()),
        (expected.step.as_deref(), expected.group.as_deref(), model.own_priority),
        "item {id}"
    );
    assert_eq!(
        (flow.due, flow.expires, &flow.approval, flow.verdict, &flow.reports),
        (expected.due, expected.expires, &expected.approval, expected.verdict, &expected.reports),
        "item {id}"
    );
    assert_eq!(
        [flow.is_late, flow.is_expired, flow.is_returned, flow.is_reprocessed],
        [expected.is_late, expected.is_expired, expected.is_returned, model.is_reprocessed()],
        "the marks of item {id}"
    );
    let earlier = flow.done.iter().map(|done| EarlierStep {
        step: done.step.to_string(),
        by: done.by.to_string(),
        kind: done.kind,
        result: done.result.map(&mut data),
        code: done.code.clone(),
    });
    assert!(earlier.eq(expected.earlier.iter().cloned()), "the earlier steps of item {id}");
    let files = history::files(changes).into_iter().map(|(_, blob)| data(blob));
    assert!(files.eq(expected.files.iter().cloned()), "the files of item {id}");
    let parent = flow.parent.as_ref().map(|parent| (parent.relation, parent.id));
    assert_eq!(parent, expected.parent, "the parent of item {id}");
    let children = history::links(changes).into_iter().map(|link| {
        let delivery = match link.reception {
            None => Delivery::Waiting,
            Some(Reception::Added(_)) => Delivery::Added,
            Some(Reception::Duplicate(_)) => Delivery::Duplicate,
            Some(Reception::Refused(_)) => Delivery::Refused,
        };
        (link.relation, (delivery, link.reception.as_ref().and_then(Reception::id)))
    });
    let expected = expected.children.iter().map(|child| (child.relation, child.fate));
    assert_eq!(Vec::from_iter(children), Vec::from_iter(expected), "the children of item {id}");
}

fn check_history(id: u64, changes: Vec<Change>, expected: &ModelItem, features: Features) {
    let entries = history::describe(changes);
    invariants::never_repeated(features, id, &entries);
    invariants::four_eyes(id, &entries);
    let of = |event: &'static str| entries.iter().filter(move |entry| entry.event == event);
    let kept = || expected.locks.iter().filter(|lock| !expected.is_folded(lock));
    for (event, is_started) in [("attempt", true), ("reservation", false)] {
        let shown = of(event).map(|entry| (entry.by.as_deref(), entry.outcome.as_deref()));
        let locks = kept().filter(|lock| lock.is_started == is_started);
        let locks = locks.map(|lock| (Some(&*lock.bot), lock.ending.map(|(outcome, _)| outcome)));
        assert_eq!(Vec::from_iter(shown), Vec::from_iter(locks), "each {event} of item {id}");
    }
    let folded: u64 = of("folded").filter_map(|entry| entry.count).sum();
    assert_eq!(folded as usize, expected.locks.len() - kept().count(), "folded locks of item {id}");
    let late = kept().filter(|lock| lock.has_late_outcome).count();
    assert_eq!(of("late_outcome").count(), late, "late outcomes of item {id}");
}
