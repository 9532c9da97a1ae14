//! What the verbs that act on items share: the selection, the question and the report.

use anyhow::{Result, bail};
use botq_protocol::admin::{ActionReport, ItemAction, Selection, SkipReason, Verb};

use crate::admin::Admin;
use crate::admin::confirm::Confirm;
use crate::admin::filter::FilterFlags;
use crate::cli::exit::Exit;
use crate::cli::text::{count, escape};

#[derive(clap::Args)]
pub struct Target {
    queue: String,
    /// The items' ids. Without them, the filters select the items
    #[arg(value_name = "ID", value_delimiter = ',')]
    ids: Vec<u64>,
    /// Every item of the queue
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// Why, for the items' histories
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    filter: FilterFlags,
}

impl Target {
    pub async fn act(self, admin: &Admin, verb: Verb, action: impl ItemAction) -> Result<()> {
        let Self { queue, ids, all, comment, confirm, filter } = self;
        let filter = filter.to_filter();
        let ids = Some(ids).filter(|ids| !ids.is_empty());
        let is_named = ids.is_some() || filter.id.is_some();
        let selection = Selection { queue, ids, filter, all, dry_run: false, comment };
        let call = async |dry_run| {
            let _spinner = admin.output.progress(None, "working");
            admin.client.call(action.clone().on(Selection { dry_run, ..selection.clone() })).await
        };
        let is_grave = !is_named || matches!(verb, Verb::Delete | Verb::Erase);
        if is_grave && confirm.must_ask() {
            let foreseen = call(true).await?;
            let items = count(foreseen.changed, "item");
            let files =
                files(&foreseen).map(|files| format!(", and delete {files}")).unwrap_or_default();
            let (verb, queue) = (imperative(verb), &selection.queue);
            confirm.ask(&format!("{verb} {items} of queue {queue}{files}"))?;
        }
        let report = call(confirm.dry_run).await?;
        admin.output.object(&report, render)?;
        if is_named && report.changed == 0 && report.skipped > 0 {
            let are_missing = report.skips.iter().all(|skip| skip.reason == SkipReason::NotFound);
            let exit = if are_missing { Exit::NotFound } else { Exit::Conflict };
            bail!(exit.because(format!("{verb} applies to none of these items")));
        }
        Ok(())
    }
}

fn files(report: &ActionReport) -> Option<String> {
    let batches: Vec<_> = report.deleted_batch_files.iter().map(u32::to_string).collect();
    match &batches[..] {
        [] => None,
        [batch] => Some(format!("the imported file of batch {batch}")),
        _ => Some(format!("the imported files of batches {}", batches.join(", "))),
    }
}

fn imperative(verb: Verb) -> &'static str {
    match verb {
        Verb::Verdict => "judge",
        Verb::Manual => "hand over",
        verb => verb.into(),
    }
}

/// The first few of `total`.
fn some_ids(ids: &[u64], total: u64) -> String {
    let ids: Vec<_> = ids.iter().take(20).map(u64::to_string).collect();
    format!("{}{}", ids.join(", "), if total > ids.len() as u64 { ", ..." } else { "" })
}

fn render(report: &ActionReport) -> String {
    let done = match report.action {
        verb if report.dry_run => format!("would {}", imperative(verb)),
        Verb::Defer => "deferred".into(),
        Verb::Cancel => "cancelled".into(),
        Verb::Retry => "retried".into(),
        Verb::Drop => "dropped".into(),
        Verb::Manual => "handed over".into(),
        verb => format!("{}ed", imperative(verb).trim_end_matches('e')),
    };
    let mut text = format!("{done} {}", count(report.changed, "item"));
    if report.changed > 0 {
        text += &format!(": {}", some_ids(&report.changed_ids, report.changed));
    }
    if !report.added_ids.is_empty() {
        text += &format!("\nadded as: {}", some_ids(&report.added_ids, report.changed));
    }
    if let Some(files) = files(report) {
        text += &format!("\n{} {files}", if report.dry_run { "would delete" } else { "deleted" });
    }
    for skip in &report.skips {
        let skipped = if report.dry_run { "would skip" } else { "skipped" };
        text += &format!("\n{skipped} {} ({})", count(skip.count, "item"), skip.reason);
        for example in &skip.examples {
            text += &format!("\n  item {}: {}", example.id, escape(&example.message));
        }
    }
    text + "\n"
}
