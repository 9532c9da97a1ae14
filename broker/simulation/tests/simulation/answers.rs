//! First answers are kept for as long as a resend may come, and then removed.

use botq_engine::{Error, RequestId};
use botq_protocol::*;
use botq_simulation::Rig;
use botq_store::Disk;
use botq_store::key::Table;

use crate::calls::*;

/// More than one step of a sweep removes.
const REQUESTS: u128 = 4500;

fn assert_kept_then_swept(table: Table, request: impl Fn(u128) -> RequestId) {
    let rows = |rig: &Rig| rig.disk.keys(table.range(&[])).count() as u128;
    let mut rig = rig();
    // Just before midnight, since keyed answers are filed by day.
    rig.pass(Span(Span::days(1).0 - 1));
    let send_all = |rig: &mut Rig| {
        for number in 1..=REQUESTS {
            assert_eq!(rig.add_as(request(number), vec![plain()]), [Added::Added(number as u64)]);
            rig.sync();
        }
        assert_eq!(rows(rig), REQUESTS);
    };
    send_all(&mut rig);
    rig.crash(Span::hours(12));
    rig.pass(Span::hours(12));
    send_all(&mut rig);

    rig.crash(Span::days(1));
    // A sweep that a crash cuts short goes on after it.
    rig.queue.advance(rig.now).unwrap();
    rig.sync();
    assert!((1..REQUESTS).contains(&rows(&rig)));
    rig.crash(Span::ZERO);
    rig.advance();
    rig.sync();
    assert_eq!(rows(&rig), 0);
    assert_eq!(rig.queue.next_wake(rig.now), None);
}

#[test]
fn keyed_answers_are_swept() {
    assert_kept_then_swept(Table::KeyedAnswer, keyed);
}

#[test]
fn the_answers_of_clients_that_never_return_are_swept() {
    assert_kept_then_swept(Table::Answer, |client| numbered(client, 1));
}

#[test]
fn a_shared_row_lasts_until_its_last_answer_is_confirmed() {
    let request = |client: u128, number| RequestId::Numbered {
        client: client.to_le_bytes(),
        number,
        lowest_unanswered: number,
    };
    let mut rig = rig();
    for number in 1..=20 {
        // The client in the middle of the first row calls only once.
        for client in (1..=60).filter(|&client| number == 1 || client != 5) {
            rig.add_as(request(client, number), vec![plain()]);
        }
        rig.sync();
    }
    assert!(rig.disk.keys(Table::Answer.range(&[])).count() < 10);
    rig.crash(Span::ZERO);
    assert_eq!(rig.add_as(request(5, 1), vec![plain()]), [Added::Added(5)]);
    assert_eq!(rig.add_as(request(60, 20), vec![plain()]), [Added::Added(60 + 19 * 59)]);
}

#[test]
fn a_key_that_is_used_for_another_request_is_a_conflict() {
    let mut rig = rig();
    rig.add_as(keyed(1), vec![plain()]);
    let other = RequestId::Keyed { key: 1_u128.to_le_bytes(), fingerprint: 2 };
    let outcome = rig.queue.add(other, vec![plain()], false, rig.now);
    assert!(matches!(outcome, Err(Error::Refused(why)) if why.code == Code::Conflict));
}
