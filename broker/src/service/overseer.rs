//! What time does to bots, runs and nodes.

use std::sync::Arc;
use std::time::Duration;

use botq_protocol::{Refusal, Span};

use super::Service;
use crate::options::Patience;

const TICK: Span = Span::seconds(1);
/// A crash sets a bot's signs of life back by this much at most.
const SAVE_EVERY: Span = Span::seconds(15);
const SWEEP_EVERY: Span = Span::minutes(10);

impl Service {
    /// The permits are right when this returns; the future keeps them so until the broker stops.
    pub fn oversee(self: Arc<Self>) -> impl Future<Output = ()> {
        self.renew_permits();
        let Patience { run_timeout, run_wait, node_timeout, keep_runs } = self.patience;
        let tick = TICK.min(run_timeout).min(run_wait).min(node_timeout);
        async move {
            tokio::join!(
                self.every(tick, async || {
                    self.renew_permits();
                    self.watch_nodes().await
                }),
                self.every(tick, async || self.watch_runs().await),
                self.every(SAVE_EVERY, async || self.save_pulses().await),
                self.every(SWEEP_EVERY.min(keep_runs), async || self.sweep_runs().await),
                self.every(SWEEP_EVERY, async || self.sweep_receipts().await),
            );
            report(self.save_pulses().await);
        }
    }

    async fn every(&self, period: Span, chore: impl AsyncFn() -> Result<(), Refusal>) {
        let period = Duration::from(period.max(Span::millis(50)));
        let repeat = async {
            while self.fault().is_none() {
                tokio::time::sleep(period).await;
                report(chore().await);
            }
        };
        self.stop.run_until_cancelled(repeat).await;
    }
}

fn report(outcome: Result<(), Refusal>) {
    if let Err(why) = outcome {
        tracing::warn!("cannot look after bots, runs and nodes: {why}");
    }
}
