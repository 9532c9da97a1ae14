//! Follow-ups, successors and reprocessings.

use botq_engine::{Particulars, Reception, Records, history};
use botq_protocol::admin::{EventType, ReprocessCounts, Verb};
use botq_protocol::*;
use botq_simulation::Rig;
use botq_store::Disk;

use crate::calls::*;
use crate::desk::*;

fn with_children(queue: Option<&str>, items: impl IntoIterator<Item = NewItem>) -> Action {
    let follow_ups = items.into_iter().map(|item| FollowUp { queue: queue.map(Into::into), item });
    End::Complete(Completion::default()).with(follow_ups.collect(), Attachments::default())
}

fn fates(rig: &mut Rig, id: u64) -> Vec<Option<Reception>> {
    let changes = rig.store().history(id).unwrap();
    history::links(&changes).into_iter().map(|link| link.reception.clone()).collect()
}

#[test]
fn follow_ups_arrive_once_wherever_both_queues_crash() {
    for cut in 0..4 {
        let (mut source, mut target) = (rig_with(r#"{"keep_completed": "1s"}"#), rig());
        source.add(plain());
        let token = source.take("bot").token;
        for _ in 0..2 {
            source.act(token, with_children(Some("next"), [plain(), plain()])).unwrap();
        }
        source.pass(Span::hours(1));
        assert!(source.refusal(Verb::Delete, 1).contains("follow-ups are on their way"));
        source.sync();

        for steps in [cut, 4] {
            let shipment = source.queue.next_shipment().unwrap().unwrap();
            let mut answer = Vec::new();
            for step in 0..steps {
                match step {
                    0 => answer = target.queue.receive(shipment.clone(), target.now).unwrap(),
                    1 => target.sync(),
                    2 => source.queue.note_receptions(answer.clone(), source.now).unwrap(),
                    _ => source.sync(),
                }
            }
            source.crash(Span::ZERO);
            target.crash(Span::ZERO);
        }
        assert_eq!((source.queue.follow_ups_waiting(), target.queue.counts().total()), (0, 2));
        assert_eq!(fates(&mut source, 1), [1, 2].map(|id| Some(Reception::Added(id))));
        assert_eq!(target.take("bot").context.unwrap().parent, Some(1));
        source.pass(Span::hours(1));
        assert_eq!(source.queue.counts().total(), 0);
    }
}

#[test]
fn a_child_that_is_refused_stays_with_its_parent() {
    let mut rig = rig();
    rig.add(plain().key("k"));
    rig.add(plain());
    let held = rig.lock(next().max(2));
    let children = [NewItem::new("7").key("k"), plain().key("k"), plain()];
    rig.act(held[0].token, with_children(None, children)).unwrap();
    rig.act(held[1].token, with_children(Some("gone"), [NewItem::new("8")])).unwrap();
    let shipment = rig.queue.next_shipment().unwrap().unwrap();
    rig.queue.note_receptions(shipment.undeliverable(), rig.now).unwrap();
    rig.restart();

    let ids = fates(&mut rig, 1).into_iter().map(|fate| fate.unwrap().id());
    assert_eq!(Vec::from_iter(ids), [None, Some(1), Some(3)]);
    assert_eq!(rig.subjects(EventType::FollowUpRefused), ["1", "2"]);
    assert!(rig.subjects(EventType::QueueDrained).is_empty());
    let changes = rig.store().history(2).unwrap();
    let kept = history::links(&changes)[0].data.unwrap();
    assert_eq!(rig.store().blob(2, kept).unwrap().data, "8");
}

#[test]
fn a_successor_goes_on_at_the_same_step_with_the_key() {
    let mut rig = rig_with(r#"{"steps": ["pay", "file"], "unique": "always"}"#);
    rig.add(plain().key("k"));
    let token = rig.take("bot").token;
    rig.act(token, Action::Complete(done("paid"))).unwrap();
    let (token, until) = (rig.take("bot").token, Span::days(1).into());
    for _ in 0..2 {
        let returned = End::Return(Return { until, reason: None, data: None });
        assert_eq!(rig.act(token, returned.into()).unwrap().state, State::Cancelled);
    }
    rig.by_hand(Verb::Delete, 1);
    rig.restart();
    assert_eq!((rig.queue.counts().total(), rig.standing(2)), (1, Standing::Deferred));
    rig.pass(Span::days(1));
    let LockedItem { key, context, .. } = rig.take("bot");
    let Context { step, earlier, .. } = *context.unwrap();
    assert_eq!((key.as_deref(), step.as_deref()), (Some("k"), Some("file")));
    assert_eq!(earlier[0].result, Some("paid".into()));
}

#[test]
fn reprocessings_link_to_the_original_and_one_that_succeeds_resolves_it() {
    let mut rig = rig();
    let fail_next = |rig: &mut Rig| {
        let token = rig.take("bot").token;
        rig.act(token, failure(FailureKind::Business)).unwrap();
    };
    for key in ["k", "other"] {
        rig.add(plain().key(key));
        fail_next(&mut rig);
    }
    assert_eq!(rig.order_with(Verb::Reprocess, 1, Particulars::default()).added_ids, [3]);
    rig.restart();
    assert!(rig.refusal(Verb::Retry, 1).contains("being reprocessed as item 3"));
    assert!(rig.refusal(Verb::Reprocess, 1).contains("being reprocessed already"));
    fail_next(&mut rig);
    assert!(rig.refusal(Verb::Retry, 3).contains("reprocess it instead"));

    rig.order_with(
        Verb::Reprocess,
        3,
        Particulars { data: Some("1".into()), ..Particulars::default() },
    );
    let run = rig.take("bot");
    assert_eq!((&run.data[..], run.context.unwrap().parent), (&b"1"[..], Some(1)));
    rig.act(run.token, Action::complete()).unwrap();
    rig.restart();
    assert_eq!(rig.standing(1), Standing::Completed);
    assert_eq!(
        rig.queue.reprocess_counts(),
        ReprocessCounts { failed: 2, reprocessed: 1, unresolved: 1 }
    );
}

#[test]
fn an_erasure_leaves_no_text_in_steps_attachments_or_copies() {
    let secret = || "Zoltan".to_string();
    for fields in [None, Some(vec!["name".to_string()])] {
        let mut rig = rig_with(r#"{"steps": ["read", "check", "pay"]}"#);
        rig.add(NewItem::new(r#"{"name": "Zoltan"}"#).key("k").group(secret()));
        let attached = Attachments {
            reports: vec![Report { name: "payee".into(), value: Some(secret()) }],
            signals: vec![Signal { name: "odd".into(), message: Some(secret()) }],
            files: vec![File { name: secret(), data: secret().into() }],
        };
        let refused = FollowUp { queue: None, item: NewItem::new("Zoltan's").key("k") };
        let until = Span::ZERO.into();
        let given = || Particulars { reason: Some(secret()), ..Particulars::default() };
        let passed = Particulars { result: Some(secret().into()), ..Particulars::default() };
        let life = [
            (End::Complete(done("Zoltan")).with(vec![refused], attached), None),
            (End::AskApproval(secret()).into(), Some((Verb::Approve, Particulars::default()))),
            (End::Manual(secret()).into(), Some((Verb::Pass, passed))),
            (End::Return(Return { until, reason: Some(secret()), data: None }).into(), None),
        ];
        for (action, answer) in life {
            let token = rig.take("bot").token;
            rig.act(token, action).unwrap();
            answer.map(|(verb, given)| rig.order_with(verb, 1, given));
        }
        rig.order_with(Verb::Fail, 2, given());
        rig.order_with(Verb::Manual, 2, given());
        rig.order_with(Verb::Retry, 2, Particulars::default());
        rig.order_with(Verb::Fail, 2, given());
        rig.by_hand(Verb::Reprocess, 2);
        let has_secret = |rig: &mut Rig| {
            rig.restart();
            let mut rows = rig.disk.rows([0].as_slice().into()..[0xff].as_slice().into());
            rows.any(|row| row.unwrap().1.windows(6).any(|bytes| bytes == b"Zoltan"))
                || format!("{:?}", rig.events).contains("Zoltan")
        };
        assert!(has_secret(&mut rig));
        rig.order_with(Verb::Erase, 1, Particulars { fields, ..Particulars::default() });
        assert!(!has_secret(&mut rig));
        assert_eq!(rig.standing(3), Standing::Cancelled);
        for id in 1..=3 {
            let blobs = rig.store().history(id).unwrap().into_iter().flat_map(|it| it.blobs());
            blobs.for_each(|blob| _ = rig.store().blob(id, blob).unwrap());
        }
    }
}
