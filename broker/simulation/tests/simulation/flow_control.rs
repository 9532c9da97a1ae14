//! Groups, limits, an item's own times, and schemas.

use botq_engine::{RequestId, check_settings};
use botq_protocol::admin::{EventType, Verb};
use botq_protocol::*;
use botq_simulation::Rig;

use crate::calls::*;
use crate::desk::*;

fn ids(items: &[LockedItem]) -> Vec<u64> {
    items.iter().map(|item| item.id).collect()
}

fn add_groups(rig: &mut Rig, groups: &str) {
    groups.chars().for_each(|group| _ = rig.add(plain().group(group)));
}

#[test]
fn groups_take_turns_and_keep_their_order() {
    let mut rig = rig();
    add_groups(&mut rig, "aaabbc");
    assert_eq!(rig.queue.counts().pending, 6);
    let order = (0..6).map(|_| {
        let item = rig.take("bot");
        rig.act(item.token, Action::complete()).unwrap();
        item.id
    });
    assert_eq!(Vec::from_iter(order), [1, 4, 6, 2, 5, 3]);
}

#[test]
fn a_group_runs_one_at_a_time_when_its_first_item_fails_and_comes_back() {
    let mut rig = rig();
    add_groups(&mut rig, "aaaa");
    let first = rig.lock(next().max(9));
    assert_eq!((ids(&first), rig.reason()), (vec![1], Some(EmptyReason::Limited)));
    rig.act(first[0].token, failure(FailureKind::System)).unwrap();
    assert_eq!(rig.reason(), Some(EmptyReason::Deferred));
    rig.queue.take_readied();
    let reason = Some("no luck".into());
    rig.order_with(Verb::Fail, 1, botq_engine::Particulars { reason, ..Default::default() });
    assert!(rig.queue.take_readied());

    let second = rig.take("bot");
    rig.by_hand(Verb::Retry, 1);
    rig.restart();
    assert_eq!(rig.ask("bot", next().id(1)).unwrap().reason, Some(EmptyReason::Limited));
    rig.act(second.token, Action::Release).unwrap();
    let again = rig.lock(next().max(9));
    assert_eq!(ids(&again), [1]);
    rig.by_hand(Verb::Cancel, 2);
    rig.by_hand(Verb::Erase, 3);
    rig.act(again[0].token, Action::complete()).unwrap();
    assert_eq!(ids(&rig.lock(next().max(9))), [4]);
}

#[test]
fn limits_hold_locks_back_and_tell_when_they_are_freed() {
    let mut rig = rig_with(r#"{"max_locked": 2, "max_rate": "3/1m"}"#);
    (0..9).for_each(|_| _ = rig.add(plain()));
    let held = rig.lock(next().max(9));
    assert_eq!((held.len(), rig.reason()), (2, Some(EmptyReason::Limited)));
    rig.pass(Span::seconds(20));
    rig.queue.take_readied();
    held.iter().for_each(|item| _ = rig.act(item.token, Action::complete()).unwrap());
    assert!(rig.queue.take_readied());
    let third = rig.lock(next().max(9));
    assert_eq!(ids(&third), [3]);
    rig.act(third[0].token, Action::complete()).unwrap();

    rig.restart();
    assert_eq!(rig.ask("bot", next()).unwrap().next_due, Some(rig.now.wall + Span::seconds(40)));
    assert_eq!(rig.queue.next_wake(rig.now), Some(Span::seconds(40)));
    rig.queue.take_readied();
    rig.pass(Span::seconds(40));
    assert!(rig.queue.take_readied() && rig.queue.has_work());
    assert_eq!(ids(&rig.lock(next().max(9))), [4, 5]);
}

#[test]
fn due_marks_an_item_once_and_expires_spares_one_that_is_locked() {
    let mut rig = rig();
    let soon = Span::minutes(1);
    rig.add(plain().due(soon).expires(soon));
    rig.add(plain().expires(soon).group("a"));
    rig.add(plain().due(Span::days(1)).group("a"));
    let held = rig.take("bot");
    rig.restart();
    rig.pass(soon);
    rig.restart();
    rig.pass(soon);
    assert_eq!(rig.subjects(EventType::ItemLate), ["1"]);
    assert_eq!(rig.subjects(EventType::ItemExpired), ["2"]);
    assert_eq!(rig.act(held.token, Action::complete()).unwrap().state, State::Completed);
    assert_eq!(rig.take("bot").id, 3);
}

#[test]
fn no_expired_item_is_handed_out_when_many_expire_at_once() {
    let mut rig = rig();
    // The most urgent have the highest ids, which the timer reaches last.
    for priority in [Priority::Low, Priority::High] {
        let item = plain().priority(priority).expires(Span::seconds(1));
        rig.add_as(RequestId::Anonymous, vec![item; 5000]);
    }
    rig.now.wall = rig.now.wall + Span::seconds(1);
    assert_eq!(ids(&rig.lock(next().max(10))), [0; 0]);
    rig.advance();
    assert_eq!(rig.queue.counts().cancelled, 10_000);
}

#[test]
fn data_must_fit_the_schema_wherever_it_comes_in() {
    let mut rig =
        rig_with(r#"{"schema": {"type": "object", "properties": {"sum": {"minimum": 0}}}}"#);
    let items = [r#"{"sum": 1}"#, r#"{"sum": -1}"#, "{"].map(NewItem::new).into();
    let added = rig.queue.add(RequestId::Anonymous, items, true, rig.now).unwrap();
    let [Added::Added(1), Added::Refused(negative), Added::Refused(broken)] = &added[..] else {
        panic!("{added:?}");
    };
    assert!(negative.message.contains("schema at /sum: "), "{negative}");
    assert!(broken.message.contains("not JSON"), "{broken}");
    let edit = botq_engine::Particulars { data: Some("7".into()), ..Default::default() };
    assert!(rig.try_order(Verb::Edit, 1, edit).unwrap_err().contains("schema"));
    let (token, update) =
        (rig.take("bot").token, Update { data: Some("7".into()), ..Update::default() });
    assert_eq!(rig.act(token, Action::Update(update.into())).unwrap_err().code, Code::Invalid);
}

#[test]
fn a_schema_cannot_refer_to_a_file() {
    let path = std::env::temp_dir().join(format!("botq-schema-{}.json", std::process::id()));
    std::fs::write(&path, "{}").unwrap();
    let url = format!("file://{}", path.display()).replace('\\', "/");
    let schema = json::parse(format!(r#"{{"$ref": "{url}"}}"#).as_bytes()).unwrap();
    let checked = check_settings(&Settings { schema, ..Settings::default() });
    std::fs::remove_file(path).unwrap();
    assert!(checked.unwrap_err().message.contains("nothing is loaded"));
}
