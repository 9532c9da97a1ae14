//! Carries follow-ups from the queue that stores them to the queue that they are for.

use std::sync::Arc;

use botq_protocol::{Code, Refusal};
use tokio::sync::{Mutex, mpsc};
use tokio::task::JoinSet;

use super::{Directory, QueueHandle};

/// A queue with follow-ups has one courier, until that finds none left.
pub struct Couriers {
    calls: mpsc::UnboundedSender<u32>,
    called: Mutex<mpsc::UnboundedReceiver<u32>>,
}

impl Default for Couriers {
    fn default() -> Self {
        let (calls, called) = mpsc::unbounded_channel();
        Self { calls, called: Mutex::new(called) }
    }
}

impl Couriers {
    pub(super) fn call(&self, source: u32) {
        // The receiver lives as long as the sender.
        let _ = self.calls.send(source);
    }

    /// Never ends. It must not begin before every stored queue is in the directory, or one that is
    /// still to come would be taken for deleted.
    pub async fn run(directory: Arc<Directory>) {
        let (mut called, mut under_way) = (directory.couriers.called.lock().await, JoinSet::new());
        while let Some(number) = called.recv().await {
            while under_way.try_join_next().is_some() {}
            if let Some(source) = directory.by_number(number) {
                under_way.spawn(deliver(directory.clone(), source));
            }
        }
    }
}

/// Each answer waits for its queue's disk, which is all the order that exactly once needs. A refusal
/// means that the source is deleted, or that the next start must go on with this.
async fn deliver(directory: Arc<Directory>, source: QueueHandle) -> Result<(), Refusal> {
    let mut receptions = Vec::new();
    loop {
        let next = source.ask(|actor, now| Ok(actor.meet_courier(receptions, now)?));
        let Some(shipment) = next.await? else { return Ok(()) };
        receptions = shipment.undeliverable();
        if let Some(target) = directory.find(&shipment.target) {
            match target.ask(|actor, now| Ok(actor.queue.receive(shipment, now)?)).await {
                Ok(answer) => receptions = answer,
                Err(why) if why.code == Code::UnknownQueue => {}
                Err(why) => return Err(why),
            }
        }
    }
}
