//! `botq admin monitor`.

use anyhow::Result;
use botq_protocol::Span;
use botq_protocol::admin::{
    DeleteMonitor, GetMonitor, ListMonitors, Monitor, MonitorDefinition, MonitorHour, MonitorKind,
    SaveMonitor,
};

use super::Admin;
use super::confirm::Confirm;
use super::listing::{Listing, Row};
use crate::cli::table::{Table, fields, shorten};
use crate::cli::text::{optional, rough_span};

/// Of the series, `show` prints so many of the hours that have ended.
const HOURS_SHOWN: usize = 24;

super::commands! {
    /// Make a monitor, in place of any that has this name
    Save(Save),
    /// List the monitors and how they stand
    List(List),
    /// Show a monitor, and for a learned one expected against actual
    Show(Show),
    /// Delete a monitor, and what it has learned
    Delete(Delete),
}

#[derive(clap::Args)]
pub struct Save {
    name: String,
    /// dead_mans_switch, schedule, backlog or learned
    #[arg(long)]
    kind: MonitorKind,
    /// The bot to watch
    #[arg(long)]
    bot: Option<String>,
    /// The queue to watch, or with --bot the one whose admins are alerted
    #[arg(long)]
    queue: Option<String>,
    /// Dead man's switch: for how long the bot may be silent
    #[arg(long, value_name = "SPAN")]
    silence: Option<Span>,
    /// Schedule: when the bot is due, such as "30 6 * * mon-fri"
    #[arg(long, value_name = "CRON")]
    schedule: Option<String>,
    /// Schedule: how late it may be
    #[arg(long, value_name = "SPAN")]
    grace: Option<Span>,
    /// Backlog: for how long an item may be pending
    #[arg(long, value_name = "SPAN")]
    oldest_pending: Option<Span>,
    /// Backlog: for how long items may wait with no bot
    #[arg(long, value_name = "SPAN")]
    unattended: Option<Span>,
    /// Working hours and holidays [default: the bot's own]
    #[arg(long)]
    calendar: Option<String>,
    /// Of a schedule or a learned monitor [default: the calendar's, or the broker's]
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// Check it, and save nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct List {
    /// Only this queue's
    #[arg(long)]
    queue: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub struct Show {
    name: String,
}

#[derive(clap::Args)]
pub struct Delete {
    name: String,
    #[command(flatten)]
    confirm: Confirm,
}

impl Save {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let monitor = MonitorDefinition {
            kind: self.kind,
            bot: self.bot,
            queue: self.queue,
            silence: self.silence,
            schedule: self.schedule,
            grace: self.grace,
            oldest_pending: self.oldest_pending,
            unattended: self.unattended,
            calendar: self.calendar,
            time_zone: self.time_zone,
        };
        let save = SaveMonitor { name: self.name, monitor, dry_run: self.dry_run };
        let saved = admin.client.call(save).await?;
        let verb = if self.dry_run { "would be" } else { "is" };
        admin.output.outcome(&saved, &format!("monitor {} {verb} saved", saved.name))
    }
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let page =
                admin.client.call(ListMonitors { queue: self.queue.clone(), cursor }).await?;
            Ok((page.monitors, page.next))
        };
        let if_empty =
            "There are no monitors. `botq admin monitor save --help` tells how to make one.";
        self.listing.print(admin.output, if_empty, fetch).await
    }
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let detail = admin.client.call(GetMonitor { name: self.name }).await?;
        let settings = serde_json::to_value(&detail.summary.monitor)?;
        admin.output.object(&detail, |detail| {
            let monitor = &detail.summary;
            let about = [
                ("name", monitor.name.clone()),
                ("state", standing(monitor)),
                ("saved", format!("{} by {}", monitor.saved, monitor.saved_by)),
            ];
            let settings = settings.as_object().into_iter().flatten();
            let settings = settings.filter_map(|(name, it)| Some((&**name, it.as_str()?.into())));
            fields(about.into_iter().chain(settings)) + &last_hours(&detail.series)
        })
    }
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let delete = |dry_run| DeleteMonitor { name: self.name.clone(), dry_run };
        self.confirm.delete(admin, "monitor", &self.name, delete).await
    }
}

fn standing(monitor: &Monitor) -> String {
    match (&monitor.raised, monitor.learning_left) {
        (Some(raised), _) => format!("raised at {}: {}", raised.since, raised.message),
        (None, Some(left)) => format!("{}; {} to go", monitor.state, rough_span(left.0 / 1000)),
        (None, None) => monitor.state.to_string(),
    }
}

fn last_hours(series: &[MonitorHour]) -> String {
    let ended = &series[..series.partition_point(|hour| hour.actual.is_some())];
    let cells = |hour: &MonitorHour| {
        let note = [(hour.outage, "outage"), (hour.excused, "excused")].into_iter().find(|it| it.0);
        let counts = [hour.expected, hour.actual, hour.failures].map(optional);
        [&[hour.start.to_string()][..], &counts, &[optional(note.map(|it| it.1))]].concat()
    };
    if ended.is_empty() {
        return String::new();
    }
    let rows = ended[ended.len().saturating_sub(HOURS_SHOWN)..].iter().map(cells);
    "\n".to_owned() + &Table::new(&["hour", "expected", "actual", "failed", "note"]).page(rows)
}

impl Row for Monitor {
    const HEADER: &[&str] = &["monitor", "kind", "bot", "queue", "state"];

    fn cells(&self) -> Vec<String> {
        let MonitorDefinition { kind, bot, queue, .. } = &self.monitor;
        let (bot, queue) = (optional(bot.as_ref()), optional(queue.as_ref()));
        vec![self.name.clone(), kind.to_string(), bot, queue, shorten(&standing(self), 120)]
    }
}
