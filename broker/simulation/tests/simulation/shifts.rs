//! Settings, clocks and histories that shift under an item while it is on its way.

use botq_protocol::admin::{EventType, Verb};
use botq_protocol::*;
use botq_simulation::Rig;

use crate::calls::*;
use crate::desk::*;

fn set_four_eyes(rig: &mut Rig, on: bool) {
    let mut settings = rig.queue.profile().settings.clone();
    settings.steps[1].four_eyes = on;
    rig.queue.configure(&settings.to_patch(), "admin", rig.now).unwrap();
}

fn do_first_step(rig: &mut Rig, bot: &str) {
    let id = rig.add(plain());
    let token = rig.ask(bot, next().id(id)).unwrap().items[0].token;
    rig.act(token, Action::complete()).unwrap();
}

#[test]
fn four_eyes_hold_for_items_that_were_at_the_step_before_it_had_them() {
    let mut rig = rig_with(r#"{"steps": ["read", "check"]}"#);
    do_first_step(&mut rig, "ann");
    do_first_step(&mut rig, "bob");
    set_four_eyes(&mut rig, true);
    assert_eq!(rig.take("ann").id, 2);
    assert_eq!(rig.ask("ann", next()).unwrap().reason, Some(EmptyReason::NoMatch));
    assert_eq!(rig.take("bob").id, 1);
}

#[test]
fn four_eyes_that_are_taken_from_one_step_bar_nobody_there() {
    let steps = r#"{"steps": ["read", "check", {"name": "pay", "four_eyes": true}]}"#;
    let mut rig = rig_with(steps);
    set_four_eyes(&mut rig, true);
    do_first_step(&mut rig, "ann");
    set_four_eyes(&mut rig, false);
    assert_eq!(rig.take("ann").id, 1);
}

#[test]
fn an_item_is_late_although_its_last_lease_ends_before_the_queue_looks() {
    let mut rig = rig_with(r#"{"attempts": 1, "lease": "2s"}"#);
    let id = rig.add(plain().due(Span::seconds(1)));
    rig.take("bot");
    rig.pass(Span::seconds(3));
    assert_eq!(rig.story(id), ["added", "attempt:expired", "late"]);
    assert_eq!(rig.subjects(EventType::ItemLate).len(), 1);
}

#[test]
fn the_history_keeps_every_interrupted_run_of_a_step_that_is_not_repeatable() {
    let mut rig = rig_with(r#"{"repeatable": false}"#);
    let id = rig.add(plain());
    for _ in 0..12 {
        rig.take("bot");
        rig.by_hand(Verb::Unlock, id);
        rig.by_hand(Verb::Retry, id);
    }
    assert_eq!(rig.story(id).iter().filter(|entry| *entry == "attempt:unlocked").count(), 12);
}

#[test]
fn a_completion_that_a_reservation_refused_is_refused_again_when_resent_after_the_start() {
    let mut rig = rig();
    let id = rig.add(plain());
    let token = rig.lock(next().reserve())[0].token;
    let complete = |rig: &mut Rig| {
        rig.queue.settle(keyed(1), vec![(token, Action::complete())], rig.now).unwrap().remove(0)
    };
    let first = complete(&mut rig);
    rig.act(token, Action::Start).unwrap();
    assert_eq!(complete(&mut rig), first);
    assert_eq!(rig.standing(id), Standing::Locked);
}
