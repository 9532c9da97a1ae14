//! Locks whose matches are many, or far apart.

use botq_engine::{Ask, RequestId};
use botq_protocol::*;
use botq_simulation::Rig;

use crate::calls::*;

#[test]
fn an_empty_answer_speaks_only_of_the_items_that_match_its_tags() {
    let mut rig = rig();
    rig.add_as(RequestId::Anonymous, vec![plain().tag("later").defer(Span::days(30)); 300]);
    rig.add(plain().tag("other"));
    let token = rig.lock(next())[0].token;
    rig.act(token, Action::Fail(Failure::default())).unwrap();

    let ask = Ask::new(RequestId::Anonymous, "bot".into(), &next().tags("later")).unwrap();
    let answer = rig.queue.lock(&ask, usize::MAX, rig.now).unwrap();
    assert_eq!(
        (answer.next_due, answer.retries_waiting),
        (Some(rig.now.wall + Span::days(30)), false)
    );
}

#[test]
fn a_key_on_many_pages_is_handed_out_in_order() {
    let mut rig = Rig::new(Settings { unique: Unique::Never, ..Settings::default() }, 0);
    let items = (0..2000).map(|index| plain().key(["odd", "even"][index % 2]));
    rig.add_as(RequestId::Anonymous, items.collect());
    rig.add(plain().key("even").priority(Priority::High));
    let ids: Vec<u64> = rig.lock(next().key("even").max(3)).iter().map(|item| item.id).collect();
    assert_eq!(ids, [2001, 2, 4]);
}

#[test]
fn labelled_items_ahead_are_not_read_for_a_bot_without_the_label() {
    let mut rig = rig();
    for _ in 0..5 {
        rig.add_as(RequestId::Anonymous, vec![plain().tag("t").label("hr"); 10_000]);
    }
    rig.sync();
    rig.store().drop_cache();
    for lock in [next(), next().tags("t"), next().tags("-u")] {
        let ask = Ask::new(RequestId::Anonymous, "bot".into(), &lock).unwrap();
        let answer = rig.queue.lock(&ask, usize::MAX, rig.now).unwrap();
        assert_eq!((answer.reason, rig.store().has_cache()), (Some(EmptyReason::NoMatch), false));
    }
    let last = rig.add(plain());
    assert_eq!(rig.lock(next())[0].id, last);
}
