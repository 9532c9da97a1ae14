//! Tries the jobs that are due, and records what came of them.

use std::sync::Arc;
use std::time::Duration;

use botq_engine::Fault;
use botq_protocol::admin::ActionState;
use botq_protocol::{Code, Refusal, Span, Time};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::turns::Turns;
use super::{JOBS, Job, OWN_ACTIONS, Outbox, Parcel, Setback, Task, name_of};
use crate::cli::table::shorten;
use crate::cli::text::escape;
use crate::service::Service;

/// Where an action within the broker goes after a setback, so that it holds up no other.
const OWN_RETRIES: &str = "/retries";
const FIRST_BACKOFF: Span = Span::seconds(1);
pub const LONGEST_BACKOFF: Span = Span::minutes(5);
/// About three days' worth. Counted, not timed, so that neither downtime nor the clock ends a job.
const MOST_TRIES: u32 = 870;
/// After a setback, so that a dead receiver costs one try a second however many jobs it has.
const REST: Duration = Duration::from_secs(1);
/// How long a stop waits for the tries under way, which would otherwise be repeated.
const FAREWELL: Duration = Duration::from_secs(2);

impl Service {
    pub async fn run_outbox(self: Arc<Self>) {
        let mut changes = self.outbox.lanes.subscribe();
        let (mut turns, mut under_way) = (Turns::default(), FuturesUnordered::new());
        while self.fault().is_none() && !self.stop.is_cancelled() {
            let (mut due, mut pause) = (Vec::new(), Duration::MAX);
            self.outbox.lanes.send_if_modified(|lanes| {
                (due, pause) = turns.take_due(lanes, Time::now());
                false
            });
            under_way.extend(due.into_iter().map(|(lane, id)| self.take_turn(lane, id)));
            tokio::select! {
                Some((lane, is_set_back)) = under_way.next() => turns.end(&lane, is_set_back),
                _ = changes.changed() => {}
                () = tokio::time::sleep(pause) => {}
                () = self.stop.cancelled() => {}
            }
        }
        _ = tokio::time::timeout(FAREWELL, under_way.count()).await;
    }

    async fn take_turn(&self, lane: String, id: u64) -> (String, bool) {
        // After a storage fault the job is still on disk for the next start.
        let is_set_back = self.try_job(id).await == Ok(ActionState::Waiting);
        if is_set_back && lane != OWN_ACTIONS {
            self.stop.run_until_cancelled(tokio::time::sleep(REST)).await;
        }
        (lane, is_set_back)
    }

    async fn try_job(&self, id: u64) -> Result<ActionState, Refusal> {
        // A leader that wakes from a pause must not repeat what its successor has sent.
        self.confirm_lead().await?;
        let missing = || Fault(format!("job {id} of the outbox is missing"));
        let job = JOBS.get(&*self.store.disk(), &name_of(id));
        let job = job.and_then(|job| job.ok_or_else(missing));
        let job = job.inspect_err(|fault| self.store.committer().fail(fault.clone()))?;
        let secret = match &job.outcome.rule {
            Some(rule) => self.rules.secret_if_on(rule),
            None => Some(String::new()),
        };
        let Some(secret) = secret else {
            return self.conclude(&job, None, Parcel::default()).await;
        };
        let (Outbox { webhooks, .. }, key) = (&self.outbox, format!("{:032x}", job.key));
        let result = match &job.task {
            Task::Deed(deed) => return self.do_deed(&job, deed).await,
            Task::Mail(mail) => match self.outbox.mailer() {
                Ok(mailer) => mailer.send(&key, mail).await,
                Err(refusal) => Err(refusal.into()),
            },
            Task::Reset(user) => self.mail_reset_link(user, &job.outcome.target).await,
            Task::Webhook { url, body } => webhooks.post(url, &secret, &key, body).await,
            Task::Impossible(why) => Err(Setback::Final(why.clone())),
        };
        self.conclude(&job, Some(result), Parcel::default()).await
    }

    /// Stores what came of a try, along with `parcel`. Without a result the job is cancelled.
    pub(in crate::service) async fn conclude(
        &self,
        job: &Job,
        result: Option<Result<String, Setback>>,
        mut parcel: Parcel,
    ) -> Result<ActionState, Refusal> {
        let mut job = job.clone();
        job.note(result);
        if job.lane == OWN_ACTIONS {
            job.lane = OWN_RETRIES.into();
        }
        self.outbox.record(&mut parcel, &job);
        self.post(parcel).await.map(|()| job.outcome.state)
    }
}

impl Job {
    fn note(&mut self, result: Option<Result<String, Setback>>) {
        let outcome = &mut self.outcome;
        outcome.tries = outcome.tries.saturating_add(result.is_some().into());
        let may_retry = outcome.tries < MOST_TRIES || outcome.rule.is_none();
        let (state, message) = match result {
            None => (ActionState::Cancelled, "its rule was switched off or deleted".into()),
            Some(Ok(message)) => (ActionState::Done, message),
            Some(Err(Setback::Passing(why))) if may_retry => (ActionState::Waiting, why),
            Some(Err(Setback::Passing(why) | Setback::Final(why))) => (ActionState::Failed, why),
        };
        let backoff =
            Span(FIRST_BACKOFF.0 << outcome.tries.saturating_sub(1).min(16)).min(LONGEST_BACKOFF);
        outcome.next_try = (state == ActionState::Waiting).then(|| Time::now() + backoff);
        (outcome.state, outcome.message) = (state, shorten(&message, 500));
        if state == ActionState::Failed || state == ActionState::Waiting && outcome.tries == 1 {
            let line = format!("{} {}: {}", outcome.action, outcome.target, outcome.message);
            tracing::warn!("action {} ({state}), {}", outcome.id, escape(&line));
        }
    }
}

impl From<Refusal> for Setback {
    fn from(Refusal { code, message }: Refusal) -> Self {
        match code {
            Code::DiskFull
            | Code::StorageFault
            | Code::Unavailable
            | Code::NotLeader
            | Code::NoMajority => Self::Passing(message),
            _ => Self::Final(message),
        }
    }
}
