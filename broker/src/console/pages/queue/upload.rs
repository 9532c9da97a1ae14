//! Uploading a file. The preview is the report of a dry run, which `upload.js` puts into the page.

use botq_protocol::Refusal;
use botq_protocol::admin::*;
use maud::{Markup, html};

use crate::console::Visit;
use crate::console::kit::*;
use crate::console::pages::item::Payload;

const ROWS_LISTED: usize = 100;
const COLUMNS_SHOWN: usize = 30;

pub async fn choose(visit: Visit) -> Result<Page, Refusal> {
    let queue = super::find(&visit).await?.name;
    let page = super::subpage("Upload a file", &queue);
    if !visit.may::<StartImport>(Some(&queue)) {
        return Ok(page
            .body(notice(Tone::Plain, "Your role lets you read this queue, but not add to it.")));
    }
    let options = ImportOptions { time_zone: visit.time_zone.clone(), ..ImportOptions::default() };
    let summary = "The first row names the fields, and each later row becomes an item. You see a preview first.";
    Ok(page.summary(summary).body(html! {
        section.card { form #upload data-api=(Link::queue_api(&queue)) data-page=(Link::queue(&queue)) {
            input type="file" aria-label="File" accept=".xlsx,.xlsm,.xls,.ods,.csv,.tsv,.txt,.jsonl,.ndjson,.json";
            div.halves {
                (Field::new(Kind::Check, "partial", "Partial").hint("Load the good rows although some are bad."))
                (Field::new(Kind::Check, "again", "Again").hint("Load a file that was imported before."))
            }
            details { summary { "Key, columns and how the file is read" } div.fields { @for field in fields_of(&options) { (field) } } }
            footer { button.primary disabled { "Import" } progress hidden aria-label="Upload" {} }
        } }
        div #report aria-live="polite" {}
    }))
}

pub async fn report(visit: Visit) -> Result<Page, Refusal> {
    let (queue, import): (String, u32) = (visit.part("queue")?, visit.part("import")?);
    let info = visit.call(GetImport { queue: queue.clone(), import }).await?;
    // Neither is to be had for a file that could not be read.
    let left_out = rows_left_out(&visit, &queue, import).await.unwrap_or_default();
    let preview = visit.call(PreviewImport { queue: queue.clone(), import }).await.ok();
    let RowCounts { added, duplicates, repeated_in_file, rejected } = info.rows;
    let tools = html! {
        @if rejected > 0 {
            a.button href=(Link::queue_api(&queue).join("imports").join(import).join("rejects")) { (icon("download")) "Rejected rows" }
        }
        a.button href=(Link::queue(&queue).join("upload")) { "Upload another file" }
        @if let Some(batch) = info.batch { a.button.primary href=(Link::queue(&queue).with("batch", batch)) { "Show the items" } }
    };
    let is_added = !info.dry_run && info.refusal.is_none();
    let page = super::subpage(&info.name, &queue).tools(tools).body(html! { div #report {
        @match &info.refusal {
            Some(refusal) => { (notice(Tone::Bad, html! { h2 { "Nothing is imported" } (for_this_page(&refusal.message)) })) }
            None if !info.state.has_ended() => { (notice(Tone::Busy, html! { (title(info.state)) "…" })) }
            None if info.dry_run => { (notice(Tone::Waiting, "This is a preview. Nothing is added until you choose Import.")) }
            None => { (notice(Tone::Good, html! { "Added " (counted(added, "item")) "." })) }
        }
        @for note in &info.notes { (notice(Tone::Plain, for_this_page(note))) }
        @if info.format.is_some() { div.figures {
            (figure(Tone::Good, if is_added { "Added" } else { "New" }, number(added), "rows"))
            (figure(Tone::Plain, "Duplicates", number(duplicates), "already in the queue"))
            (figure(Tone::Plain, "Repeated", number(repeated_in_file), "within the file"))
            (figure(Tone::Bad, "Rejected", number(rejected), "bad rows"))
        } }
        @if !left_out.is_empty() { (left_out_card(&left_out, info.rows.total() - added)) }
        @if let Some(preview) = preview.filter(|preview| !preview.rows.is_empty()) { (first_rows(&preview.rows)) }
    } });
    Ok(if info.state.has_ended() { page } else { page.live() })
}

/// The broker's advice names flags of the command line, which here are fields.
fn for_this_page(message: &str) -> String {
    let options = fields_of(&ImportOptions::default()).into_iter().map(|field| field.name);
    let names = options.chain(["partial".into(), "again".into()]);
    names.fold(message.replace("--dry-run lists them, ", ""), |message, name| {
        message.replace(&format!("--{}", name.replace('_', "-")), &format!("“{}”", title(&name)))
    })
}

/// The rejected ones come first, however many duplicates stand before them in the file.
async fn rows_left_out(visit: &Visit, queue: &str, import: u32) -> Result<Vec<ImportRow>, Refusal> {
    let (mut rows, mut cursor) = (Vec::<ImportRow>::new(), None);
    loop {
        let page = visit.call(ListImportRows { queue: queue.into(), import, cursor }).await?;
        rows.extend(page.rows);
        rows.sort_by_key(|row| row.outcome != RowOutcome::Rejected);
        rows.truncate(ROWS_LISTED);
        cursor = page.next;
        if cursor.is_none()
            || rows.get(ROWS_LISTED - 1).is_some_and(|row| row.outcome == RowOutcome::Rejected)
        {
            return Ok(rows);
        }
    }
}

fn left_out_card(rows: &[ImportRow], all: u64) -> Markup {
    let share =
        html! { @if all > rows.len() as u64 { small { (rows.len()) " of " (number(all)) } } };
    card(
        "Rows left out",
        share,
        table(
            &["#Row", "Outcome", "Why"],
            html! { @for row in rows { tr {
                td.number.slim { (row.row) }
                td.slim { (badge(if row.outcome == RowOutcome::Rejected { Tone::Bad } else { Tone::Plain }, title(row.outcome))) }
                td.prose { (for_this_page(&row.reason)) }
            } } },
        ),
    )
}

fn first_rows(rows: &[PreviewRow]) -> Markup {
    let data: Vec<_> = rows.iter().map(|row| Payload::new(&row.data, &row.data_base64)).collect();
    let mut names = data.iter().flatten().next().map(Payload::names).unwrap_or_default();
    names.truncate(COLUMNS_SHOWN);
    card(
        "The first rows, as items",
        "",
        html! { div.scroll { table {
            thead { tr {
                th.number.slim { "Row" } th { "Key" }
                @for name in &names { th { (clipped(name)) } }
                @if names.is_empty() { th { "Data" } }
                th { "Priority" } th { "Tags" } th { "Not before" }
            } }
            tbody { @for (row, data) in rows.iter().zip(&data) { @if let Some(data) = data { tr {
                td.number { (row.row) }
                td { strong { (clipped(row.key.as_deref().unwrap_or_default())) } }
                @for name in &names { td { (clipped(&data.value(name).unwrap_or_default())) } }
                @if names.is_empty() { td.code { (clipped(&data.text)) } }
                td.soft { (row.priority) } td { (tags(&row.tags)) } td { (exact(row.defer)) }
            } } } }
        } } },
    )
}
