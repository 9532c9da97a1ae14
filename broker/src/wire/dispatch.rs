//! From one request to its reply.

use botq_engine::RequestId;
use botq_protocol::admin::*;
use botq_protocol::{AdminCall, Header, Refusal, Reply, Request, Span, for_each_operation, json};
use botq_store::Charge;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::service::{Caller, Envelope, Perform, Service};

/// Their replies can be large, and are not known to fit until they are made.
const ADMIN_CALLS_AT_ONCE: usize = 4;

/// A client that has signed in.
pub struct Session<'a> {
    pub service: &'a Service,
    pub caller: Caller,
    client: [u8; 16],
    admin_turns: Semaphore,
}

impl<'a> Session<'a> {
    pub fn new(service: &'a Service, caller: Caller, client: [u8; 16]) -> Self {
        let client = caller.scoped(&client);
        Self { service, caller, client, admin_turns: Semaphore::new(ADMIN_CALLS_AT_ONCE) }
    }

    pub fn envelope(
        &self,
        header: Header,
        stop_waiting: Option<CancellationToken>,
        charge: Charge,
    ) -> Envelope {
        let Header { request: number, lowest_unanswered, age } = header;
        let request = RequestId::Numbered { client: self.client, number, lowest_unanswered };
        Envelope {
            request,
            age: (age > 0).then_some(Span(age)),
            stop_waiting,
            charge: Some(charge),
        }
    }

    /// The charge stands for the reply until it is sent.
    pub async fn answer(
        &self,
        envelope: Envelope,
        request: Request,
    ) -> Result<(Reply, Option<Charge>), Refusal> {
        let Self { service, caller, .. } = self;
        // Waiting for certainty first would let later calls of the connection overtake this one.
        let is_certain = service.surely_leads();
        let answering = async {
            Ok(match request {
                Request::Add(add) => {
                    (Reply::Added(service.add(caller, envelope, add).await?), None)
                }
                Request::Lock(lock) => {
                    let (locked, charge) = service.lock(caller, envelope, lock).await?;
                    (Reply::Locked(locked), charge)
                }
                Request::Settle(settle) => {
                    let (settled, charge) = service.settle(caller, envelope, settle).await?;
                    (Reply::Settled(settled), charge)
                }
                Request::Admin(call) => {
                    let _turn = self.admin_turns.acquire().await;
                    caller.room.available().await;
                    (Reply::Admin(Box::pin(self.administer(envelope, call)).await?), None)
                }
                Request::Ping(()) => (Reply::Pong(()), None),
                Request::Hello(_) | Request::StopWaiting(_) => {
                    return Err(Refusal::invalid("this connection has signed in already"));
                }
            })
        };
        let answer = answering.await;
        if !is_certain {
            service.confirm_lead().await?;
        }
        answer
    }

    async fn administer(&self, envelope: Envelope, call: AdminCall) -> Result<String, Refusal> {
        macro_rules! by_name {
            ($($operation:ident -> $reply:ident, $name:literal, $role:ident, $method:ident $path:literal;)*) => {
                match call.name.as_str() {
                    $($name => self.perform::<$operation>(envelope, &call.json).await,)*
                    other => Err(Refusal::invalid(format!("this broker has no operation {other:.64?}"))),
                }
            };
        }
        for_each_operation!(by_name)
    }

    async fn perform<O: Operation>(
        &self,
        envelope: Envelope,
        arguments: &str,
    ) -> Result<String, Refusal>
    where
        Service: Perform<O>,
    {
        let reply = self
            .service
            .call::<O>(&self.caller, envelope, json::parse(arguments.as_bytes())?)
            .await?;
        serde_json::to_string(&reply).map_err(|error| Refusal::invalid(error.to_string()))
    }
}

/// Whether the request may wait for work.
pub fn may_wait(request: &Request) -> bool {
    let lock = match request {
        Request::Lock(lock) => Some(lock),
        Request::Settle(settle) => settle.next.as_ref(),
        _ => None,
    };
    lock.is_some_and(|lock| lock.wait > Span::ZERO)
}
