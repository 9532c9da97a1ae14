//! An actor for each queue, a registry that makes and deletes them, and a scheduler that wakes them.

mod couriers;
mod directory;
mod monitor;
mod queue;
mod registry;
mod rules;
mod scheduler;
mod subscriptions;

use botq_engine::Fault;
use botq_protocol::{Code, Refusal};
use botq_store::{Committer, Write};
pub use couriers::Couriers;
pub use directory::Directory;
pub use monitor::MonitorActor;
pub use queue::{Grant, QueueActor, QueueHandle, Room};
pub use registry::{Create, Delete, Registry};
pub use rules::RulesActor;
pub use subscriptions::Subscriptions;
use tokio::sync::oneshot;

pub fn stopping() -> Refusal {
    Refusal::new(Code::Unavailable, "the broker is stopping; try again once it is back")
}

/// Hands `writes` over at once; the future tells when they are on disk.
pub fn commit(
    committer: &Committer,
    writes: Vec<Write>,
) -> impl Future<Output = Result<(), Refusal>> + use<> {
    from_committer(|done| committer.commit(writes, done))
}

/// Turns one of the committer's callbacks into a future.
pub fn from_committer<T: Send + 'static, F>(call: F) -> Awaited<T>
where
    F: FnOnce(Box<dyn FnOnce(Result<T, Fault>) + Send>),
{
    let (tell, told) = oneshot::channel();
    call(Box::new(|outcome| drop(tell.send(outcome.map_err(Refusal::from)))));
    Awaited(told)
}

/// The answer to a call that is under way whether or not this is polled.
pub struct Awaited<T>(oneshot::Receiver<Result<T, Refusal>>);

impl<T> Future for Awaited<T> {
    type Output = Result<T, Refusal>;

    fn poll(
        mut self: std::pin::Pin<&mut Self>,
        cx: &mut std::task::Context<'_>,
    ) -> std::task::Poll<Self::Output> {
        std::pin::Pin::new(&mut self.0)
            .poll(cx)
            .map(|answer| answer.unwrap_or_else(|_| Err(stopping())))
    }
}
