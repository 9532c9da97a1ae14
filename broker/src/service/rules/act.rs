//! The actions that the broker itself receives. Each is sent under its job's key, so one that a
//! crash makes the outbox repeat takes effect once.

use botq_engine::RequestId;
use botq_protocol::admin::*;
use botq_protocol::{Add, Added, Code, NewItem, Refusal, Span, Time, When};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::chain;
use super::marks::Mark;
use crate::service::outbox::{Job, Parcel};
use crate::service::{Caller, Envelope, Service};

/// How long the events of an item or a run count as caused by the rule that made it.
const DESCENT: Span = Span::days(7);
/// How long an action may take to show, where a bot or an agent has a part in that.
const ECHO: Span = Span::minutes(10);
const BETWEEN_RESTARTS: Span = Span::minutes(1);

#[derive(Clone, Serialize, Deserialize)]
pub struct Deed {
    /// With its texts filled in.
    pub action: RuleAction,
    /// How many rules in a row led to it.
    pub depth: u8,
    pub planned: Time,
}

/// The marks that an action leaves, each with how long it holds.
type Traces = Vec<(String, Span)>;

/// What the action is aimed at, for people.
pub fn target(action: &RuleAction) -> String {
    use RuleAction::*;
    match action {
        Email { to, .. } => to.join(", "),
        Webhook { url, .. } => crate::webhook::address(url)
            .map(|url| url.origin().ascii_serialization())
            .unwrap_or_default(),
        RequestRun { bot: name, .. } | AddItem { queue: name, .. } => name.clone(),
        PauseQueue { queue: name, .. }
        | ResumeQueue { queue: name }
        | RelaunchAgent { node: name }
        | StartContainer { container: name, .. }
        | StopContainer { container: name, .. } => name.clone().unwrap_or_default(),
        StartAnyContainer { node, .. } => node.clone().unwrap_or_else(|| "any node".into()),
        EnableWork {} | DisableWork {} | ToggleWork {} => "all work".into(),
        RestartBroker {} => "broker".into(),
    }
}

impl Service {
    /// Carries out the deed of `job`, and stores the outcome with the marks of its chain.
    pub(in crate::service) async fn do_deed(
        &self,
        job: &Job,
        deed: &Deed,
    ) -> Result<ActionState, Refusal> {
        let _reader = self.reader().await;
        let caller = Caller::system(&format!("rule:{}", job.outcome.rule.as_deref().unwrap_or("")));
        let request = RequestId::Keyed { key: job.key.to_be_bytes(), fingerprint: 0 };
        let envelope = Envelope { request, age: None, stop_waiting: None, charge: None };
        let mut traces = Traces::new();
        let result = Box::pin(self.carry_out(&caller, envelope, deed, &mut traces)).await;
        let (mut parcel, made) = (Parcel::default(), Time::now());
        for (name, span) in traces.iter().filter(|_| result.is_ok()) {
            parcel.writes.push(Mark { made, until: made + *span, depth: deed.depth }.put(name));
        }
        let state = self.conclude(job, Some(result.map_err(Into::into)), parcel).await?;
        // Only now, or the next start would find the job and restart again.
        if traces.iter().any(|(name, _)| name == chain::RESTART) {
            tracing::info!("restarting for {}", caller.name());
            self.stop.cancel();
        }
        Ok(state)
    }

