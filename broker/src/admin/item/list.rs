use anyhow::Result;
use botq_protocol::State;
use botq_protocol::admin::{ItemInfo, ListItems};

use super::scope::Scope;
use super::{describe_bytes, describe_state};
use crate::admin::Admin;
use crate::admin::filter::FilterFlags;
use crate::admin::listing::Listing;
use crate::cli::table::shorten;
use crate::cli::text::{optional, rough_span};

const PAGE_ITEMS: usize = 1000;

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    scope: Scope,
    /// From the highest id down
    #[arg(long)]
    newest_first: bool,
    /// A row for each attempt, which the filters on work then judge by itself
    #[arg(long)]
    attempts: bool,
    /// Show each pending item's place in line, where 1 is next
    #[arg(long)]
    positions: bool,
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filter: FilterFlags,
}

type Column = (&'static str, fn(&ItemInfo) -> String);

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { newest_first, attempts, positions, .. } = self;
        let fetch = async |cursor, wanted: usize| {
            let (limit, filter) = (Some(wanted.min(PAGE_ITEMS) as u32), self.filter.to_filter());
            let queue = self.scope.queue.clone().unwrap_or_default();
            let list =
                ListItems { queue, limit, cursor, newest_first, attempts, positions, filter };
            let page = match self.scope.queue {
                Some(_) => admin.client.call(list).await?,
                None => admin.client.call(list.split().1).await?,
            };
            Ok((page.items, page.next))
        };
        let (header, cells): (Vec<_>, Vec<_>) = self.columns().into_iter().unzip();
        let cells = |item: &ItemInfo| cells.iter().map(|cell| cell(item)).collect();
        self.listing.print_as(admin.output, "No items match.", &header, cells, fetch).await
    }

    fn columns(&self) -> Vec<Column> {
        let (of_item, of_attempt) = (!self.attempts, self.attempts);
        let filter = self.filter.to_filter();
        let by_record =
            filter.source.or(filter.topic).or(filter.partition).or(filter.offset).is_some();
        let columns: [(bool, Column); _] = [
            (self.scope.queue.is_none(), ("queue", |item| optional(item.queue.as_ref()))),
            (true, ("id", |item| item.id.to_string())),
            (true, ("key", |item| shorten(item.key.as_deref().unwrap_or_default(), 40))),
            (of_item, ("state", state_and_step)),
            (of_attempt, ("state", |item| item.state.to_string())),
            (
                by_record,
                ("partition", |item| optional(item.record.as_ref().map(|it| it.partition))),
            ),
            (by_record, ("offset", |item| optional(item.record.as_ref().map(|it| it.offset)))),
            (self.positions, ("position", |item| optional(item.position))),
            (of_item, ("priority", |item| item.priority.to_string())),
            (true, ("attempt", |item| item.attempt.to_string())),
            (of_item, ("tags", |item| shorten(&item.tags.join("; "), 24))),
            (of_item, ("data", |item| shorten(&describe_bytes(&item.data, &item.data_base64), 48))),
            (of_attempt, ("bot", |item| optional(item.bot.as_ref()))),
            (of_attempt, ("started", |item| optional(item.started))),
            (of_attempt, ("worked", |item| rough_span(item.worked_seconds as u64))),
            (of_attempt, ("outcome", outcome)),
            (true, ("reason", reason)),
        ];
        columns.into_iter().filter(|(is_shown, _)| *is_shown).map(|(_, column)| column).collect()
    }
}

fn state_and_step(item: &ItemInfo) -> String {
    let step = item.step.as_ref().filter(|_| item.state != State::Completed);
    describe_state(item) + &optional(step.map(|step| format!(" at {step}")))
}

fn outcome(item: &ItemInfo) -> String {
    optional(item.history.first().and_then(|attempt| attempt.outcome.as_ref()))
}

fn reason(item: &ItemInfo) -> String {
    if let Some(reason) = item.review_reason.as_ref().filter(|_| item.history.is_empty()) {
        return shorten(reason, 60);
    }
    let is_outdated = item.state == State::Completed && item.history.is_empty();
    let failure = item.last_failure.as_ref().filter(|_| !is_outdated);
    // Programs end their error output with the line that matters.
    shorten(&optional(failure.and_then(|failure| failure.reason.lines().last())), 60)
}
