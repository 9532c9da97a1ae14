//! `botq admin event`.

use anyhow::Result;
use botq_protocol::Span;
use botq_protocol::admin::{EmitEvent, Event, ListEvents, SendCommand};
use serde_json::{Map, Value};

use super::listing::{Listing, Row};
use super::{Admin, name_and_value};
use crate::cli::output::{note, print};
use crate::cli::table::{Table, shorten};
use crate::cli::text::{count, json_line, optional};

super::commands! {
    /// List past events, newest first
    List(List),
    /// Print events as they happen
    Follow(Follow),
    /// Write a custom event
    Emit(Emit),
    /// Send a remote command, for rules to act on
    #[command(name = "command")]
    Remote(Message),
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Such as queue_stopped; commas mean "or"
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<String>,
    #[arg(long)]
    queue: Option<String>,
    /// The user, token, bot or rule:NAME that caused it
    #[arg(long)]
    actor: Option<String>,
    /// The name or id of what it happened to
    #[arg(long)]
    subject: Option<String>,
    /// Part of the actor, the subject or a detail, in any case
    #[arg(long)]
    text: Option<String>,
    /// Such as today, 'last 2 hours' or '>2027-03-01, <today'
    #[arg(long, value_name = "WHEN")]
    time: Option<String>,
}

#[derive(clap::Args)]
pub struct List {
    /// Oldest first, from the event after this id. 0 starts at the first
    #[arg(long, value_name = "ID")]
    after: Option<u64>,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Args)]
pub struct Follow {
    /// Start with the event after this id [default: the next one]
    #[arg(long, value_name = "ID")]
    after: Option<u64>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(clap::Args)]
pub struct Emit {
    #[command(flatten)]
    message: Message,
    /// Show the event to those who see this queue
    #[arg(long)]
    queue: Option<String>,
}

#[derive(clap::Args)]
pub struct Message {
    /// The event's subject
    name: String,
    /// Can be repeated
    #[arg(long = "detail", value_name = "NAME=VALUE", value_parser = name_and_value)]
    details: Vec<(String, String)>,
}

impl Filters {
    fn into_call(self) -> ListEvents {
        let Self { kind, queue, actor, subject, text, time } = self;
        let time_zone = super::filter::own_time_zone();
        ListEvents { kind, queue, actor, subject, text, time, time_zone, ..ListEvents::default() }
    }
}

fn warn_of(missed: u64) {
    if missed > 0 {
        note(format!("The broker has already deleted {} after that id.", count(missed, "event")));
    }
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let list = ListEvents { newest_first: self.after.is_none(), ..self.filters.into_call() };
        let fetch = async |cursor: Option<String>, wanted: usize| {
            let cursor = cursor.or(self.after.map(|id| id.to_string()));
            let limit = Some(wanted.min(1000) as u32);
            let page = admin.client.call(ListEvents { cursor, limit, ..list.clone() }).await?;
            warn_of(page.missed);
            Ok((page.events, page.next))
        };
        self.listing.print(admin.output, "No event matches.", fetch).await
    }
}

impl Follow {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let newest = ListEvents { newest_first: true, limit: Some(1), ..ListEvents::default() };
        let mut cursor = match self.after {
            Some(id) => id.to_string(),
            None => admin.client.call(newest).await?.latest.to_string(),
        };
        let (wait, limit) = (Some(Span::seconds(30)), Some(1000));
        let list = ListEvents { wait, limit, ..self.filters.into_call() };
        let mut table = Table::new(Event::HEADER);
        loop {
            let page =
                admin.client.call(ListEvents { cursor: Some(cursor), ..list.clone() }).await?;
            warn_of(page.missed);
            if admin.output.json {
                print(&page.events.iter().map(json_line).collect::<Result<String, _>>()?)?;
            } else if !page.events.is_empty() {
                print(&table.page(page.events.iter().map(Row::cells)))?;
            }
            cursor = page.next.unwrap_or_else(|| page.latest.to_string());
        }
    }
}

impl Message {
    fn details(&self) -> Map<String, Value> {
        self.details.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect()
    }

    pub async fn run(self, admin: &Admin) -> Result<()> {
        let line = format!("sent command {}", self.name);
        let send = SendCommand { details: self.details(), name: self.name };
        admin.output.outcome(&admin.client.call(send).await?, &line)
    }
}

impl Emit {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { message, queue } = self;
        let line = format!("wrote event {}", message.name);
        let emit = EmitEvent { details: message.details(), name: message.name, queue };
        admin.output.outcome(&admin.client.call(emit).await?, &line)
    }
}

impl Row for Event {
    const HEADER: &[&str] = &["id", "time", "type", "actor", "queue", "subject", "details"];

    fn cells(&self) -> Vec<String> {
        let details: Vec<_> =
            self.details.iter().map(|(name, value)| format!("{name}={value}")).collect();
        vec![
            self.id.to_string(),
            self.time.to_string(),
            self.kind.to_string(),
            self.actor.clone(),
            optional(self.queue.as_ref()),
            self.subject.clone(),
            shorten(&details.join(" "), 160),
        ]
    }
}
