//! Keeps an arbiter polling its sockets and mailboxes while turns follow each other closely.

use std::cell::{Cell, RefCell};

use botq_store::Linger;

thread_local! {
    static LINGER: RefCell<Linger> = RefCell::default();
    static IS_POLLING: Cell<bool> = const { Cell::new(false) };
}

/// For an actor to call at the end of each turn.
pub fn after_turn() {
    LINGER.with_borrow_mut(|linger| {
        linger.busy();
        linger.idle();
    });
    if LINGER.with_borrow(Linger::is_worthwhile) && !IS_POLLING.replace(true) {
        actix::spawn(async {
            while LINGER.with_borrow(Linger::is_worthwhile) {
                std::thread::yield_now();
                // tokio polls for I/O, without sleeping, before it resumes a task that has yielded.
                tokio::task::yield_now().await;
            }
            IS_POLLING.set(false);
        });
    }
}
