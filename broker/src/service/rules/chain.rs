//! Telling how many rules led to an event.
//!
//! An action marks what it touched: an item, a run, a queue's pause. An event about a marked thing
//! is as deep in its chain as that action, whoever wrote the event.

use std::fmt::Display;

use botq_protocol::Refusal;
use botq_protocol::admin::{Event, EventType};

use super::template::field;
use crate::service::Service;
use crate::service::events::plain;

pub const WORK: &str = "work";
pub const RESTART: &str = "restart";

pub fn item(queue: &str, id: impl Display) -> String {
    format!("item/{queue}/{id}")
}

pub fn run(id: impl Display) -> String {
    format!("run/{id}")
}

pub fn bot(name: &str) -> String {
    format!("bot/{name}")
}

pub fn pause(queue: &str) -> String {
    format!("pause/{queue}")
}

pub fn drain(queue: &str) -> String {
    format!("drain/{queue}")
}

pub fn node(name: &str) -> String {
    format!("node/{name}")
}

/// The names of the marks that could stand for the cause of `event`.
fn causes(event: &Event) -> impl Iterator<Item = String> {
    use EventType::*;
    let queue = event.queue.as_deref().unwrap_or_default();
    let own = match event.kind {
        kind if kind.is_about_item() => Some(item(queue, &event.subject)),
        kind if kind.is_about_run() => Some(run(&event.subject)),
        QueuePaused | QueueResumed => Some(pause(queue)),
        QueueDrained => Some(drain(queue)),
        WorkEnabled | WorkDisabled => Some(WORK.into()),
        NodeOnline | NodeOffline | ContainerStarted | ContainerStopped => {
            Some(node(&plain(&field(event, "node"))))
        }
        BrokerStarted => Some(RESTART.into()),
        _ => None,
    };
    // These do not name the run that they come from.
    let is_by_bot =
        matches!(event.kind, ItemAdded | Custom | BatchOpened | BatchSealed | ImportFinished);
    let by_bot = is_by_bot.then(|| bot(&event.actor));
    own.into_iter()
        .chain(by_bot)
        .chain(event.details.get("run").and_then(|id| id.as_u64()).map(run))
}

impl Service {
    pub(super) fn depth_of(&self, event: &Event) -> Result<u8, Refusal> {
        causes(event).try_fold(0, |depth, cause| {
            Ok(self.mark(&cause, event.time)?.map_or(depth, |mark| mark.depth.max(depth)))
        })
    }
}
