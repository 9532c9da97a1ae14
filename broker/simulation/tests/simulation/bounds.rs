//! Endless loops take bounded space.

use botq_engine::history;
use botq_protocol::*;

use crate::calls::*;

/// Compares the most disk and the longest stored history in each half of many rounds.
fn assert_levels_off(mut round: impl FnMut(&mut botq_simulation::Rig, u64)) {
    let mut rig = rig();
    (0..4).for_each(|_| _ = rig.add(plain()));
    let mut peaks = [(0, 0); 2];
    for number in 0..12_000 {
        round(&mut rig, number);
        rig.sync();
        if number % 50 == 0 {
            let changes = rig.reader().page(0).unwrap().history(0).unwrap();
            let (size, length) = &mut peaks[number as usize / 6000];
            (*size, *length) = (rig.disk.size().max(*size), changes.len().max(*length));
            assert!(history::describe(changes).len() < 16);
        }
    }
    let [(size, length), (later_size, later_length)] = peaks;
    assert!(later_size < size * 6 / 5 && later_length < length * 6 / 5, "{peaks:?}");
    assert!(later_size < 512 * 1024, "{peaks:?}");
}

#[test]
fn endless_deferrals_leave_disk_and_history_bounded() {
    assert_levels_off(|rig, number| {
        let items = rig.lock_as(numbered(1, number), next().max(4));
        assert_eq!(items.len(), 4);
        for item in items {
            rig.act(item.token, Action::Defer(Span::seconds(1).into())).unwrap();
        }
        rig.pass(Span::seconds(1));
    });
}

#[test]
fn endless_renewals_and_checkpoints_leave_disk_and_history_bounded() {
    let mut held = None;
    assert_levels_off(|rig, number| {
        let token = *held.get_or_insert_with(|| rig.lock(next())[0].token);
        let (status, data) = (Some(number.to_string()), Some(vec![0; 100].into()));
        rig.act(token, Action::Update(Update { status, data, ..Update::default() }.into()))
            .unwrap();
        rig.act(token, Action::Extend(None)).unwrap();
        rig.pass(Span::seconds(1));
    });
}

#[test]
fn a_million_empty_locks_write_nothing() {
    let mut rig = rig();
    for number in 0..1_000_000_u32 {
        let request =
            if number % 2 == 0 { numbered(number.into(), 1) } else { keyed(number.into()) };
        assert!(rig.lock_as(request, next()).is_empty());
    }
    assert_eq!(rig.flush(), None);
}
