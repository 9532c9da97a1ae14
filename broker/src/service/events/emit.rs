//! Events that callers write themselves.

use botq_engine::RequestId;
use botq_protocol::admin::{EmitEvent, Emitted, Event, EventType, Operation, Role, SendCommand};
use botq_protocol::{Code, Refusal, Time, limits};
use botq_store::Chronicle;
use serde_json::json;

use crate::actors::{commit, from_committer};
use crate::service::receipts::receipt;
use crate::service::{Call, Perform, Service, check_name};

impl Service {
    /// Returns once the event is on disk.
    pub(in crate::service) async fn emit(&self, event: &Event) -> Result<(), Refusal> {
        commit(self.store.committer(), vec![Chronicle::Events.append(event)]).await
    }

    async fn emit_once(&self, request: RequestId, event: Event) -> Result<Emitted, Refusal> {
        check_name("event", &event.subject)?;
        let size = json!(event.details).to_string().len();
        Refusal::check_limit("the size of the details in bytes", size, limits::TEXT_BYTES)?;
        let turn = self.rules.emitting.clone().lock_owned().await;
        if let Some(first_answer) = self.first_answer(request)? {
            return Ok(first_answer);
        }
        self.check_disk()?;
        let emitted = Emitted { time: event.time };
        let mut writes = vec![Chronicle::Events.append(&event)];
        writes.extend(receipt(request, &emitted));
        let committed = from_committer(|done| {
            // The turn lasts until the receipt can be read, even if this caller leaves to send again.
            self.store.committer().commit(writes, |outcome| {
                drop(turn);
                done(outcome);
            });
        });
        committed.await.map(|()| emitted)
    }
}

impl Perform<EmitEvent> for Service {
    async fn perform(&self, call: Call<'_>, emit: EmitEvent) -> Result<Emitted, Refusal> {
        let EmitEvent { name, queue, details } = emit;
        match &queue {
            Some(queue) => {
                drop(self.queue_for(call.caller, (EmitEvent::NAME, Role::Bot), queue)?)
            }
            None if call.caller.may(Role::Bot, None) => {}
            None => {
                let message =
                    "an event of no queue needs the role bot on the whole broker; name a queue";
                return Err(Refusal::new(Code::Forbidden, message));
            }
        }
        let event = Event::new(EventType::Custom, name, Time::now()).by(&*call.caller.bot);
        self.emit_once(call.request, Event { queue, details, ..event }).await
    }
}

impl Perform<SendCommand> for Service {
    async fn perform(&self, call: Call<'_>, send: SendCommand) -> Result<Emitted, Refusal> {
        let event = Event::new(EventType::RemoteCommand, send.name, Time::now());
        let event = Event { details: send.details, ..event.by(call.caller.name()) };
        self.emit_once(call.request, event).await
    }
}
