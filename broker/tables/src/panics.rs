//! The libraries for workbooks can panic on a damaged file or a full disk.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static IS_CONTAINED: Cell<bool> = const { Cell::new(false) };
}

/// Whether a panic on this thread now becomes a refusal. A panic hook that stops the process must
/// ask, or a user's file could stop it.
pub fn is_panic_contained() -> bool {
    IS_CONTAINED.get()
}

/// `None` if `work` panics. Whatever it worked on must then be thrown away.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    let before = IS_CONTAINED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(work));
    IS_CONTAINED.set(before);
    outcome.ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_contained_work_counts_as_contained() {
        assert_eq!(
            contain(|| (contain(|| panic!("damage")), is_panic_contained())),
            Some((None::<()>, true))
        );
        assert!(!is_panic_contained());
    }
}
