//! Reading the trail, newest first.

use botq_protocol::Refusal;
use botq_protocol::admin::{AuditEntry, AuditPage, CallerKind, Event, ListAudit, Role};
use botq_store::Chronicle;
use serde_json::Value;

use crate::service::events::Search;
use crate::service::lists::page_size;
use crate::service::ring::parse_cursor;
use crate::service::{Call, Perform, Service};

const MOST_PER_PAGE: usize = 1000;
const STEPS_PER_PAGE: usize = 20;

impl Perform<ListAudit> for Service {
    async fn perform(&self, call: Call<'_>, list: ListAudit) -> Result<AuditPage, Refusal> {
        let limit = page_size(list.limit)?;
        Refusal::check_limit("the number of entries in one page", limit, MOST_PER_PAGE)?;
        let mut search = Search::new(Chronicle::Audit, parse_cursor(list.cursor.as_deref())?, true);
        let mut entries = Vec::<AuditEntry>::new();
        for _ in 0..STEPS_PER_PAGE {
            for entry in search.step(self, |_| true).await?.into_iter().map(describe) {
                if matches(&list, &entry) && call.caller.may(Role::Admin, entry.queue.as_deref()) {
                    if entries.len() == limit {
                        let next = entries.last().map(|last| last.id.to_string());
                        return Ok(AuditPage { entries, next });
                    }
                    entries.push(entry);
                }
            }
            if search.ids.is_empty() {
                break;
            }
        }
        Ok(AuditPage { entries, next: search.next() })
    }
}

fn describe(Event { id, time, actor, queue, subject, details, .. }: Event) -> AuditEntry {
    let text = |name| details.get(name).and_then(Value::as_str).unwrap_or_default();
    AuditEntry {
        id,
        time,
        actor,
        actor_kind: text("actor_kind").parse().unwrap_or(CallerKind::System),
        operation: subject,
        queue,
        outcome: text("outcome").into(),
        arguments: details.get("arguments").and_then(Value::as_object).cloned().unwrap_or_default(),
        changed: details.get("changed").and_then(Value::as_u64),
    }
}

fn matches(list: &ListAudit, entry: &AuditEntry) -> bool {
    let is = |wanted: &Option<String>, value: &str| wanted.as_deref().is_none_or(|it| it == value);
    let noun = entry.operation.split('.').next().unwrap_or_default();
    is(&list.actor, &entry.actor)
        && (is(&list.operation, &entry.operation) || is(&list.operation, noun))
        && (list.queue.is_none() || list.queue == entry.queue)
        && is(&list.outcome, &entry.outcome)
        && list.since.is_none_or(|since| entry.time >= since)
        && list.until.is_none_or(|until| entry.time < until)
}
