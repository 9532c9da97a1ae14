//! What the admins are told, whether or not there is a mail server.

use botq_protocol::Refusal;
use botq_protocol::admin::{Alert, AlertKind, ListAlerts};
use maud::{Markup, html};

use crate::console::Visit;
use crate::console::kit::*;

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let list = ListAlerts { queue: visit.query("queue")?, cursor: visit.query("cursor")? };
    let (list, here) = (visit.call(list).await?, &visit.here);
    let rows = html! { @for alert in &list.alerts { (row(alert)) } };
    let none =
        empty("No alerts here", "They need no rule, and show here with or without a mail server.");
    let page = Page::new("Alerts")
        .summary("Stopped queues and sources, monitors, failed items and low disk, newest first.");
    Ok(page.live().body(html! { section.card {
        header { form.search { (icon("search")) (search_field(here, "queue", "Queue")) } }
        (table_or(&["When", "Alert", "Where", "What", "Code"], rows, none))
        (page_footer(here, list.next.as_deref()))
    } }))
}

fn row(alert: &Alert) -> Markup {
    let tone = match alert.kind {
        AlertKind::MonitorCleared | AlertKind::ShippingResumed => Tone::Good,
        AlertKind::ItemFailures => Tone::Warning,
        _ => Tone::Bad,
    };
    html! { tr #{ "alert-" (alert.id) } {
        td.soft { (exact(alert.time)) }
        td { (badge(tone, title(alert.kind))) }
        td { a.subject href=(alert.link) { (clipped(&alert.place)) } }
        td.prose { (alert.message) }
        td.soft { code { (alert.code) } }
    } }
}
