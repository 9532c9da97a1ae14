//! Runs the code that threads share in every order that loom can find.
#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking")]

mod budget;
pub mod channel;
mod committer;
pub mod once;

/// Tries every schedule that interrupts running threads up to `LOOM_MAX_PREEMPTIONS` times.
fn check(scenario: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(2);
    model.check(scenario);
}
