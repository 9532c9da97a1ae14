//! The actor that looks at the monitors. It samples counters, so no item waits for it.

use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;

use crate::service::{Service, Watches};

const BETWEEN_ROUNDS: Duration = Duration::from_secs(1);

pub struct MonitorActor(pub Arc<Service>);

struct Round(Watches);

impl Message for Round {
    type Result = ();
}

impl Actor for MonitorActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.notify(Round(Watches::default()));
    }
}

impl Handler<Round> for MonitorActor {
    type Result = AtomicResponse<Self, ()>;

    fn handle(&mut self, Round(mut watches): Round, _: &mut Context<Self>) -> Self::Result {
        let service = self.0.clone();
        // Only a storage fault or a stop makes a round fail, and after either nothing can be written.
        let round = async move {
            service.stop.run_until_cancelled(service.look_at_monitors(&mut watches)).await?.ok()?;
            Some(watches)
        };
        AtomicResponse::new(Box::pin(round.into_actor(self).map(
            |watches, _, context| match watches {
                Some(watches) => drop(context.notify_later(Round(watches), BETWEEN_ROUNDS)),
                None => context.stop(),
            },
        )))
    }
}
