//! What the address of a queue's list asks for.

use botq_protocol::admin::{Filter, GetView, ListItems, QueueInfo};
use botq_protocol::{Refusal, State, limits};

use crate::console::Visit;
use crate::console::kit::Link;

pub const SIZES: [u32; 4] = [25, 50, 100, 500];
const USUAL_SIZE: u32 = 50;
/// Each other parameter is a filter.
const DISPLAY: [&str; 6] = ["cursor", "size", "order", "attempts", "columns", "column"];
/// In an address, each term of this filter is a parameter of its own, for its column's box.
const OF_FIELDS: &str = "data-has";
const FIELD_PREFIX: &str = "data.";

pub fn field_parameter(path: &str) -> String {
    format!("{FIELD_PREFIX}{path}")
}

pub struct Browse {
    pub queue: QueueInfo,
    /// The list's first page. It always names a state, so the default view does not come back.
    pub first: Link,
    /// If it has exactly one.
    pub state: Option<State>,
    /// Fields of the data.
    pub columns: Vec<String>,
    pub size: u32,
    pub is_newest_first: bool,
    pub is_by_attempt: bool,
}

impl Browse {
    pub async fn read(visit: &Visit, queue: QueueInfo) -> Result<Self, Refusal> {
        let mut first = visit.here.without("cursor");
        let is_unfiltered = first.pairs().all(|(name, _)| DISPLAY.contains(&name));
        if let Some(name) = queue.settings.default_view.clone().filter(|_| is_unfiltered) {
            // A view that was deleted must not bar the way to the queue.
            if let Ok(view) = visit.call(GetView { name }).await {
                first = with_filter(&first, &view.filter);
            }
        }
        if first.get("state").is_none() {
            first = first.with("state", "all");
        }
        let state = first.get("state").and_then(|state| state.parse().ok());
        let chosen = first.pairs().filter(|(name, _)| *name == "column").take(limits::COLUMNS);
        let chosen = chosen.map(|(_, field)| field.into()).collect();
        let is_chosen = first.get("columns").or(first.get("column")).is_some();
        let columns = if is_chosen { chosen } else { queue.settings.columns.clone() };
        let size = visit.query("size")?.unwrap_or(USUAL_SIZE).min(SIZES[SIZES.len() - 1]);
        let is_newest_first =
            first.get("order").map_or(state != Some(State::Pending), |order| order != "oldest");
        let is_by_attempt = first.get("attempts").is_some();
        Ok(Self { queue, first, state, columns, size, is_newest_first, is_by_attempt })
    }

    /// The name and text of each filter.
    pub fn given(&self) -> impl Iterator<Item = (&str, &str)> {
        self.first.pairs().filter(|&pair| !DISPLAY.contains(&pair.0) && pair != ("state", "all"))
    }

    /// As it is given, and so without the reader's zone.
    pub fn filter(&self) -> Result<Filter, Refusal> {
        let (mut filter, mut terms) = (Filter::default(), Vec::new());
        for (name, text) in self.given() {
            match name.strip_prefix(FIELD_PREFIX) {
                Some(path) => terms.push(format!("{path}={text}")),
                None if name == OF_FIELDS => terms.push(text.into()),
                None => filter = filter.with(name, text)?,
            }
        }
        if terms.is_empty() { Ok(filter) } else { filter.with(OF_FIELDS, terms.join(";")) }
    }

    pub fn request(&self, visit: &Visit) -> Result<ListItems, Refusal> {
        let mut filter = self.filter()?;
        filter.time_zone = filter.time_zone.or_else(|| visit.time_zone.clone());
        Ok(ListItems {
            queue: self.queue.name.clone(),
            limit: Some(self.size),
            cursor: visit.query("cursor")?,
            newest_first: self.is_newest_first,
            attempts: self.is_by_attempt,
            positions: self.state == Some(State::Pending),
            filter,
        })
    }

    /// The same display, with no filter.
    pub fn unfiltered(&self) -> Link {
        self.given()
            .fold(self.first.clone(), |link, (name, _)| link.without(name))
            .with("state", "all")
    }
}

/// A view is spelt out in the address, so that its filters show in their fields and can be changed.
pub fn with_filter(link: &Link, filter: &Filter) -> Link {
    let link = filter.given().fold(link.clone(), |link, (name, text)| link.with(name, text));
    let link = filter.time_zone.iter().fold(link, |link, zone| link.with("time_zone", zone));
    filter.date_order.iter().fold(link, |link, order| link.with("date_order", order))
}