    async fn carry_out(
        &self,
        caller: &Caller,
        envelope: Envelope,
        deed: &Deed,
        traces: &mut Traces,
    ) -> Result<String, Refusal> {
        let name = target(&deed.action);
        if name.is_empty() {
            return Err(Refusal::invalid(
                "the event names nothing to act on; name it in the action",
            ));
        }
        // What a template has left empty is left out.
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        let order = match deed.action.clone() {
            RuleAction::AddItem { queue, data, key, mut tags, priority } => {
                tags.retain(|tag| !tag.is_empty());
                let item =
                    NewItem::new(json!(data).to_string()).priority(priority.unwrap_or_default());
                let items = vec![NewItem { key: given(key), tags, ..item }];
                let added =
                    self.add(caller, envelope, Add { queue, items, ..Add::default() }).await?;
                let [Added::Added(id)] = added[..] else {
                    return Ok("the queue has an item with this key and data already".into());
                };
                traces.extend([(chain::item(&name, id), DESCENT), (chain::drain(&name), ECHO)]);
                return Ok(format!("added item {id}"));
            }
            RuleAction::PauseQueue { span, .. } => {
                let until = span.map(|span| When::At(deed.planned + span));
                traces.push((
                    chain::pause(&name),
                    span.map_or(Span::ZERO, |span| Span(span.0 + 1000)),
                ));
                self.call(caller, envelope, PauseQueue { queue: name, until }).await?;
                return Ok("paused".into());
            }
            RuleAction::ResumeQueue { .. } => {
                traces.push((chain::pause(&name), Span::ZERO));
                self.call(caller, envelope, ResumeQueue { queue: name }).await?;
                return Ok("resumed".into());
            }
            RuleAction::RestartBroker {} => return self.allow_restart(deed, traces),
            RuleAction::RequestRun { bot, queue, node, labels, count } => {
                let request =
                    RequestRuns { bot, queue: given(queue), node: given(node), labels, count };
                let runs = self.call(caller, envelope, request).await?.runs;
                traces.extend(runs.iter().map(|run| (chain::run(run.id), DESCENT)));
                traces.push((chain::bot(&name), ECHO));
                let ids: Vec<_> = runs.iter().map(|run| run.id.to_string()).collect();
                return Ok(format!("requested run {}", ids.join(", ")));
            }
            RuleAction::EnableWork {} | RuleAction::DisableWork {} | RuleAction::ToggleWork {} => {
                let to = match deed.action {
                    RuleAction::EnableWork {} => Switch::Enable,
                    RuleAction::DisableWork {} => Switch::Disable,
                    _ => Switch::Toggle,
                };
                traces.push((chain::WORK.into(), Span::ZERO));
                let is_on = self.call(caller, envelope, SwitchWork { to }).await?.enabled;
                return Ok(format!("work is {}", if is_on { "enabled" } else { "disabled" }));
            }
            RuleAction::RelaunchAgent { .. } => {
                self.call(caller, envelope, RelaunchAgent { node: name }).await?
            }
            RuleAction::StartAnyContainer { node, labels } => {
                let start = StartContainer { container: None, node: given(node), labels };
                self.call(caller, envelope, start).await?
            }
            RuleAction::StartContainer { container, node } => {
                let start = StartContainer { container, node: given(node), labels: Vec::new() };
                self.call(caller, envelope, start).await?
            }
            RuleAction::StopContainer { node, .. } => {
                let stop = StopContainer { container: name, node: given(node) };
                self.call(caller, envelope, stop).await?
            }
            RuleAction::Email { .. } | RuleAction::Webhook { .. } => {
                return Err(Refusal::invalid("the broker is not the receiver of this action"));
            }
        };
        traces.push((chain::node(&order.node), ECHO));
        Ok(format!("left with node {} as its request {}", order.node, order.id))
    }

    fn allow_restart(&self, deed: &Deed, traces: &mut Traces) -> Result<String, Refusal> {
        if deed.planned < self.started {
            return Ok("the broker has restarted since".into());
        }
        let now = Time::now();
        if self.mark(chain::RESTART, now)?.is_some_and(|last| now < last.made + BETWEEN_RESTARTS) {
            let message = format!("a rule restarted the broker less than {BETWEEN_RESTARTS} ago");
            return Err(Refusal::new(Code::WrongState, message));
        }
        traces.push((chain::RESTART.into(), ECHO));
        Ok("restarted".into())
    }
}
