//! Steps, reservations, and the kinds of review.

use botq_engine::Particulars;
use botq_protocol::admin::{EventType, Period, RetryFrom, SampleVerdict, Verb};
use botq_protocol::*;

use crate::calls::*;
use crate::desk::*;

const INVOICES: &str = r#"{"steps": ["read", {"name": "check", "four_eyes": true, "priority": "high"},
    {"name": "pay", "repeatable": false, "lease": "5s"}]}"#;

#[test]
fn steps_hand_their_results_on_and_four_eyes_outlast_a_restart() {
    let mut rig = rig_with(INVOICES);
    rig.add(plain());
    let read = rig.take("ann");
    for _ in 0..2 {
        assert_eq!(
            rig.act(read.token, Action::Complete(done("12"))).unwrap().state,
            State::Pending
        );
    }
    rig.restart();
    assert_eq!(rig.ask("ann", next()).unwrap().reason, Some(EmptyReason::NoMatch));
    assert!(rig.ask("bob", next().step("pay")).unwrap().items.is_empty());
    let unknown = rig.ask("bob", next().step("chek")).unwrap_err().to_string();
    assert!(unknown.ends_with("its steps are read, check, pay"), "{unknown}");

    let check = rig.ask("bob", next().step("check")).unwrap().items.remove(0);
    assert_eq!((check.attempt, check.priority), (1, Priority::High));
    rig.act(check.token, Action::complete()).unwrap();
    let pay = rig.take("ann");
    assert_eq!((pay.priority, pay.lease_ends), (Priority::Normal, rig.now.wall + Span::seconds(5)));
    let earlier = pay.context.unwrap().earlier.into_iter().map(|it| (it.by, it.result));
    assert_eq!(Vec::from_iter(earlier), [("ann".into(), Some("12".into())), ("bob".into(), None)]);
    assert_eq!(rig.act(pay.token, Action::complete()).unwrap().state, State::Completed);
    assert_eq!(rig.queue.totals().completed, 1);

    rig.add(plain());
    let token = rig.take("ann").token;
    assert_eq!(rig.act(token, End::Finish(done("1")).into()).unwrap().state, State::Completed);
}

