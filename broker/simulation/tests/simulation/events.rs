//! The events that are written only for subscribers.

use botq_engine::{Ask, EventTypes, Job, RequestId};
use botq_protocol::admin::{EventType, Verb};
use botq_protocol::*;
use botq_simulation::Rig;

use crate::calls::*;

/// Gives each of six items another fate, and the events as `type subject actor details`.
fn events_of_a_day(types: EventTypes) -> Vec<String> {
    let settings = Settings { attempts: 1, max_hold: Span::hours(1), ..Settings::default() };
    let mut rig = Rig::new(settings, 0);
    rig.queue.subscribe(types);
    let item = |id| NewItem::new("secret").key(format!("secret{id}")).tag("secret");
    let items = (1..=6).map(item).collect();
    rig.queue.add_to(RequestId::Anonymous, Some("feeder"), None, items, false, rig.now).unwrap();
    let held = rig.lock(next().max(4));
    rig.act(held[0].token, Action::complete()).unwrap();
    let failure = Failure { kind: FailureKind::Business, reason: "secret".into() };
    rig.act(held[1].token, Action::Fail(failure)).unwrap();
    for (verb, id) in [(Verb::Abort, 3), (Verb::Resolve, 2)] {
        let mut job = Job::start(Rig::order(verb, 1)).unwrap();
        job.offer(vec![id], true);
        rig.finish(&mut job).unwrap();
    }
    let mut ask = Ask::new(RequestId::Anonymous, "runner".into(), &next()).unwrap();
    ask.run = Some(9);
    rig.queue.lock(&ask, usize::MAX, rig.now).unwrap();
    rig.lock(next().lease(Span::hours(2)));
    assert_eq!(rig.queue.lose_locks_of(9, rig.now), Ok(1));
    rig.pass(Span::hours(3));
    rig.sync();
    let lines = rig.events[1..].iter().map(|event| {
        let details = event.details.iter().map(|(name, value)| format!(" {name}={value}"));
        let mut details = Vec::from_iter(details.map(|detail| detail.replace('"', "")));
        details.sort();
        format!("{} {} {}{}", event.kind, event.subject, event.actor, details.concat())
    });
    lines.collect()
}

#[test]
fn item_events_tell_who_and_how_and_none_of_the_users_text() {
    let added = (1..=6).map(|id| format!("item_added {id} feeder"));
    let rest = [
        "item_completed 1 bot attempt=1 bot=bot kind=ok",
        "item_failed 2 bot attempt=1 bot=bot kind=business",
        "item_failed 3 operator attempt=1 by_hand=true kind=business",
        "item_completed 2 operator attempt=1 by_hand=true kind=ok",
        "item_lock_lost 5 botq attempt=1 bot=runner kind=abandoned run=9",
        "item_failed 5 botq attempt=1 bot=runner kind=system run=9",
        "item_lock_lost 4 botq attempt=1 bot=bot kind=expired",
        "item_failed 4 botq attempt=1 bot=bot kind=system",
        "item_lock_lost 6 botq attempt=1 bot=bot kind=held_too_long",
        "item_review 6 botq attempt=1 bot=bot kind=interrupted",
        "queue_drained work botq",
    ];
    let expected = Vec::from_iter(added.chain(rest.map(String::from)));
    assert_eq!(events_of_a_day(EventTypes::OPTIONAL), expected);
}

#[test]
fn only_the_types_that_are_subscribed_to_are_written() {
    assert_eq!(events_of_a_day(EventTypes::default()), ["queue_drained work botq"]);
    let reviews = events_of_a_day(EventTypes::default().with(EventType::ItemReview));
    assert!(reviews.len() == 2 && reviews[0].starts_with("item_review 6"), "{reviews:?}");
}

#[test]
fn a_queue_that_keeps_up_tells_of_it_once_a_minute_unless_something_subscribes() {
    for (types, expected) in [(EventTypes::default(), 2), (EventTypes::OPTIONAL, 100)] {
        let mut rig = rig();
        rig.queue.subscribe(types);
        for _ in 0..100 {
            rig.add(plain());
            let token = rig.lock(next())[0].token;
            rig.act(token, Action::complete()).unwrap();
            rig.pass(Span::seconds(1));
        }
        rig.sync();
        let drained = rig.events.iter().filter(|event| event.kind == EventType::QueueDrained);
        assert_eq!(drained.count(), expected);
    }
}
