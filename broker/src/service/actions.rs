//! Operators' actions: finds the items in snapshots, and takes them to the queue step by step.

use std::ops::ControlFlow;
use std::time::Duration;

use botq_engine::{Job, Order, Particulars};
use botq_protocol::admin::*;
use botq_protocol::{Refusal, Time, json, limits};

use super::walk::Walk;
use super::{Call, Perform, Service};
use crate::actors::stopping;

/// Between looks at a retry that the queue is rolling forward.
const POLL: Duration = Duration::from_millis(10);

macro_rules! perform {
    ($($operation:ident: $verb:ident, |$given:pat_param| $particulars:expr;)*) => {$(
        impl Perform<$operation> for Service {
            async fn perform(&self, call: Call<'_>, action: $operation) -> Result<ActionReport, Refusal> {
                let (selection, $given) = (action.selection(), action);
                self.act(call, Verb::$verb, selection, $particulars).await
            }
        }
    )*};
}

perform! {
    UnlockItems: Unlock, |_| Particulars::default();
    AbortItems: Abort, |abort| Particulars { reason: abort.reason, ..Particulars::default() };
    FailItems: Fail, |fail| Particulars { reason: fail.reason, ..Particulars::default() };
    DeferItems: Defer, |defer| Particulars {
        until: defer.until.map(|when| when.resolve(Time::now())).transpose()?,
        ..Particulars::default()
    };
    CancelItems: Cancel, |_| Particulars::default();
    RetryItems: Retry, |retry| Particulars {
        from: retry.from.unwrap_or_default(),
        reset_reports: retry.reset_reports,
        ..Particulars::default()
    };
    ResolveItems: Resolve, |resolve| Particulars {
        result: json::extract("result", resolve.result.as_deref(), resolve.result_base64.as_deref())?,
        ..Particulars::default()
    };
    DropItems: Drop, |_| Particulars::default();
    EditItems: Edit, |edit| Particulars {
        data: json::extract("data", edit.data.as_deref(), edit.data_base64.as_deref())?,
        result: json::extract("result", edit.result.as_deref(), edit.result_base64.as_deref())?,
        key: edit.key,
        status: edit.status,
        priority: edit.priority,
        tags: edit.tags,
        label: edit.label,
        attempts_left: edit.attempts_left,
        ..Particulars::default()
    };
    ApproveItems: Approve, |approve| Particulars {
        data_sha256: approve.data_sha256,
        ..Particulars::default()
    };
    RejectItems: Reject, |reject| Particulars { reason: reject.reason, ..Particulars::default() };
    JudgeItems: Verdict, |judge| Particulars {
        verdict: judge.verdict,
        reason: judge.reason,
        ..Particulars::default()
    };
    HandOverItems: Manual, |manual| Particulars { reason: manual.reason, ..Particulars::default() };
    PassItems: Pass, |pass| Particulars {
        result: json::extract("result", pass.result.as_deref(), pass.result_base64.as_deref())?,
        ..Particulars::default()
    };
    ReprocessItems: Reprocess, |again| Particulars {
        data: json::extract("data", again.data.as_deref(), again.data_base64.as_deref())?,
        key: again.key,
        headers: again.headers,
        ..Particulars::default()
    };
    DeleteItems: Delete, |_| Particulars::default();
    EraseItems: Erase, |erase| Particulars { fields: erase.fields, ..Particulars::default() };
}

impl Service {
    async fn act(
        &self,
        call: Call<'_>,
        verb: Verb,
        selection: Selection,
        particulars: Particulars,
    ) -> Result<ActionReport, Refusal> {
        let queue = self.directory.get(&selection.queue)?;
        check_selection(&selection)?;
        if verb == Verb::Reprocess && !selection.dry_run {
            self.check_disk()?;
        }
        let Selection { ids, filter, dry_run, comment, .. } = selection;
        let (mut ids, criteria) =
            (ids.unwrap_or_default(), self.criteria_in(&queue, &filter).await?);
        let is_named = !ids.is_empty() || criteria.ids().is_some();
        if ids.is_empty() {
            ids.extend(criteria.ids().unwrap_or_default());
        }
        ids.sort_unstable();
        ids.dedup();
        if ids.first() == Some(&0) {
            return Err(Refusal::invalid("ids start at 1"));
        }
        let mut walk = Walk::new(queue.clone(), criteria.clone());
        let (request, by) = (call.request, call.caller.name().into());
        let named = is_named.then_some(ids.len());
        let order = Order { request, verb, particulars, by, comment, criteria, named, dry_run };
        let mut job = Job::start(order)?;
        job.offer(ids, is_named);

        loop {
            let step = queue.ask(move |actor, now| {
                let has_moved = job.tally().is_done || actor.queue.act(&mut job, now)?;
                let is_rolling = verb == Verb::Retry && !dry_run && actor.queue.is_rolling_retry();
                Ok((job, !has_moved || is_rolling))
            });
            let must_wait;
            (job, must_wait) = step.await?;
            if job.tally().is_done && !must_wait {
                return Ok(job.tally().report.clone());
            } else if self.stop.is_cancelled() {
                return Err(stopping());
            } else if must_wait {
                tokio::time::sleep(POLL).await;
            } else if job.wants_ids() {
                walk.ids.start = walk.ids.start.max(job.tally().after + 1);
                let found = walk.step(self, Vec::new(), |ids, found| {
                    ids.push(found.id);
                    Ok(ControlFlow::Continue(()))
                });
                let ids = found.await?;
                job.offer(ids, walk.is_done());
            }
        }
    }
}

fn check_selection(Selection { ids, filter, all, .. }: &Selection) -> Result<(), Refusal> {
    if ids.as_ref().is_some_and(Vec::is_empty) {
        let message = "no items are selected, since `ids` is empty; give some, or leave it out";
        return Err(Refusal::invalid(message));
    }
    let ids = ids.as_deref().unwrap_or_default();
    if ids.is_empty() && filter.is_empty() && !all {
        let message = "no items are selected; give ids or a filter, or say `all` (--all)";
        return Err(Refusal::invalid(message));
    }
    if *all && !ids.is_empty() {
        return Err(Refusal::invalid("give ids or say `all`, not both"));
    }
    Refusal::check_limit("the number of ids in one call", ids.len(), limits::ITEMS_PER_CALL)
}
