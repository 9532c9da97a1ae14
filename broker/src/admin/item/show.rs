use anyhow::Result;
use botq_protocol::admin::{GetItem, HistoryEntry, ItemInfo};

use super::{describe_bytes, describe_state};
use crate::admin::Admin;
use crate::cli::table::{Table, fields};
use crate::cli::text::optional;

#[derive(clap::Args)]
pub struct Show {
    queue: String,
    id: u64,
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let item = admin.client.call(GetItem { queue: self.queue, id: self.id }).await?;
        admin.output.object(&item, render)
    }
}

fn render(item: &ItemInfo) -> String {
    let headers: Vec<_> =
        item.headers.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let failure = item.last_failure.as_ref().map(|last| format!("{}: {}", last.kind, last.reason));
    let summary = fields([
        ("id", item.id.to_string()),
        ("key", optional(item.key.as_ref())),
        ("state", describe_state(item)),
        ("priority", item.priority.to_string()),
        ("tags", item.tags.join("; ")),
        ("label", optional(item.label.as_ref())),
        ("headers", headers.join("; ")),
        ("status", optional(item.status.as_ref())),
        ("attempt", item.attempt.to_string()),
        ("attempt limit", optional(item.attempt_limit)),
        ("bot", optional(item.bot.as_ref())),
        ("added", item.added.to_string()),
        ("started", optional(item.started)),
        ("finished", optional(item.finished)),
        ("deferred until", optional(item.deferred_until)),
        ("lease ends", optional(item.lease_ends)),
        ("data", describe_bytes(&item.data, &item.data_base64)),
        ("original data", describe_bytes(&item.original_data, &item.original_data_base64)),
        ("result", describe_bytes(&item.result, &item.result_base64)),
        ("result code", optional(item.result_code.as_ref())),
        ("last failure", optional(failure)),
    ]);
    let mut history =
        Table::new(&["at", "event", "by", "run", "took", "outcome", "reason", "comment"]);
    format!("{summary}\n{}", history.page(item.history.iter().map(history_cells)))
}

fn history_cells(entry: &HistoryEntry) -> Vec<String> {
    let event = match (entry.event.as_str(), entry.attempt, entry.count) {
        ("folded", _, Some(count)) => format!("{count} more locks"),
        (event, Some(attempt), _) => format!("{event} {attempt}"),
        (event, None, _) => event.into(),
    };
    vec![
        entry.at.to_string(),
        event,
        optional(entry.by.as_ref()),
        optional(entry.run),
        optional(entry.ended.map(|ended| ended.since(entry.at))),
        optional(entry.outcome.as_ref()),
        optional(entry.reason.as_ref()),
        optional(entry.comment.as_ref()),
    ]
}
