//! What bots have reported in a queue, and what people have judged and run again.

use botq_protocol::State;
use botq_protocol::admin::{QueueInfo, ReprocessCounts, SampleCounts, Statistics};
use maud::{Markup, html};

use crate::console::kit::*;

/// A queue gets only the cards that it has a use for.
pub fn show(queue: &QueueInfo, statistics: &Statistics) -> Markup {
    let cards = html! {
        @if !statistics.reports.is_empty() { (card("Reports", "", reports(statistics))) }
        @if statistics.samples.taken > 0 { (samples(&queue.name, statistics.samples)) }
        @if queue.reprocessing.failed > 0 { (reprocessing(&queue.name, queue.reprocessing)) }
        @if statistics.refused_follow_ups + queue.follow_ups_waiting > 0 {
            (card("Follow-ups", "", html! { dl.facts {
                (fact("On their way", number(queue.follow_ups_waiting)))
                (fact("Refused by their queues", number(statistics.refused_follow_ups)))
            } }))
        }
    };
    html! { @if !cards.0.is_empty() { div.tallies { (cards) } } }
}

fn row(label: Markup, tone: Tone, count: u64, whole: u64) -> Markup {
    html! { tr { td.prose { (label) } td.slim { (shares(whole, [(tone, count)])) } td.number.slim { (number(count)) } } }
}

fn reports(statistics: &Statistics) -> Markup {
    let most = statistics.reports.values().copied().fold(statistics.other_reports, u64::max);
    let rows = html! {
        @for (name, count) in &statistics.reports { (row(html! { (name) }, Tone::Waiting, *count, most)) }
        @if statistics.other_reports > 0 { (row(html! { span.soft { "Further names" } }, Tone::Plain, statistics.other_reports, most)) }
    };
    table(&["Name", "", "#Items"], rows)
}

fn samples(queue: &str, SampleCounts { taken, right, wrong }: SampleCounts) -> Markup {
    let inbox = Link::to("/review").with("queue", queue).with("kind", "sample");
    let rows = html! {
        (row(html! { "Taken" }, Tone::Plain, taken, taken))
        (row(html! { "Judged right" }, Tone::Good, right, taken))
        (row(html! { "Judged wrong" }, Tone::Bad, wrong, taken))
    };
    card(
        "Samples",
        html! { a.button.small href=(inbox) { "Review them" } },
        table(&["Verdict", "", "#Items"], rows),
    )
}

fn reprocessing(queue: &str, counts: ReprocessCounts) -> Markup {
    let (ReprocessCounts { failed, reprocessed, unresolved }, items) = (counts, Link::queue(queue));
    let rows = html! {
        (row(html! { "Failed, now or earlier" }, Tone::Plain, failed, failed))
        (row(html! { a href=(items.with("reprocessed", true)) { "Reprocessed" } }, Tone::Later, reprocessed, failed))
        (row(html! { a href=(items.with("state", State::Failed)) { "Unresolved" } }, Tone::Bad, unresolved, failed))
    };
    card("Reprocessing", "", table(&["Originals", "", "#Items"], rows))
}
