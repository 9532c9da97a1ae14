//! What only the caller's hold on steps, commits and the clock can show.

use botq_engine::{Error, Job};
use botq_protocol::admin::{Period, SkipReason, Verb};
use botq_protocol::*;
use botq_simulation::Rig;
use botq_store::Disk;

use crate::calls::*;

/// Takes `count` items with the keys 1, 2, 3... through the queue.
fn work(rig: &mut Rig, count: u32, end: &Action) {
    let items = (1..=count).map(|n| NewItem::new(format!("data-{n}.")).key(n.to_string()));
    rig.queue.add(botq_engine::RequestId::Anonymous, items.collect(), false, rig.now).unwrap();
    for item in rig.lock(next().max(count)) {
        rig.act(item.token, end.clone()).unwrap();
    }
    rig.sync();
}

fn failure() -> Action {
    Action::Fail(Failure { kind: FailureKind::Business, reason: "no luck".into() })
}

fn job(verb: Verb, ids: std::ops::RangeInclusive<u64>) -> Job {
    let mut job = Job::start(Rig::order(verb, ids.clone().count())).unwrap();
    job.offer(ids.collect(), true);
    job
}

#[test]
fn a_staged_retry_yields_to_producers_and_holds_off_operators() {
    let mut rig = rig();
    work(&mut rig, 3000, &failure());
    let mut retry = job(Verb::Retry, 1..=3000);
    rig.queue.act(&mut retry, rig.now).unwrap();
    let report = rig.finish(&mut job(Verb::Delete, 1..=1)).unwrap();
    assert_eq!(report.skips[0].reason, SkipReason::BeingRetried);
    assert_eq!(rig.queue.act(&mut job(Verb::Retry, 2..=2), rig.now), Ok(false));

    rig.add_as(numbered(1, 1), vec![plain().key("1")]);
    let answer = rig.finish(&mut retry);
    assert!(
        matches!(&answer, Err(Error::Refused(why)) if why.code == Code::Conflict),
        "{answer:?}"
    );
    assert_eq!(rig.queue.counts().failed, 3000);

    rig.queue.act(&mut job(Verb::Retry, 2..=3000), rig.now).unwrap();
    assert_eq!(rig.finish(&mut job(Verb::Delete, 2..=2)).unwrap().changed, 1, "it has lapsed");
}

#[test]
fn a_retry_is_all_or_nothing_wherever_a_crash_falls() {
    let mut outcomes = Vec::new();
    for steps in 1..6 {
        let mut rig = rig();
        work(&mut rig, 3000, &failure());
        let mut retry = job(Verb::Retry, 1..=3000);
        for _ in 0..steps {
            match retry.tally().is_done {
                true => rig.pass(Span(2)),
                false => _ = rig.queue.act(&mut retry, rig.now).unwrap(),
            }
            rig.sync();
        }
        rig.crash(Span::ZERO);
        (0..4).for_each(|_| rig.pass(Span(2)));
        outcomes.push(rig.queue.statistics(Period::Day, rig.now).totals.retried);
    }
    outcomes.dedup();
    assert_eq!(outcomes, [0, 3000]);
}

#[test]
fn no_row_holds_erased_or_deleted_text() {
    let mut rig = rig();
    work(&mut rig, 3, &failure());
    rig.finish(&mut job(Verb::Erase, 1..=1)).unwrap();
    rig.finish(&mut job(Verb::Delete, 2..=2)).unwrap();
    rig.sync();
    let holds = |rig: &Rig, text: &str| {
        let mut rows = rig.disk.rows([0].as_slice().into()..[0xff].as_slice().into());
        rows.any(|row| String::from_utf8_lossy(&row.unwrap().1).contains(text))
    };
    assert_eq!(
        ["data-1.", "data-2.", "data-3."].map(|text| holds(&rig, text)),
        [false, false, true]
    );
    rig.finish(&mut job(Verb::Erase, 3..=3)).unwrap();
    rig.sync();
    assert!(!holds(&rig, "no luck"));
}

#[test]
fn retention_keeps_items_for_their_span_and_then_leaves_no_row_of_them() {
    let mut rig =
        Rig::new(Settings { keep_completed: Some(Span::hours(1)), ..Settings::default() }, 0);
    let mut sizes = Vec::new();
    for _ in 0..4 {
        work(&mut rig, 1000, &Action::complete());
        rig.crash(Span::minutes(59));
        rig.advance();
        assert_eq!(rig.queue.counts().completed, 1000);
        for _ in 0..4 {
            rig.pass(Span::minutes(10));
            rig.sync();
        }
        assert_eq!(rig.queue.pages_from(0).count(), 0);
        sizes.push(rig.disk.size());
    }
    assert!(sizes.iter().all(|&size| size < 3000), "{sizes:?}");
    rig.crash(Span::ZERO);
    let figures = rig.queue.statistics(Period::Hour, rig.now);
    assert_eq!((figures.totals.completed, figures.totals.deleted), (4000, 4000));
    assert_eq!(figures.course.iter().map(|point| point.totals.added).sum::<u64>(), 4000);
}
