use anyhow::Result;
use botq_protocol::admin::{GetQueue, QueueInfo, ReprocessCounts, Stopped};

use super::list::oldest_pending;
use super::{describe_state, settings};
use crate::admin::{Admin, describe_counts};
use crate::cli::table::{Table, fields};
use crate::cli::text::optional;

#[derive(clap::Args)]
pub struct Show {
    name: String,
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let queue = admin.client.call(GetQueue { queue: self.name }).await?;
        admin.output.object(&queue, render)
    }
}

fn render(queue: &QueueInfo) -> String {
    let ReprocessCounts { failed, reprocessed, unresolved } = queue.reprocessing;
    let originals = (reprocessed > 0).then(|| {
        format!("{failed}, of which {reprocessed} reprocessed and {unresolved} unresolved")
    });
    let mut text = fields([
        ("name", queue.name.clone()),
        ("state", describe_state(queue)),
        ("stopped", optional(queue.stopped.as_ref().map(describe_stop))),
        ("items", describe_counts(&queue.counts)),
        ("failed originals", optional(originals)),
        ("follow-ups on their way", optional(Some(queue.follow_ups_waiting).filter(|&n| n > 0))),
        ("oldest pending", oldest_pending(queue)),
        ("next due", optional(queue.next_due)),
        ("waiting locks", queue.waiting_locks.to_string()),
        ("created", format!("{} by {}", queue.created, queue.created_by)),
        ("changed", queue.changed.to_string()),
    ]);
    text += &format!("\nsettings\n{}", settings::render(&queue.settings));
    if !queue.bots.is_empty() {
        let bots = queue.bots.iter().map(|bot| vec![bot.name.clone(), bot.last_seen.to_string()]);
        text += &format!("\n{}", Table::new(&["bot", "last seen"]).page(bots));
    }
    text
}

fn describe_stop(stop: &Stopped) -> String {
    let trial = match (stop.trial_item, stop.trial_from) {
        (Some(id), _) => format!("; item {id} is on trial"),
        (None, Some(from)) => format!("; one item goes through from {from}"),
        (None, None) => String::new(),
    };
    format!("since {}: {}{trial}", stop.since, stop.message)
}
