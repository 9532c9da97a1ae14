//! A queue's pages, and the head that they share.

pub mod batches;
mod browse;
mod columns;
pub mod items;
pub mod settings;
pub mod statistics;
mod steps;
mod tallies;
mod toolbar;
pub mod upload;

use botq_protocol::admin::*;
use botq_protocol::{Priority, Refusal};
use maud::{Markup, html};

use crate::console::Visit;
use crate::console::kit::*;

/// The worst comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    Stopped,
    Failures,
    Review,
    NoBot,
    Paused,
    Working,
    Idle,
}

impl Condition {
    pub fn of(queue: &QueueInfo) -> Self {
        let Counts { pending, locked, review, failed, .. } = queue.counts;
        let holding = [
            (queue.stopped.is_some(), Self::Stopped),
            (failed > 0, Self::Failures),
            (review > 0, Self::Review),
            (queue.paused, Self::Paused),
            (pending > 0 && locked == 0 && queue.bots.is_empty(), Self::NoBot),
            (pending + locked > 0 || !queue.bots.is_empty(), Self::Working),
        ];
        holding.into_iter().find(|(holds, _)| *holds).map_or(Self::Idle, |(_, condition)| condition)
    }

    pub fn badges(queue: &QueueInfo) -> Markup {
        let condition = Self::of(queue);
        html! {
            (condition.badge())
            @if queue.paused && condition != Self::Paused { " " (Self::Paused.badge()) }
        }
    }

    fn badge(self) -> Markup {
        match self {
            Self::Stopped => badge(Tone::Bad, "Stopped"),
            Self::Failures => badge(Tone::Bad, "Failures"),
            Self::Review => badge(Tone::Warning, "To review"),
            Self::NoBot => badge(Tone::Warning, "No bot"),
            Self::Paused => badge(Tone::Later, "Paused"),
            Self::Working => badge(Tone::Good, "Working"),
            Self::Idle => badge(Tone::Plain, "Idle"),
        }
    }
}

/// The queue that the address names.
async fn find(visit: &Visit) -> Result<QueueInfo, Refusal> {
    visit.call(GetQueue { queue: visit.part("queue")? }).await
}

/// A page below a queue's tabs.
fn subpage(title: impl ToString, queue: &str) -> Page {
    Page::new(title).under("Queues", Link::to("")).under(queue, Link::queue(queue))
}

/// The page of one of a queue's tabs.
fn head(visit: &Visit, queue: &QueueInfo) -> Page {
    let (name, link) = (Some(&*queue.name), Link::queue(&queue.name));
    let until = Field::new(Kind::When, "until", "Until").example("2h, or 2027-03-09 14:30");
    let pause = visit
        .form::<PauseQueue>(name)
        .explain("Bots get no more items. They can finish those that they hold, and items can still be added.")
        .field(until.hint("Until somebody resumes it, if empty."))
        .done("Paused.");
    let tools = html! {
        @if queue.stopped.is_some() { (visit.form::<ReopenQueue>(name).class("primary").done("Reopened.").button("Reopen")) }
        @if queue.paused { (visit.form::<ResumeQueue>(name).icon("play").done("Resumed.").button("Resume")) }
        @else { (pause.icon("pause").dialog("Pause", "Pause the queue", "Pause")) }
        @if visit.may::<StartImport>(name) {
            (add_item(&queue.name))
            a.button href=(link.join("upload")) { (icon("upload")) "Upload" }
        }
    };
    let page =
        Page::new(&queue.name).under("Queues", Link::to("")).summary(&queue.settings.description);
    page.badges(Condition::badges(queue)).tools(tools).body(html! {
        @if let Some(stopped) = &queue.stopped { (notice(Tone::Bad, html! {
            h2 { "Emergency stop, " (relative(stopped.since)) }
            p { (stopped.message) }
            "Bots get no items until the queue is reopened."
            @if let Some(from) = stopped.trial_from { " One item is let through from " (exact(from)) "." }
        })) }
        @if let Some(until) = queue.paused_until.filter(|_| queue.paused) {
            (notice(Tone::Later, html! { "Paused until " (exact(until)) "." }))
        }
        nav.tabs aria-label="Queue" {
            (tab(&link, visit.here.path().split('/').count() == 4, "Items"))
            @for page in ["statistics", "batches", "settings"] {
                (tab(&link.join(page), visit.here.path().split('/').nth(4) == Some(page), title(page)))
            }
        }
    })
}

fn add_item(queue: &str) -> Markup {
    Form::post("/v1/queues/{queue}/items")
        .with("queue", queue)
        .field(Field::new(Kind::Json, "items.0.data", "Data").example(r#"{"amount": 2455.00}"#).hint("JSON, stored exactly as you type it.").required())
        .field(html! { div.fields {
            (Field::text("items.0.key", "Key"))
            (Field::choice("items.0.priority", "Priority", Priority::ALL).value(Priority::Normal))
            (Field::new(Kind::List, "items.0.tags", "Tags").example("urgent, region:eu"))
            (Field::new(Kind::When, "items.0.defer", "Not before").example("2h, or 2027-03-09 14:30"))
            (Field::new(Kind::When, "items.0.due", "Due").hint("Marked late if unfinished then."))
            (Field::new(Kind::When, "items.0.expires", "Expires").hint("Cancelled if unworked then."))
            (Field::text("items.0.group", "Group").hint("Its items run one at a time."))
        } })
        .done("The item is in the queue.")
        .icon("plus")
        .dialog("Add item", "Add an item", "Add")
}

/// The entries of a menu that download `export` in each format.
fn downloads(heading: &str, export: &Link) -> Markup {
    html! {
        small { (heading) }
        a href=(export.with("format", "xlsx")) { "Excel" }
        a href=(export.with("format", "csv").with("bom", true)) { "CSV" }
        a href=(export.with("format", "jsonl")) { "JSON Lines" }
    }
}
