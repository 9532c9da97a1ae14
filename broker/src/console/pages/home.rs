//! All queues, worst first.

use std::cmp::Reverse;

use botq_protocol::admin::*;
use botq_protocol::{Refusal, State};
use futures_util::future::join_all;
use maud::{Markup, html};

use super::queue::Condition;
use super::queue::statistics::Course;
use crate::console::Visit;
use crate::console::kit::*;

const MINUTES_CHARTED: usize = 30;
const STATES: [State; 6] = [
    State::Pending,
    State::Deferred,
    State::Locked,
    State::Review,
    State::Failed,
    State::Completed,
];

/// What ranks a queue. The least is the worst.
type Rank = (Condition, Reverse<(u64, u64)>);

fn rank(queue: &QueueInfo) -> Rank {
    // In whole minutes, so that healthy queues do not trade places at each update.
    let wait = queue.oldest_pending_seconds as u64 / 60;
    (Condition::of(queue), Reverse((queue.counts.failed + queue.counts.review, wait)))
}

pub async fn all_queues(visit: &Visit) -> Result<Vec<QueueInfo>, Refusal> {
    let (mut queues, mut cursor) = (Vec::new(), None);
    while visit.may::<ListQueues>(None) {
        let page = visit.call(ListQueues { cursor }).await?;
        queues.extend(page.queues);
        cursor = page.next;
        if cursor.is_none() {
            break;
        }
    }
    Ok(queues)
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let all = all_queues(&visit).await?;
    let (here, may_create) = (&visit.here, visit.may::<CreateQueue>(None));
    let create = html! { @if may_create { a.button.primary href=(Link::to("/new-queue")) { (icon("plus")) "New queue" } } };
    let page = Page::new("Queues").live();
    if all.is_empty() {
        let advice = if may_create {
            "Make a queue, then upload a file or let a bot add items."
        } else {
            "Ask an admin for a role on a queue."
        };
        return Ok(page.body(
            html! { section.card { (empty("No queues yet", html! { p { (advice) } (create) })) } },
        ));
    }
    let wanted = here.get("name").unwrap_or_default().trim().to_lowercase();
    let mut queues: Vec<_> =
        all.iter().filter(|queue| queue.name.to_lowercase().contains(&wanted)).collect();
    let is_by_name = here.get("order") == Some("name");
    if !is_by_name {
        queues.sort_by_cached_key(|queue| rank(queue));
    }
    let (queues, next) = visit.page_of(&queues)?;
    let mut asked = Vec::new();
    for queue in queues {
        asked.push(visit.call(GetStatistics { queue: queue.name.clone(), period: None }));
    }
    // A queue that has just been deleted has none.
    let rows = queues.iter().zip(join_all(asked).await);
    let rows = html! { @for (queue, statistics) in rows { (row(queue, &statistics.unwrap_or_default())) } };
    let headings = [
        "Queue",
        "Status",
        "#Pending",
        "#Deferred",
        "#Locked",
        "#Review",
        "#Failed",
        "#Completed",
        "#Oldest wait",
        "#In/min",
        "#Done/min",
        "Last 30 minutes",
    ];
    let first = here.without("cursor");
    Ok(page.summary(summary(&all)).tools(create).body(html! {
        (totals(&all))
        section.card.queues {
            header {
                form.search { (icon("search")) (search_field(here, "name", "Find a queue")) (hidden_fields(&first.without("name"))) }
                nav.switch aria-label="Order" {
                    (tab(&first.without("order"), !is_by_name, "Worst first"))
                    (tab(&first.with("order", "name"), is_by_name, "By name"))
                }
            }
            @if queues.is_empty() {
                (empty("No queue has such a name", html! { a href=(Link::to("")) { "Show all queues" } }))
            } @else { (table(&headings, rows)) }
            (page_footer(here, next.as_deref()))
        }
    }))
}

fn summary(queues: &[QueueInfo]) -> String {
    let troubled = queues.iter().filter(|queue| Condition::of(queue) < Condition::Paused).count();
    let all = counted(queues.len() as u64, "queue");
    match troubled {
        0 => format!("{all}. None needs attention."),
        1 => format!("{all}. One needs attention."),
        _ => format!("{all}. {} need attention.", number(troubled as u64)),
    }
}

fn totals(queues: &[QueueInfo]) -> Markup {
    html! { div.figures.thirds { @for state in STATES {
        @let counts = queues.iter().map(|queue| queue.counts[state]).filter(|&count| count > 0);
        @let total = html! { a href=(Link::to("/search").with("state", state)) { (number(counts.clone().sum())) } };
        @let note = match counts.count() { 0 => "in no queue".into(), count => format!("in {}", counted(count as u64, "queue")) };
        (figure(state, &title(state), total, note))
    } } }
}

fn row(queue: &QueueInfo, statistics: &Statistics) -> Markup {
    let (link, rates) = (Link::queue(&queue.name), &statistics.per_minute);
    let done = rates.completed + rates.failed;
    html! { tr #{ "queue-" (queue.name) } {
        td {
            a.subject href=(link) { (clipped(&queue.name)) }
            small { (clipped(&queue.settings.description)) }
        }
        td { (Condition::badges(queue)) }
        @for state in STATES {
            td.number.wide[matches!(state, State::Deferred | State::Review | State::Completed)] data-label=(title(state)) {
                (count_link(&link, &queue.counts, state))
            }
        }
        td.number data-label="Oldest wait" {
            @if queue.counts.pending > 0 { (duration(queue.oldest_pending_seconds)) } @else { span.count.zero { "–" } }
        }
        @for value in [rates.added, done] { td.number.wide { span.count.zero[value == 0.0] { (rate(value)) } } }
        td.wide { (Course::new(statistics, Period::Minute, MINUTES_CHARTED).finished().small()) }
    } }
}
