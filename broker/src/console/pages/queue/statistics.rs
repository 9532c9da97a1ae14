//! The figures of a queue or a batch, and their course over time.

use botq_protocol::admin::*;
use botq_protocol::{FailureKind, Refusal, Span, State, Time};
use maud::{Markup, html};

use crate::console::Visit;
use crate::console::kit::*;

/// Each period up to now, the quiet ones included.
pub struct Course {
    start: Time,
    step: Span,
    points: Vec<(Totals, Counts)>,
}

impl Course {
    pub fn new(statistics: &Statistics, period: Period, length: usize) -> Self {
        let step = period.length();
        let millis = step.0 as i64;
        let start = Time((Time::now().0 / millis + 1 - length as i64) * millis);
        let point = |index: usize| {
            let time = start + Span(step.0 * index as u64);
            let last = statistics.course.iter().rfind(|point| point.start <= time);
            let totals = last.filter(|point| point.start == time).map(|point| point.totals);
            (totals.unwrap_or_default(), last.map(|point| point.counts).unwrap_or_default())
        };
        Self { start, step, points: (0..length).map(point).collect() }
    }

    fn series(&self, name: &'static str, tone: Tone, value: fn(&Totals, &Counts) -> u64) -> Series {
        Series {
            name,
            tone,
            values: self.points.iter().map(|(totals, counts)| value(totals, counts)).collect(),
        }
    }

    fn chart(&self, series: Vec<Series>) -> Chart {
        Chart { start: self.start, step: self.step, series }
    }

    pub fn finished(&self) -> Chart {
        self.chart(vec![
            self.series("completed", Tone::Good, |totals, _| totals.completed + totals.resolved),
            self.series("failed", Tone::Bad, |totals, _| totals.failed),
        ])
    }

    fn added(&self) -> Chart {
        self.chart(vec![self.series("added", Tone::Waiting, |totals, _| totals.added)])
    }

    fn unfinished(&self) -> Chart {
        self.chart(vec![
            self.series("pending", Tone::Waiting, |_, counts| counts.pending),
            self.series("deferred", Tone::Later, |_, counts| counts.deferred),
            self.series("locked", Tone::Busy, |_, counts| counts.locked),
            self.series("in review", Tone::Warning, |_, counts| counts.review),
        ])
    }
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let (queue, period) = (super::find(&visit).await?, visit.query("period")?);
    let statistics = visit.call(GetStatistics { queue: queue.name.clone(), period }).await?;
    let bots = html! { @for bot in &queue.bots { tr { td { (bot.name) } td.soft { (relative(bot.last_seen)) } } } };
    let bots = match queue.bots.len() {
        0 => empty(
            "No bot is on this queue",
            html! { p { "Start one, for example with " code { "botq work" } "." } },
        ),
        _ => table(&["Name", "Last seen"], bots),
    };
    let sections =
        sections(&visit.here, &statistics, period.unwrap_or_default(), &Link::queue(&queue.name));
    let page = super::head(&visit, &queue).live().body(sections);
    Ok(page.body(super::tallies::show(&queue, &statistics)).body(card("Bots", "", bots)))
}

/// `items` is the list of the items that are counted.
pub fn sections(here: &Link, statistics: &Statistics, period: Period, items: &Link) -> Markup {
    let Statistics { counts, totals, per_minute, .. } = statistics;
    let periods = [
        (Period::Minute, 60, "1 hour"),
        (Period::Hour, 48, "2 days"),
        (Period::Day, 90, "90 days"),
    ];
    let course = Course::new(statistics, period, periods[period as usize].1);
    let switch = html! { nav.switch aria-label="Period" {
        @for (other, _, label) in periods { (tab(&here.with("period", other), other == period, label)) }
    } };
    let or_none = |seconds: Option<f64>| seconds.map_or("–".into(), duration);
    let in_all = |total| format!("{} in all", number(total));
    html! {
        div.figures {
            (figure(Tone::Waiting, "Added a minute", rate(per_minute.added), in_all(totals.added)))
            (figure(Tone::Good, "Completed a minute", rate(per_minute.completed), in_all(totals.completed + totals.resolved)))
            (figure(Tone::Bad, "Failed a minute", rate(per_minute.failed), in_all(totals.failed)))
            (figure(Tone::Warning, "Oldest wait", or_none((counts.pending > 0).then_some(statistics.oldest_pending_seconds)), format!("{} pending", number(counts.pending))))
            (figure(Tone::Busy, "Held so far", or_none((counts.locked > 0).then_some(statistics.held_seconds)), format!("{} locked", number(counts.locked))))
            (figure(Tone::Later, "Time to clear", or_none(statistics.seconds_to_clear), "at this pace"))
        }
        (card(&format!("Finished each {period}"), switch, course.finished().full()))
        div.halves {
            (card(&format!("Added each {period}"), "", course.added().full()))
            (card("Unfinished", "", course.unfinished().full()))
        }
        div #failures { (card("Failures by reason", html! { small { "Each failed attempt counts, retried or not" } }, failures(statistics, items))) }
        @if !statistics.work.is_empty() { (card("Work time by outcome", "", work(statistics))) }
    }
}

fn failures(statistics: &Statistics, items: &Link) -> Markup {
    if statistics.totals.failures == 0 {
        return empty("Nothing has failed", "Failures are grouped here by their reason.");
    }
    table(
        &["Reason", "Kind", "Share", "#Failures", "Last", ""],
        html! {
            @for group in &statistics.failures {
                // `#` stands for numbers, which the filter cannot match.
                @let part = group.reason.split(['#', '…']).max_by_key(|part| part.len()).unwrap_or_default();
                @let (link, tone) = (items.with("reason", part.trim()), if group.kind == FailureKind::System { Tone::Bad } else { Tone::Warning });
                tr {
                    td.prose { a.subject href=(link.with("state", "all")) { (group.reason) } }
                    td { (badge(tone, title(group.kind))) }
                    td { (shares(statistics.totals.failures, [(tone, group.count)])) }
                    td.number { (number(group.count)) }
                    td.soft { (relative(group.last)) }
                    td.number { a href=(link.with("state", State::Failed).with("kind", group.kind)) { "Still failed" } }
                }
            }
            @if statistics.other_failures > 0 { tr { td.soft colspan="3" { "Rarer reasons" } td.number { (number(statistics.other_failures)) } td colspan="2" {} } }
        },
    )
}

fn work(statistics: &Statistics) -> Markup {
    table(
        &["Outcome", "#Locks", "#Mean", "#Median", "#90% within", "#99% within"],
        html! {
            @for (outcome, time) in &statistics.work { tr {
                td { (title(outcome)) }
                td.number { (number(time.count)) }
                @for seconds in [time.mean_seconds, time.p50_seconds, time.p90_seconds, time.p99_seconds] { td.number { (duration(seconds)) } }
            } }
        },
    )
}
