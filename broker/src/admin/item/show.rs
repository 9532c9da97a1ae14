use anyhow::Result;
use botq_protocol::admin::{ChildInfo, FileInfo, GetItem, HistoryEntry, ItemInfo, StepInfo};

use super::{describe_bytes, describe_state};
use crate::admin::Admin;
use crate::cli::table::{fields, section};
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
    let approval = item.approval.as_ref().map(|given| format!("{} by {}", given.at, given.by));
    let parent = item.parent.as_ref().map(|parent| {
        format!("{} ({})", address(parent.queue.as_deref(), Some(parent.id)), parent.relation)
    });
    let late = if item.late { " (late)" } else { "" };
    let allowed: Vec<&str> = item.allowed.iter().map(|&verb| verb.into()).collect();
    let summary = fields([
        ("id", item.id.to_string()),
        ("key", optional(item.key.as_ref())),
        ("state", describe_state(item)),
        ("step", optional(item.step.as_ref())),
        ("review reason", optional(item.review_reason.as_ref())),
        ("answer by", optional(item.answer_by)),
        ("approved", optional(approval)),
        ("verdict", optional(item.verdict)),
        ("allows", allowed.join(", ")),
        ("parent", optional(parent)),
        ("group", optional(item.group.as_ref())),
        ("source", optional(item.record.as_ref().map(|record| &record.source))),
        ("record", optional(item.record.as_ref())),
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
        ("due", optional(item.due) + late),
        ("expires", optional(item.expires)),
        ("lease ends", optional(item.lease_ends)),
        ("data", describe_bytes(&item.data, &item.data_base64)),
        ("original data", describe_bytes(&item.original_data, &item.original_data_base64)),
        ("result", describe_bytes(&item.result, &item.result_base64)),
        ("result code", optional(item.result_code.as_ref())),
        ("last failure", optional(failure)),
    ]);
    let reports = item.reports.iter().map(|it| vec![it.name.clone(), optional(it.value.as_ref())]);
    let history = ["at", "event", "by", "run", "took", "outcome", "reason", "comment"];
    [
        summary,
        section(&["step done", "by", "kind", "result"], item.earlier_steps.iter().map(step_cells)),
        section(
            &["child", "relation", "delivery", "reason"],
            item.children.iter().map(child_cells),
        ),
        section(&["report", "value"], reports),
        section(&["file", "name", "bytes", "step", "attempt"], item.files.iter().map(file_cells)),
        section(&history, item.history.iter().map(history_cells)),
    ]
    .concat()
}

/// Such as `invoices/7`.
fn address(queue: Option<&str>, id: Option<u64>) -> String {
    queue.unwrap_or("(another queue)").to_owned() + &optional(id.map(|id| format!("/{id}")))
}

fn step_cells(done: &StepInfo) -> Vec<String> {
    let kind = if done.by_hand { "by hand".into() } else { done.kind.to_string() };
    vec![
        done.step.clone(),
        done.by.clone(),
        kind,
        describe_bytes(&done.result, &done.result_base64),
    ]
}

fn child_cells(child: &ChildInfo) -> Vec<String> {
    let (relation, delivery) = (child.relation.to_string(), child.delivery.to_string());
    vec![
        address(child.queue.as_deref(), child.id),
        relation,
        delivery,
        optional(child.reason.as_ref()),
    ]
}

fn file_cells(FileInfo { file, name, bytes, step, attempt, .. }: &FileInfo) -> Vec<String> {
    vec![
        file.to_string(),
        name.clone(),
        bytes.to_string(),
        optional(step.as_ref()),
        attempt.to_string(),
    ]
}

fn history_cells(entry: &HistoryEntry) -> Vec<String> {
    let event = match (entry.event.as_str(), entry.attempt, entry.count) {
        ("folded", _, Some(count)) => format!("{count} more locks"),
        (event, _, _) if entry.name.is_some() => {
            format!("{event} {}", optional(entry.name.as_ref()))
        }
        (event, Some(attempt), _) => format!("{event} {attempt}"),
        (event, None, _) => event.into(),
    };
    vec![
        entry.at.to_string(),
        event + &optional(entry.step.as_ref().map(|step| format!(" at {step}"))),
        optional(entry.by.as_ref()),
        optional(entry.run),
        optional(entry.ended.map(|ended| ended.since(entry.at))),
        optional(entry.outcome.as_ref()),
        optional(entry.reason.as_ref()),
        optional(entry.comment.as_ref()),
    ]
}