#[test]
fn a_step_that_is_not_repeatable_waits_for_a_person_however_it_is_cut_short() {
    let mut rig = rig_with(r#"{"steps": [{"name": "pay", "repeatable": false}, "file"]}"#);
    (0..3).for_each(|_| _ = rig.add(plain()));
    let held = rig.lock(next().max(3));
    rig.act(held[0].token, failure(FailureKind::System)).unwrap();
    rig.by_hand(Verb::Unlock, 2);
    rig.pass(Span::hours(1));
    assert_eq!([1, 2, 3].map(|id| rig.standing(id)), [Standing::Interrupted; 3]);
    assert_eq!(rig.reason(), Some(EmptyReason::Empty));
    let allowed = "retry, pass, resolve, drop, cancel, edit, erase";
    let refusal = format!("it is in review (interrupted), which allows {allowed}");
    assert_eq!(rig.refusal(Verb::Approve, 1), refusal);

    rig.by_hand(Verb::Pass, 1);
    rig.by_hand(Verb::Retry, 2);
    let steps = rig.lock(next().max(3)).into_iter().map(|it| it.context.unwrap().step.unwrap());
    assert_eq!(Vec::from_iter(steps), ["file", "pay"]);
    let renamed = json::parse(br#"{"steps": ["send", "file"]}"#).unwrap();
    assert_eq!(rig.queue.configure(&renamed, "admin", rig.now).unwrap_err().code, Code::WrongState);
}

#[test]
fn a_retry_from_the_first_step_forgets_results_and_the_chosen_reports() {
    let mut rig = rig_with(INVOICES);
    rig.add(plain());
    let report = |name: &str| Report { name: name.into(), value: None };
    let reports = vec![report("scanned"), report("booked"), report("booked")];
    let token = rig.take("ann").token;
    let attached = Attachments { reports, ..Attachments::default() };
    rig.act(token, End::Complete(done("1")).with(Vec::new(), attached)).unwrap();
    let token = rig.take("bob").token;
    rig.act(token, failure(FailureKind::Business)).unwrap();
    let (from, reset_reports) = (RetryFrom::First, vec!["booked".into()]);
    rig.order_with(Verb::Retry, 1, Particulars { from, reset_reports, ..Particulars::default() });
    rig.restart();

    let again = rig.take("ann");
    let (step, reports) = (Some("read".into()), vec![report("scanned")]);
    assert_eq!(again.context, Some(Context { step, reports, ..Context::default() }.into()));
    assert_eq!((again.attempt, again.priority), (1, Priority::Normal));
    let counted = rig.queue.statistics(Period::Day, rig.now).reports;
    assert_eq!(counted, [("booked".into(), 0), ("scanned".into(), 1)].into());
}

#[test]
fn a_reservation_costs_nothing_until_it_is_started() {
    let mut rig = rig_with(r#"{"repeatable": false, "attempts": 1}"#);
    rig.add(plain());
    let token = rig.lock(next().reserve())[0].token;
    let refusal = rig.act(token, Action::complete()).unwrap_err().message;
    assert!(
        refusal.ends_with("it is reserved, which allows start, extend, update, release, defer")
    );
    rig.pass(Span::hours(1));

    let again = rig.lock(next().reserve()).remove(0);
    assert_eq!((again.attempt, again.last_failure), (1, None));
    rig.pass(Span::minutes(10));
    rig.restart();
    let started = rig.act(again.token, Action::Start);
    rig.pass(Span::seconds(7));
    assert_eq!(rig.act(again.token, Action::Start), started);
    rig.act(again.token, Action::complete()).unwrap();
    assert_eq!(rig.queue.totals().worked, Span::seconds(7));
    assert_eq!(rig.story(1), ["added", "reservation:lapsed", "attempt:ok"]);
}

#[test]
fn an_approval_is_given_refused_voided_or_runs_out() {
    let mut rig = rig_with(r#"{"approvers": ["ann"], "approval_timeout": "1h"}"#);
    (0..4).for_each(|_| _ = rig.add(plain()));
    for item in rig.lock(next().max(4)) {
        rig.act(item.token, End::AskApproval("a large sum".into()).into()).unwrap();
    }
    assert_eq!(rig.subjects(EventType::ApprovalAsked), ["1", "2", "3", "4"]);
    assert_eq!(rig.events[1].details["approvers"][0], "ann");
    [1, 2].into_iter().for_each(|id| rig.by_hand(Verb::Approve, id));
    rig.order_with(Verb::Edit, 2, Particulars { data: Some("9".into()), ..Particulars::default() });
    rig.by_hand(Verb::Reject, 3);
    rig.restart();
    rig.pass(Span::hours(1));

    assert_eq!([3, 4].map(|id| rig.standing(id)), [Standing::Dropped, Standing::Failed]);
    let held = rig.lock(next().max(4)).into_iter();
    let held = held.map(|it| (it.attempt, it.context.and_then(|it| it.approval).map(|it| it.by)));
    assert_eq!(Vec::from_iter(held), [(1, Some("operator".into())), (1, None)]);
}

#[test]
fn about_the_chosen_share_is_sampled_and_verdicts_are_counted() {
    let mut rig = rig_with(r#"{"sample": "10%"}"#);
    (0..1000).for_each(|_| _ = rig.add(plain()));
    let mut held = rig.lock(next().max(1000));
    held.retain(|it| rig.act(it.token, Action::complete()).unwrap().state == State::Review);
    assert!((60..140).contains(&held.len()), "{}", held.len());
    assert!(
        rig.refusal(Verb::Retry, held[0].id).contains("in review (sample), which allows verdict")
    );
    for (item, &verdict) in held.iter().zip(SampleVerdict::ALL) {
        let given = Particulars { verdict: Some(verdict), ..Particulars::default() };
        rig.order_with(Verb::Verdict, item.id, given);
    }
    rig.restart();
    assert_eq!([0, 1].map(|at| rig.standing(held[at].id)), [Standing::Completed, Standing::Failed]);
    let samples = rig.queue.statistics(Period::Day, rig.now).samples;
    assert_eq!([samples.taken, samples.right, samples.wrong], [held.len() as u64, 1, 1]);
    assert_eq!(rig.reason(), Some(EmptyReason::Empty));
}
