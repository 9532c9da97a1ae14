//! The actor that reads on through the committed events, and ticks the schedules.

use std::sync::Arc;
use std::time::Duration;

use actix::prelude::*;

use crate::service::Service;

/// Between rounds, so that a stream of commits is read in a few large steps.
const BREATH: Duration = Duration::from_millis(10);

pub struct RulesActor(pub Arc<Service>);

struct Round;

impl Message for Round {
    type Result = ();
}

impl Actor for RulesActor {
    type Context = Context<Self>;

    fn started(&mut self, context: &mut Context<Self>) {
        context.notify(Round);
    }
}

impl Handler<Round> for RulesActor {
    type Result = AtomicResponse<Self, ()>;

    fn handle(&mut self, _: Round, _: &mut Context<Self>) -> Self::Result {
        let service = self.0.clone();
        let round = async move { service.stop.run_until_cancelled(round(&service)).await? };
        AtomicResponse::new(Box::pin(round.into_actor(self).map(|went_well, _, context| {
            match went_well {
                Some(()) => context.notify(Round),
                None => context.stop(),
            }
        })))
    }
}

/// Does what is due, and waits until more is. Only a storage fault or a stop makes it fail.
async fn round(service: &Service) -> Option<()> {
    let (mut events, mut rules) = (service.new_events.clone(), service.rule_changes());
    events.mark_unchanged();
    let until_tick = service.tick_schedules().await.ok()?;
    if service.read_events().await.ok()? {
        return Some(());
    }
    tokio::select! {
        _ = events.changed() => tokio::time::sleep(BREATH).await,
        _ = rules.changed() => {}
        () = tokio::time::sleep(until_tick) => {}
    }
    Some(())
}
