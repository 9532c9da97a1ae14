//! Statistics as people read them.

use botq_protocol::Span;
use botq_protocol::admin::{CoursePoint, SampleCounts, Statistics, Totals};

use super::describe_counts;
use crate::cli::table::{fields, section, shorten};
use crate::cli::text::{optional, rough_span};

/// Without the course.
pub fn render(statistics: &Statistics) -> String {
    let Statistics { counts, totals, per_minute, .. } = statistics;
    let held = (counts.locked > 0).then(|| {
        let all = statistics.held_seconds;
        format!("{} in all, {} each", seconds(all), seconds(all / counts.locked as f64))
    });
    let rates = format!(
        "{:.1} added, {:.1} completed, {:.1} failed",
        per_minute.added, per_minute.completed, per_minute.failed
    );
    let oldest = (counts.pending > 0).then(|| seconds(statistics.oldest_pending_seconds));
    let to_clear = statistics.seconds_to_clear.map(|left| rough_span(left.ceil() as u64));
    let SampleCounts { taken, right, wrong } = statistics.samples;
    let samples = (taken > 0).then(|| format!("{taken} taken, {right} right, {wrong} wrong"));
    let mut text = fields([
        ("items", describe_counts(counts)),
        ("totals", describe_totals(totals)),
        ("oldest pending", optional(oldest)),
        ("held so far", optional(held)),
        ("samples", optional(samples)),
        ("refused follow-ups", optional(Some(statistics.refused_follow_ups).filter(|&n| n > 0))),
        ("per minute", rates),
        ("time to clear", to_clear.unwrap_or("unknown: nothing has finished lately".into())),
    ]);
    let work = statistics.work.iter().map(|(outcome, time)| {
        let times = [time.mean_seconds, time.p50_seconds, time.p90_seconds, time.p99_seconds];
        [outcome.clone(), time.count.to_string()].into_iter().chain(times.map(seconds)).collect()
    });
    text += &section(&["outcome", "locks", "mean", "p50", "p90", "p99"], work);
    let reports = statistics.reports.iter().map(|(name, &count)| (name.as_str(), count));
    let reports = reports.chain([("(others)", statistics.other_reports)]).filter(|row| row.1 > 0);
    text += &section(
        &["report", "items"],
        reports.map(|(name, count)| vec![name.into(), count.to_string()]),
    );
    let groups = statistics.failures.iter().map(|group| {
        let reason = shorten(&group.reason, 80);
        vec![group.count.to_string(), group.kind.to_string(), group.last.to_string(), reason]
    });
    let others = Some(statistics.other_failures).filter(|&others| others > 0);
    let others =
        others.map(|count| vec![count.to_string(), "".into(), "".into(), "(others)".into()]);
    text + &section(&["failures", "kind", "last", "reason"], groups.chain(others))
}

pub fn render_course(course: &[CoursePoint]) -> String {
    let rows = course.iter().map(|CoursePoint { start, totals, counts }| {
        let mean = totals.worked.0.checked_div(totals.locks).map(|mean| Span(mean).as_seconds());
        let numbers = [totals.added, totals.completed, totals.failed, counts.pending];
        let numbers = numbers.map(|number| number.to_string());
        [start.to_string()].into_iter().chain(numbers).chain(mean.map(seconds)).collect()
    });
    section(&["from", "added", "completed", "failed", "pending", "mean work"], rows)
}

fn describe_totals(totals: &Totals) -> String {
    let others = [
        (totals.completed, "completed by bots"),
        (totals.warnings, "with warnings"),
        (totals.resolved, "completed by hand"),
        (totals.failed, "failed"),
        (totals.retried, "retried by hand"),
        (totals.dropped, "dropped"),
        (totals.cancelled, "cancelled"),
        (totals.erased, "erased"),
        (totals.deleted, "deleted"),
    ];
    let others = others.iter().filter(|(count, _)| *count > 0);
    others.fold(format!("{} added", totals.added), |all, (count, what)| {
        format!("{all}, {count} {what}")
    })
}

fn seconds(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0}ms", seconds * 1000.0),
        ..60.0 => format!("{seconds:.1}s"),
        _ => rough_span(seconds as u64),
    }
}
