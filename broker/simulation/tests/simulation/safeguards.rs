//! Ways around an approval, a step that is not repeatable, a role or a bound, and that each is closed.

use std::sync::Arc;

use botq_engine::{
    Barred, Calendar, Criteria, Item, Job, Order, Particulars, Records, RequestId, check_settings,
    history,
};
use botq_protocol::admin::{EventType, Filter, Verb};
use botq_protocol::*;
use botq_simulation::Rig;
use botq_store::{Disk, catalog, verify};

use crate::calls::*;
use crate::desk::*;

fn work(rig: &mut Rig, action: impl Into<Action>) {
    let token = rig.take("bot").token;
    rig.act(token, action.into()).unwrap();
}

/// Item 1 is approved at its first step, and pending there.
fn approved() -> Rig {
    let mut rig = rig_with(r#"{"steps": ["approve", "pay"], "approval_timeout": "7d"}"#);
    rig.add(plain());
    work(&mut rig, End::AskApproval("a large sum".into()));
    rig.by_hand(Verb::Approve, 1);
    rig
}

fn edit(rig: &mut Rig) {
    rig.order_with(Verb::Edit, 1, Particulars { data: Some("9".into()), ..Particulars::default() });
}

#[track_caller]
fn check_waits_for_approval(rig: &mut Rig, id: u64) {
    assert!(rig.reason().is_some());
    rig.restart();
    assert_eq!(rig.standing(id), Standing::Approval);
}

#[test]
fn data_that_is_edited_after_its_approval_is_approved_again_before_a_later_step() {
    let mut rig = approved();
    work(&mut rig, Action::complete());
    for _ in 0..2 {
        edit(&mut rig);
        rig.restart();
        check_waits_for_approval(&mut rig, 1);
        rig.by_hand(Verb::Approve, 1);
    }
    assert_eq!(rig.subjects(EventType::ApprovalAsked).len(), 3);

    work(&mut rig, failure(FailureKind::Business));
    edit(&mut rig);
    rig.by_hand(Verb::Retry, 1);
    check_waits_for_approval(&mut rig, 1);
    rig.pass(Span::days(7));
    rig.by_hand(Verb::Retry, 1);
    check_waits_for_approval(&mut rig, 1);
    rig.by_hand(Verb::Approve, 1);
    let Context { step, approval, .. } = *rig.take("bot").context.unwrap();
    assert_eq!((step.unwrap(), approval.unwrap().step.unwrap()), ("pay".into(), "approve".into()));
}

#[test]
fn a_bot_cannot_carry_new_data_past_an_approval() {
    let mut rig = approved();
    for action in [Action::complete(), Action::Release] {
        let (token, data) = (rig.take("bot").token, Some("9".into()));
        rig.act(token, Action::Update(Update { data, ..Update::default() }.into())).unwrap();
        rig.act(token, action).unwrap();
        check_waits_for_approval(&mut rig, 1);
        rig.by_hand(Verb::Approve, 1);
    }
    let mut folded = None;
    for change in history::shorten(rig.store().history(1).unwrap()) {
        Item::fold(&mut folded, change);
    }
    assert_eq!(folded, Some(rig.item(1)));

    let until = Span::days(1).into();
    work(&mut rig, End::Return(Return { until, reason: None, data: Some("99".into()) }));
    assert_eq!(rig.reason(), Some(EmptyReason::Deferred));
    rig.pass(Span::days(1));
    check_waits_for_approval(&mut rig, 2);
}

/// As a filter would, which has found these.
fn reprocess_found(rig: &mut Rig, ids: &[u64]) -> Vec<u64> {
    let mut job = Job::start(Order { named: None, ..Rig::order(Verb::Reprocess, 0) }).unwrap();
    job.offer(ids.into(), true);
    rig.finish(&mut job).unwrap().added_ids
}

#[test]
fn a_filter_does_not_reprocess_work_that_has_succeeded() {
    let mut rig = rig();
    rig.add(plain());
    work(&mut rig, failure(FailureKind::Business));
    assert_eq!(reprocess_found(&mut rig, &[1]), [2]);
    work(&mut rig, failure(FailureKind::Business));
    assert_eq!(reprocess_found(&mut rig, &[2]), [3]);
    work(&mut rig, Action::complete());
    assert_eq!(reprocess_found(&mut rig, &[1, 2, 3]), [0; 0]);
    rig.by_hand(Verb::Delete, 1);
    assert_eq!(reprocess_found(&mut rig, &[2, 3]), [0; 0]);
    assert_eq!(rig.order_with(Verb::Reprocess, 2, Particulars::default()).added_ids, [4]);
}

#[test]
fn a_filter_does_not_reprocess_past_a_step_that_is_not_repeatable() {
    let mut rig = rig_with(r#"{"steps": [{"name": "pay", "repeatable": false}, "file"]}"#);
    rig.add(plain());
    work(&mut rig, failure(FailureKind::Business));
    assert_eq!(reprocess_found(&mut rig, &[1]), [2]);
    rig.add(plain());
    for _ in 0..2 {
        let token = rig.lock(next().step("pay"))[0].token;
        rig.act(token, Action::complete()).unwrap();
    }
    (0..2).for_each(|_| work(&mut rig, failure(FailureKind::Business)));
    assert_eq!(reprocess_found(&mut rig, &[1, 2, 3]), [0; 0]);
    assert_eq!(rig.order_with(Verb::Reprocess, 3, Particulars::default()).added_ids, [4]);
}

#[test]
fn an_outcome_with_a_follow_up_for_a_barred_queue_changes_nothing() {
    let mut rig = rig();
    rig.add(plain());
    let token = rig.take("bot").token;
    let mut settle = |barred: &str| {
        let children = [None, Some("pay".into())].map(|queue| FollowUp { queue, item: plain() });
        let action = End::Complete(done("1")).with(children.into(), Attachments::default());
        let barred = Barred::from([(barred.into(), Refusal::new(Code::Forbidden, "no role"))]);
        let calls = vec![(token, action)];
        let answer = rig.queue.settle_unless(RequestId::Anonymous, calls, &barred, rig.now);
        let answer = answer.unwrap().remove(0).map(|it| it.state).map_err(|why| why.code);
        (answer, rig.queue.counts().total(), rig.queue.follow_ups_waiting())
    };
    assert_eq!(settle("pay"), (Err(Code::Forbidden), 1, 0));
    // The second is a resend after the role was taken away.
    assert_eq!([settle("other"), settle("pay")], [(Ok(State::Completed), 2, 1); 2]);

    let number = rig.queue.number();
    rig.store().write(catalog::put_last_queue(number));
    rig.restart();
    let disk: Arc<dyn Disk> = rig.disk.clone();
    assert_eq!(verify::structure(&disk).unwrap().counts.total(), 2);
    assert_eq!(rig.queue.follow_ups_waiting(), 1);
}

#[test]
fn filters_find_items_by_step_parent_lateness_and_reprocessing() {
    let mut rig = rig_with(r#"{"steps": ["read", "pay"]}"#);
    rig.add(plain());
    let child = FollowUp { queue: None, item: plain().due(Span::seconds(1)) };
    work(&mut rig, End::Complete(done("1")).with(vec![child], Attachments::default()));
    work(&mut rig, failure(FailureKind::Business));
    rig.by_hand(Verb::Reprocess, 1);
    rig.pass(Span::seconds(1));
    let cases: [(_, _, &[u64]); _] = [
        ("step", "pay", &[1]),
        ("step", "read, file", &[2, 3]),
        ("parent", "1", &[2, 3]),
        ("parent", "work/1", &[2, 3]),
        ("parent", "other/1", &[]),
        ("late", "true", &[2]),
        ("late", "No", &[1, 3]),
        ("reprocessed", "yes", &[1]),
    ];
    let now = rig.now.wall;
    let calendar = Calendar { now, zone: jiff::tz::TimeZone::UTC, order: None };
    for (name, text, expected) in cases {
        let mut criteria = Criteria::default();
        criteria.add(&Filter::default().with(name, text).unwrap(), &calendar).unwrap();
        let ids = (1..=3).filter(|&id| criteria.admits_item(id, &rig.item(id), now, &mut vec![]));
        assert_eq!(Vec::from_iter(ids), expected, "{name} {text}");
    }
}

#[test]
fn a_schema_whose_references_multiply_or_run_on_is_refused() {
    let chain = |links: usize, each: usize| {
        let link = |at| vec![format!(r##"{{"$ref": "#/$defs/{at}"}}"##); each].join(",");
        let links = (0..links).map(|at| format!(r#""{at}": {{"allOf": [{}]}},"#, link(at + 1)));
        let (last, links) = (links.len(), String::from_iter(links));
        format!(r##"{{"$ref": "#/$defs/0", "$defs": {{{links} "{last}": {{}}}}}}"##)
    };
    let check = |text: &str| {
        let schema = json::parse(text.as_bytes()).unwrap();
        check_settings(&Settings { schema, ..Settings::default() }).map_err(|why| why.message)
    };
    assert_eq!(check(&chain(8, 2)), Ok(()));
    for heavy in [chain(40, 2), chain(150, 1), r##"{"$ref": "#"}"##.into()] {
        assert!(check(&heavy).unwrap_err().contains("with its references followed"));
    }
    let anchored = r##"{"$ref": "#a", "$defs": {"a": {"$anchor": "a"}}}"##;
    assert!(check(anchored).unwrap_err().contains("#/$defs/name"));
}

#[test]
fn a_recursive_schema_takes_data_as_deep_as_it_can_check_quickly() {
    let add = |schema: &str, levels: usize| {
        let mut rig = rig_with(&format!(r#"{{"schema": {schema}}}"#));
        let data = format!("{}1{}", r#"{"a":"#.repeat(levels), "}".repeat(levels));
        let added = rig.queue.add(RequestId::Anonymous, vec![NewItem::new(data)], false, rig.now);
        added.map(drop).map_err(|why| why.to_string())
    };
    let tree = r##"{"properties": {"a": {"$ref": "#"}, "b": {"$ref": "#"}}}"##;
    let either = format!(r#"{{"allOf": [{tree}, {tree}]}}"#);
    assert_eq!([add(tree, 99), add(&either, 8)], [Ok(()), Ok(())]);
    assert!(add(&either, 60).unwrap_err().contains("nested too deeply"));
}
