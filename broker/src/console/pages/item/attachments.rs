//! The reports, signals and files that bots have attached to an item.

use axum::response::Response;
use botq_protocol::admin::{ItemInfo, ReadItemFile};
use botq_protocol::{Refusal, json};
use bytesize::ByteSize;
use maud::{Markup, html};

use crate::console::kit::*;
use crate::console::{Visit, guard};

/// The heading and list of each sort that the item has.
pub fn all(queue: &str, item: &ItemInfo) -> Vec<(&'static str, Markup)> {
    let reports = html! { @for report in &item.reports {
        dt { (report.name) } dd.code { (report.value.as_deref().unwrap_or("–")) }
    } };
    let signals = html! { @for signal in item.history.iter().filter(|entry| entry.event == "signal") {
        dt { (signal.name.as_deref().unwrap_or_default()) }
        dd { (signal.reason.as_deref().unwrap_or_default()) " " small { (relative(signal.at)) } }
    } };
    let files = html! { @for file in &item.files {
        dt { a href=(Link::item(queue, item.id).join("files").join(file.file)) { bdi { (file.name) } } }
        dd.soft { (ByteSize(file.bytes)) @if let Some(step) = &file.step { ", " (step) } ", attempt " (file.attempt) }
    } };
    let sorts = [("Reports", reports), ("Signals", signals), ("Files", files)].into_iter();
    let sorts = sorts.filter(|(_, rows)| !rows.0.is_empty());
    sorts.map(|(heading, rows)| (heading, html! { dl.facts { (rows) } })).collect()
}

pub async fn download(visit: Visit) -> Result<Response, Refusal> {
    let (queue, id, file) = (visit.part("queue")?, visit.part("id")?, visit.part("file")?);
    let file = visit.call(ReadItemFile { queue, id, file }).await?;
    let bytes = json::extract("data", None, Some(&file.data_base64))?.unwrap_or_default();
    Ok(guard::download(&file.name, bytes.into()))
}
