//! `botq admin source`.

use anyhow::Result;
use botq_protocol::admin::{
    DeleteSource, GetSource, ListPassedOver, ListSources, PassedOver, SaveSource, Source,
    SourceDefinition, SourceFormat, SourcePartition, SourceStart, SourceStatus, StartSource,
    StopSource,
};

use super::Admin;
use super::confirm::Confirm;
use super::listing::{Listing, Row};
use crate::cli::table::{fields, section};
use crate::cli::text::optional;

super::commands! {
    /// Make a source and start it, or replace the settings of the one that has this name
    Save(Save),
    /// List the sources and how they stand
    List(List),
    /// Show a source, with its place in each partition. `item list --source` lists its records
    Show(Show),
    /// Start a source that is inactive or in error
    Start(Start),
    /// Stop a source. It keeps its offsets
    Stop(Stop),
    /// List the latest records that its filter has passed over
    PassedOver(Passed),
    /// Forget a source and its offsets. Its items stay
    Delete(Delete),
}

#[derive(clap::Args)]
pub struct Save {
    name: String,
    /// The name of a table [kafka.NAME] in the broker's configuration file
    #[arg(long)]
    connection: String,
    /// The Kafka topic to read
    #[arg(long)]
    topic: String,
    /// The queue to add to
    #[arg(long)]
    queue: String,
    /// Where a new source begins: earliest, latest, a time, or offsets such as 0:120,1:88
    #[arg(long, value_name = "WHERE", default_value_t)]
    start: SourceStart,
    /// What a value must be: json, text or bytes
    #[arg(long, default_value_t)]
    format: SourceFormat,
    /// Pass over the records that do not fit, as in 'header.type=order; data.city!=Graz|Linz'
    #[arg(long, value_name = "TERMS")]
    filter: Option<String>,
    /// Wait while the queue has this many pending and deferred items
    #[arg(long, value_name = "N", default_value_t = SourceDefinition::default().max_waiting)]
    max_waiting: u64,
    /// Give each item a header of this name, with TOPIC/PARTITION/OFFSET
    #[arg(long, value_name = "NAME")]
    record_header: Option<String>,
    /// Check it, and save nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(clap::Args)]
pub struct List {
    /// Only this queue's
    #[arg(long)]
    queue: Option<String>,
    /// Only those that use this connection
    #[arg(long)]
    connection: Option<String>,
    /// active, inactive or error
    #[arg(long)]
    status: Option<SourceStatus>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub struct Show {
    name: String,
}

#[derive(clap::Args)]
pub struct Start {
    name: String,
    /// Go on from earliest, latest, a time, or offsets such as 0:120. What is read again is added again
    #[arg(long, value_name = "WHERE")]
    from: Option<SourceStart>,
    /// Where Kafka has deleted unread records, go on with the oldest that it has
    #[arg(long, conflicts_with = "from")]
    skip_lost: bool,
}

#[derive(clap::Args)]
pub struct Stop {
    name: String,
}

#[derive(clap::Args)]
pub struct Passed {
    name: String,
    /// Only this partition's
    #[arg(long, value_name = "N")]
    partition: Option<u32>,
    /// Such as 120 or '>=100, <200'
    #[arg(long, value_name = "BOUNDS")]
    offset: Option<String>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub struct Delete {
    name: String,
    #[command(flatten)]
    confirm: Confirm,
}

impl Save {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let source = SourceDefinition {
            connection: self.connection,
            topic: self.topic,
            queue: self.queue,
            start: self.start,
            format: self.format,
            filter: self.filter,
            max_waiting: self.max_waiting,
            record_header: self.record_header,
        };
        let saved = admin
            .client
            .call(SaveSource { name: self.name, source, dry_run: self.dry_run })
            .await?;
        let verb = if self.dry_run { "would be" } else { "is" };
        let line = format!("source {} {verb} saved; its status is {}", saved.name, saved.status);
        admin.output.outcome(&saved, &line)
    }
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let (queue, connection) = (self.queue.clone(), self.connection.clone());
            let list = ListSources { queue, connection, status: self.status, cursor };
            let page = admin.client.call(list).await?;
            Ok((page.sources, page.next))
        };
        let if_empty = "No sources match. `botq admin source save --help` tells how to make one.";
        self.listing.print(admin.output, if_empty, fetch).await
    }
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        admin.output.object(&admin.client.call(GetSource { name: self.name }).await?, render)
    }
}

