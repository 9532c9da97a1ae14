//! Failures in a row: how long to wait after one, and when to tell the admins.

use std::time::Duration;

use botq_protocol::admin::{Event, EventType, ShippingError};
use botq_protocol::{Refusal, Time};
use botq_store::Chronicle;
use serde::{Deserialize, Serialize};

use super::Shipping;
use crate::bucket::Cause;
use crate::cli::text::{count, escape, rough_span};

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Cargo {
    Logs,
    Backups,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Trouble {
    pub error: ShippingError,
    is_alerted: bool,
}

impl Cargo {
    fn name(self) -> &'static str {
        ["logs", "backups"][self as usize]
    }
}

impl Shipping {
    /// Gives the pause before the next try.
    pub(super) async fn note_failure(
        &self,
        cargo: Cargo,
        cause: Cause,
    ) -> Result<Duration, Refusal> {
        let (Cause { code, message }, time) = (cause, Time::now());
        self.change(|state, writes| {
            let earlier = state.troubles[cargo as usize].take();
            if earlier.as_ref().is_none_or(|earlier| earlier.error.code != code) {
                tracing::warn!(
                    "cannot ship {}, and will try again: {}",
                    cargo.name(),
                    escape(&message)
                );
            }
            let (since, tries, was_alerted) = earlier
                .map_or((time, 1, false), |it| (it.error.since, it.error.tries + 1, it.is_alerted));
            let is_alerted = was_alerted || time.since(since) >= self.to.options.alert_after;
            if is_alerted && !was_alerted {
                let event = Event::new(EventType::ShippingFailed, cargo.name(), time);
                let event = event.with("code", &*code).with("message", &*message);
                writes.push(Chronicle::Events.append(&event));
            }
            let error = ShippingError { since, time, tries, code, message };
            state.troubles[cargo as usize] = Some(Trouble { error, is_alerted });
            LONGEST_PAUSE.min(Duration::from_millis(250 << tries.min(10)))
        })
        .await
    }

    pub(super) async fn note_success(&self, cargo: Cargo) -> Result<(), Refusal> {
        if self.state().troubles[cargo as usize].is_none() {
            return Ok(());
        }
        self.change(|state, writes| {
            let trouble = state.troubles[cargo as usize].take();
            if let Some(Trouble { error, is_alerted: true }) = trouble {
                let now = Time::now();
                let seconds = now.since(error.since).0 / 1000;
                let failures = count(error.tries, "failure");
                let message =
                    format!("all is shipped, after {failures} in {}", rough_span(seconds));
                let event = Event::new(EventType::ShippingResumed, cargo.name(), now);
                let event = event.with("code", error.code).with("message", message);
                writes.push(Chronicle::Events.append(&event.with("seconds", seconds)));
            }
        })
        .await
    }
}
