//! `batch` with 100 rules and all four monitors on, beside plain `batch`.

use anyhow::Result;
use botq_client::Client;
use botq_protocol::admin::{DeleteMonitor, DeleteRule, SaveMonitor, SaveRule, WhoAmI};
use serde_json::{Value, from_value, json};

use super::Job;
use super::cycle::{self, Shape};
use crate::driver::{Botq, Driver};
use crate::report::{Figures, RATE};

const RULES: usize = 100;

pub async fn measure(job: Job<'_, '_>, shape: Shape) -> Result<Figures> {
    let driver = Botq::connect(&job.address, 1).await?.remove(0);
    // Plain runs on both sides, so that a store that grows or warms up favours neither.
    let before = cycle::timed::<Botq>(&job, shape).await?;
    let client = driver.client();
    let (bot, mut saved) = (client.call(WhoAmI {}).await?.bot, Saved::default());
    let supervised = async {
        saved.fill(client, job.queue, &bot).await?;
        cycle::timed::<Botq>(&job, shape).await
    };
    let supervised = supervised.await;
    let removed = saved.remove(client).await;
    let mut figures = supervised?;
    removed?;
    let after = cycle::timed::<Botq>(&job, shape).await?;

    let plain = before.get(RATE).zip(after.get(RATE)).map(|(before, after)| (before + after) / 2.0);
    figures.set("plain_items_per_second", plain);
    figures.set("ratio_to_plain", figures.get(RATE).zip(plain).map(|(rate, plain)| rate / plain));
    Ok(figures)
}

/// The names of what must be removed again.
#[derive(Default)]
struct Saved {
    rules: Vec<String>,
    monitors: Vec<String>,
}

impl Saved {
    async fn fill(&mut self, client: &Client, queue: &str, bot: &str) -> Result<()> {
        let name = |place: usize| format!("botq-bench-{place}");
        for place in 0..RULES {
            let rule = from_value(rule(place, queue))?;
            client.call(SaveRule { name: name(place), rule, dry_run: false }).await?;
            self.rules.push(name(place));
        }
        for (place, monitor) in monitors(queue, bot).into_iter().enumerate() {
            let monitor = from_value(monitor)?;
            client.call(SaveMonitor { name: name(place), monitor, dry_run: false }).await?;
            self.monitors.push(name(place));
        }
        Ok(())
    }

    async fn remove(self, client: &Client) -> Result<()> {
        for name in self.rules {
            client.call(DeleteRule { name, dry_run: false }).await?;
        }
        for name in self.monitors {
            client.call(DeleteMonitor { name, dry_run: false }).await?;
        }
        Ok(())
    }
}

/// Each resumes the measured queue, which changes nothing and contacts nobody. None asks for an event
/// for every added or completed item.
fn rule(place: usize, queue: &str) -> Value {
    let (event, conditions) = match place % 10 {
        0 => ("item_failed", json!({"queue": queue})),
        1 => ("item_lock_lost", json!({"queue": queue})),
        2 => ("queue_drained", json!({"queue": queue, "actor": format!("bot-{place}")})),
        3 => ("queue_stopped", json!({"queue": queue})),
        4 => ("batch_finished", json!({"queue": queue})),
        5 => ("run_ended", json!({"bot": format!("bot-{place}")})),
        6 => ("node_offline", json!({"subject": format!("node-{place}")})),
        7 => ("monitor_raised", json!({"queue": queue})),
        8 => ("custom", json!({"subject": format!("signal-{place}")})),
        _ => {
            let schedule = format!("{} * * * * *", place / 2);
            return json!({"schedule": schedule, "actions": [{"action": "resume_queue", "queue": queue}]});
        }
    };
    let actions = json!([{"action": "resume_queue", "queue": queue}]);
    json!({"event": event, "conditions": conditions, "actions": actions})
}

/// With limits so wide that no admin is mailed.
fn monitors(queue: &str, bot: &str) -> [Value; 5] {
    [
        json!({"kind": "dead_mans_switch", "bot": bot, "silence": "1h"}),
        json!({"kind": "schedule", "bot": bot, "schedule": "* * * * *", "grace": "1h"}),
        json!({"kind": "backlog", "queue": queue, "oldest_pending": "1h", "unattended": "1h"}),
        json!({"kind": "learned", "queue": queue}),
        json!({"kind": "learned", "bot": bot}),
    ]
}
