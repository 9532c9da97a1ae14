//! One run, with its log and its output files.

use axum::body::Body;
use axum::response::Response;
use botq_protocol::admin::*;
use botq_protocol::{Refusal, json};
use bytes::Bytes;
use bytesize::ByteSize;
use futures_util::{StreamExt, stream};
use maud::{Markup, html};

use crate::cli::text::optional;
use crate::console::kit::*;
use crate::console::{Visit, guard};

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let run = visit.call(GetRun { run: visit.part("id")? }).await?;
    let since = visit.query("since")?;
    let log = visit.call(ReadRunLog { run: run.id, since, cursor: visit.query("cursor")? }).await?;
    let place = html! { @if since.is_some() {
        small { "From " (exact(since)) } a.button.small href=(Link::run(run.id)) { "From the start" }
    } };
    let RunCounts { ok, warning, failed, lost, held } = run.counts;
    let page = Page::new(format!("Run {}", run.id)).under("Runs", Link::to("/runs"));
    let page = page.badges(super::state(&run)).tools(super::stop(&visit, &run, ""));
    Ok(page.live().body(html! {
        @if let Some(error) = &run.error { (notice(Tone::Bad, html! { h2 { "Error" } pre { (verbatim(error)) } })) }
        div.figures {
            (figure(Tone::Good, "Ok", number(ok), ""))
            (figure(Tone::Warning, "With a warning", number(warning), ""))
            (figure(Tone::Bad, "Failed", number(failed), ""))
            (figure(Tone::Plain, "Lost locks", number(lost), ""))
            (figure(Tone::Busy, "Held now", number(held), ""))
        }
        div.halves {
            (card("Details", "", details(&visit, &run)))
            (card("Output files", "", files(&run)))
        }
        div #log { (card("Log", place, html! {
            @if log.lines.is_empty() { (empty("No lines here", "What the bot writes to its log shows here.")) }
            @else { ol.log { @for entry in &log.lines { (line(entry)) } } }
            (page_footer(&visit.here, log.next.as_deref()))
        })) }
    }))
}

fn details(visit: &Visit, run: &RunInfo) -> Markup {
    html! { dl.facts {
        (fact("Bot", html! { a href=(Link::to("/runs").with("bot", &run.bot)) { (run.bot) } }))
        (fact("Queues", super::queue_links(&run.queues)))
        (fact("Node", super::node(visit, run)))
        (fact("Needs labels", tags(&run.labels)))
        (fact("Requested", html! { (exact(run.requested)) @if let Some(by) = &run.requested_by { " by " (by) } }))
        (fact("Started", exact(run.started)))
        (fact("Ended", exact(run.ended)))
        (fact("Took", super::took(run)))
        (fact("Asked to stop by", optional(run.stop_asked_by.as_ref())))
    } }
}

fn files(run: &RunInfo) -> Markup {
    let rows = html! { @for file in &run.files { tr {
        td {
            @if file.is_whole { a href=(Link::run(run.id).join("files").join(&file.name)) { (clipped(&file.name)) } }
            @else { (file.name) " " (badge(Tone::Later, "Incomplete")) }
        }
        td.number { (ByteSize(file.bytes).to_string()) }
    } } };
    table_or(&["File", "#Size"], rows, html! { p.padded.soft { "The run has attached none." } })
}

fn line(line: &LogLine) -> Markup {
    let tone = match line.level {
        LogLevel::Debug | LogLevel::Info => Tone::Plain,
        LogLevel::Warning => Tone::Warning,
        LogLevel::Error => Tone::Bad,
    };
    html! { li.(tone.class()) {
        span.number { (line.line) } (exact(line.time)) span.level { (line.level) } pre { (verbatim(&line.text)) }
    } }
}

/// One part at a time is in memory.
pub async fn download(visit: Visit) -> Result<Response, Refusal> {
    let read = ReadRunFile { run: visit.part("id")?, name: visit.part("name")?, part: 0 };
    let name = read.name.clone();
    let first = part(Some((visit, read))).await?;
    let (first, rest) = first.unwrap_or_default();
    let parts = stream::iter([Ok(first)]).chain(stream::try_unfold(rest, part));
    Ok(guard::download(&name, Body::from_stream(parts)))
}

/// What is still to be read of a file.
type Rest = Option<(Visit, ReadRunFile)>;

async fn part(rest: Rest) -> Result<Option<(Bytes, Rest)>, Refusal> {
    let Some((visit, read)) = rest else { return Ok(None) };
    let part = visit.call(read.clone()).await?;
    let bytes = json::extract("data", None, Some(&part.data_base64))?.unwrap_or_default();
    let rest = (!part.is_last).then(|| (visit, ReadRunFile { part: read.part + 1, ..read }));
    Ok(Some((bytes, rest)))
}
