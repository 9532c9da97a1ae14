//! Digests of failed items, made from each queue's running total so that a failure costs no event.
//!
//! An interval begins with the first failure that no digest has told of. A quiet queue has none.

use std::collections::HashMap;

use botq_engine::Fault;
use botq_protocol::admin::{Alert, AlertKind, FailureGroup, Period};
use botq_protocol::{Code, FailureAlerts, Refusal, Time};
use botq_store::{Disk, Documents};
use serde::{Deserialize, Serialize};

use super::wording::queue_link;
use crate::actors::QueueHandle;
use crate::cli::text::{count, escape, rough_span};
use crate::service::Service;
use crate::service::outbox::Parcel;

/// By the queue's number.
const TALLIES: Documents<Tally> = Documents::new("digest");
const REASONS_PER_DIGEST: usize = 10;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Tally {
    /// The queue's total of failed items at its last digest, and the time of that.
    told: (u64, Time),
    /// When the interval under way began.
    began: Option<Time>,
}

pub struct Digests {
    tallies: HashMap<u32, Tally>,
    /// While this stays as it is and no interval is under way, no queue needs a look.
    commits: u64,
}

impl Digests {
    pub fn open(disk: &dyn Disk) -> Result<Self, Fault> {
        let tallies = TALLIES.after(disk, "");
        let tallies =
            tallies.map(|row| row.map(|(name, tally)| (name.parse().unwrap_or(0), tally)));
        Ok(Self { tallies: tallies.collect::<Result<_, _>>()?, commits: 0 })
    }
}

impl Service {
    pub(in crate::service) async fn send_digests(
        &self,
        digests: &mut Digests,
    ) -> Result<(), Refusal> {
        let (Digests { tallies, commits }, now) = (digests, Time::now());
        let latest = self.store.committer().stats().commits;
        let is_idle = std::mem::replace(commits, latest) == latest;
        if is_idle && tallies.values().all(|tally| tally.began.is_none()) {
            return Ok(());
        }
        let mut parcel = Parcel::default();
        let deleted = tallies.extract_if(|&number, _| self.directory.by_number(number).is_none());
        parcel.writes.extend(deleted.map(|(number, _)| TALLIES.delete(&number.to_string())));
        for queue in self.directory.list(None, usize::MAX) {
            tokio::task::consume_budget().await;
            let (failed, interval) = queue.failures();
            let tally = tallies.get(&queue.number()).copied().unwrap_or_default();
            let next = match tally.began {
                None if failed <= tally.told.0 => continue,
                Some(began) if (began..began + interval).contains(&now) => continue,
                Some(began) if began <= now => {
                    match self.digest(&queue, tally, &mut parcel).await {
                        Err(refusal) if refusal.code == Code::UnknownQueue => continue,
                        other => other?,
                    }
                }
                // The first failure, or a clock that was set back.
                _ => Tally { began: Some(now), ..tally },
            };
            tallies.insert(queue.number(), next);
            parcel.writes.push(TALLIES.put(&queue.number().to_string(), &next));
        }
        if parcel.writes.is_empty() { Ok(()) } else { self.post(parcel).await }
    }

    /// Ends the queue's interval.
    async fn digest(
        &self,
        queue: &QueueHandle,
        Tally { told: (told, told_at), began }: Tally,
        parcel: &mut Parcel,
    ) -> Result<Tally, Refusal> {
        let asked = queue.ask(|actor, now| {
            let wanted = actor.queue.profile().settings.failure_alerts == FailureAlerts::Digest;
            Ok((actor.queue.statistics(Period::Day, now), wanted, now.wall))
        });
        let (statistics, is_wanted, now) = asked.await?;
        let failed = statistics.totals.failed.saturating_sub(told);
        if is_wanted && failed > 0 {
            // The interval began up to a second after its first failure.
            let span = rough_span(now.since(began.unwrap_or(now)).0.div_ceil(1000) + 1);
            let (items, unresolved) = (count(failed, "item"), statistics.counts.failed);
            let alert = Alert {
                id: 0,
                time: now,
                kind: AlertKind::ItemFailures,
                queue: Some(queue.name().into()),
                place: format!("queue {}", queue.name()),
                message: format!(
                    "{items} failed in the last {span}; unresolved in all: {unresolved}"
                ),
                code: "item_failed".into(),
                link: queue_link(queue.name()),
            };
            self.raise(alert, &reasons(&statistics.failures, told_at), parcel);
        }
        Ok(Tally { told: (statistics.totals.failed, now), began: None })
    }
}

fn reasons(groups: &[FailureGroup], since: Time) -> String {
    let recent = groups.iter().filter(|group| group.last >= since).take(REASONS_PER_DIGEST);
    let lines: Vec<_> =
        recent.map(|group| format!("  {}: {}\n", group.kind, escape(&group.reason))).collect();
    match lines.is_empty() {
        true => String::new(),
        false => format!("\nReasons since the last digest:\n{}", lines.concat()),
    }
}
