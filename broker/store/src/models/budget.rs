//! Byte permits.

use loom::thread;

use super::check;
use crate::Budget;

#[test]
fn charges_on_two_shares_add_up_in_their_parent() {
    check(|| {
        let total = Budget::new(100);
        let (one, other) = (total.share(40), total.share(95));
        let worker = thread::spawn(move || {
            let mut charge = other.charge(50);
            charge.set(70);
            charge
        });
        let mut mine = one.charge(30);
        mine.set(10);
        let theirs = worker.join().unwrap();
        assert_eq!((total.used(), one.used(), one.left()), (80, 10, 20));
        drop((mine, theirs));
        assert_eq!((total.used(), one.used(), one.left()), (0, 0, 40));
    });
}

/// A count that dipped below zero would wrap round, and look like a budget that is spent.
#[test]
fn a_charge_freed_on_another_thread_never_takes_a_count_out_of_bounds() {
    check(|| {
        let total = Budget::new(100);
        let share = total.share(60);
        let (handed_on, same_share) = (share.charge(20), share.clone());
        let workers = [
            thread::spawn(move || drop(handed_on)),
            thread::spawn(move || drop(same_share.charge(30))),
        ];
        assert!([0, 20, 30, 50].contains(&total.used()));
        assert!([60, 50, 40, 30, 10].contains(&share.left()));
        workers.into_iter().for_each(|worker| worker.join().unwrap());
        assert_eq!((total.used(), share.used()), (0, 0));
    });
}
