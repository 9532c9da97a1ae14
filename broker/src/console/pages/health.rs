//! How the broker itself is doing.

use botq_protocol::admin::GetStatus;
use botq_protocol::{Refusal, State};
use bytesize::ByteSize;
use maud::html;

use crate::console::Visit;
use crate::console::kit::*;

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let status = visit.call(GetStatus {}).await?;
    let millis = |micros: u64| format!("{:.2} ms", micros as f64 / 1000.0);
    let (commits, counts) = (status.commit_micros, status.counts);
    let condition = match status.fault {
        None if status.disk_full.is_some() => badge(Tone::Warning, "Refusing adds"),
        None => badge(Tone::Good, "Taking writes"),
        Some(_) => badge(Tone::Bad, "Taking no writes"),
    };
    let rows = html! { @for &state in State::ALL { tr {
        td { (badge(state, title(state))) }
        td { (shares(counts.total(), [(state.into(), counts[state])])) }
        td.number { (count_link(&Link::to("/search"), &counts, state)) }
    } } };
    Ok(Page::new("Health").badges(condition).live().body(html! {
        @if let Some(fault) = &status.fault {
            (notice(Tone::Bad, html! { h2 { "The store has failed. Mend the cause, and restart the broker." } pre { (fault) } }))
        }
        @if let Some(why) = &status.disk_full { (notice(Tone::Warning, why)) }
        div.figures {
            (figure(Tone::Busy, "Connections", number(status.connections), counted(status.waiting_locks, "waiting lock")))
            (figure(Tone::Waiting, "Queues", number(status.queues), counted(counts.total(), "item")))
            (figure(Tone::Later, "On disk", ByteSize(status.disk_bytes).to_string(), counted(status.commits, "commit")))
            (figure(Tone::Good, "Median commit", millis(commits.p50), "since the start"))
        }
        div.halves {
            (card("Items in all queues", "", table(&["State", "Share", "#Items"], rows)))
            (card("Broker", "", html! { dl.facts {
                (fact("Version", &status.version))
                (fact("Started", html! { (exact(status.started)) " " span.soft { (relative(status.started)) } }))
                (fact("99% of commits within", millis(commits.p99)))
                (fact("Slowest commit", millis(commits.max)))
                (fact("HTTP API", html! { a href="/openapi.json" { "/openapi.json" } }))
            } }))
        }
    }))
}