impl Start {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { name, from, skip_lost } = self;
        let source = admin.client.call(StartSource { name, from, skip_lost }).await?;
        admin.output.outcome(&source, &format!("source {} is {}", source.name, source.status))
    }
}

impl Stop {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let source = admin.client.call(StopSource { name: self.name }).await?;
        admin.output.outcome(&source, &format!("source {} is {}", source.name, source.status))
    }
}

impl Passed {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let (name, offset) = (self.name.clone(), self.offset.clone());
            let list = ListPassedOver { name, partition: self.partition, offset, cursor };
            let page = admin.client.call(list).await?;
            Ok((page.records, page.next))
        };
        self.listing.print(admin.output, "No passed-over records match.", fetch).await
    }
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let delete = |dry_run| DeleteSource { name: self.name.clone(), dry_run };
        self.confirm.delete(admin, "source", &self.name, delete).await
    }
}

fn standing(source: &Source) -> String {
    let note = match (&source.error, &source.retrying, source.held_back) {
        (Some(error), ..) => error.code.to_string(),
        (_, Some(_), _) => "retrying".into(),
        (.., Some(held)) => held.to_string(),
        _ if source.status == SourceStatus::Active && source.items.unresolved > 0 => {
            "with failures".into()
        }
        _ => return source.status.to_string(),
    };
    format!("{} ({note})", source.status)
}

fn render(it: &Source) -> String {
    let (source, records, items) = (&it.source, it.records, it.items);
    let lag = it.lag.zip(it.lag_seen).map(|(lag, seen)| format!("{lag}, as of {seen}"));
    let about = fields([
        ("name", it.name.clone()),
        ("status", standing(it)),
        ("error", optional(it.error.as_ref().map(|error| &error.message))),
        ("retrying", optional(it.retrying.as_ref())),
        ("changed", format!("{} by {}", it.changed, it.changed_by)),
        ("connection", source.connection.clone()),
        ("topic", source.topic.clone()),
        ("queue", source.queue.clone()),
        ("start", source.start.to_string()),
        ("format", source.format.to_string()),
        ("filter", optional(source.filter.as_ref())),
        ("max waiting", source.max_waiting.to_string()),
        ("record header", optional(source.record_header.as_ref())),
        ("lag", optional(lag)),
        ("added", format!("{}, of which {} rejected", records.added, records.rejected)),
        ("passed over", records.passed_over.to_string()),
        ("lost", records.lost.to_string()),
        ("failed", format!("{}, of which {} unresolved", items.failed, items.unresolved)),
        ("reprocessed", items.reprocessed.to_string()),
    ]);
    let cells = |it: &SourcePartition| {
        vec![it.partition.to_string(), it.next.to_string(), optional(it.lag)]
    };
    about + &section(&["partition", "next offset", "lag"], it.partitions.iter().map(cells))
}

impl Row for Source {
    const HEADER: &[&str] =
        &["source", "connection", "topic", "queue", "status", "lag", "failed", "reprocessed"];

    fn cells(&self) -> Vec<String> {
        let SourceDefinition { connection, topic, queue, .. } = self.source.clone();
        let counts =
            [self.lag, Some(self.items.failed), Some(self.items.reprocessed)].map(optional);
        [&[self.name.clone(), connection, topic, queue, standing(self)][..], &counts].concat()
    }
}

impl Row for PassedOver {
    const HEADER: &[&str] = &["partition", "offset", "read", "by term"];

    fn cells(&self) -> Vec<String> {
        let Self { partition, offset, at, term } = self;
        vec![partition.to_string(), offset.to_string(), at.to_string(), term.to_string()]
    }
}
