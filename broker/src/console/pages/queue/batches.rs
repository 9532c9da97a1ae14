//! A queue's batches, and one of them.

use botq_protocol::admin::*;
use botq_protocol::{Refusal, State};
use maud::{Markup, html};

use super::{downloads, statistics};
use crate::console::Visit;
use crate::console::kit::*;

pub async fn list(visit: Visit) -> Result<Page, Refusal> {
    let (queue, state) = (super::find(&visit).await?, visit.query("state")?);
    let (mut all, mut cursor) = (Vec::new(), None);
    loop {
        let page = visit.call(ListBatches { queue: queue.name.clone(), state, cursor }).await?;
        all.extend(page.batches);
        cursor = page.next;
        if cursor.is_none() {
            break;
        }
    }
    // The broker lists the oldest first.
    all.reverse();
    let (batches, next) = visit.page_of(&all)?;
    let first = visit.here.without("cursor");
    let rows = html! { @for batch in batches { (row(&queue.name, batch)) } };
    Ok(super::head(&visit, &queue).live().body(html! { section.card {
        header { nav.switch aria-label="State" {
            (tab(&first.without("state"), state.is_none(), "All"))
            @for &other in BatchState::ALL { (tab(&first.with("state", other), state == Some(other), title(other))) }
        } }
        @if batches.is_empty() {
            (empty("No batches here", "Each uploaded file becomes a batch, which you can follow and export with its outcomes."))
        } @else {
            (table(&["Batch", "State", "Progress", "#Items", "#Pending", "#Completed", "#Failed", "Made"], rows))
        }
        (page_footer(&visit.here, next.as_deref()))
    } }))
}

fn name(batch: &BatchInfo) -> String {
    if batch.name.is_empty() { format!("Batch {}", batch.batch) } else { batch.name.clone() }
}

fn state_badge(state: BatchState) -> Markup {
    let tone = match state {
        BatchState::Pending => Tone::Waiting,
        BatchState::InProcess => Tone::Busy,
        BatchState::Finished => Tone::Good,
        BatchState::Reserved => Tone::Later,
        BatchState::Closed => Tone::Plain,
    };
    badge(tone, title(state))
}

fn row(queue: &str, batch: &BatchInfo) -> Markup {
    let (items, counts) = (Link::queue(queue).with("batch", batch.batch), &batch.counts);
    let finished = State::ALL.iter().filter(|state| !state.is_open());
    html! { tr {
        td { a.subject href=(Link::queue(queue).join("batches").join(batch.batch)) { (clipped(&name(batch))) } }
        td { (state_badge(batch.state)) }
        td { (shares(counts.total(), finished.map(|&state| (state.into(), counts[state])))) }
        td.number { a.count href=(items) { (number(counts.total())) } }
        @for state in [State::Pending, State::Completed, State::Failed] { td.number { (count_link(&items, counts, state)) } }
        td.soft { (relative(batch.created)) " by " (batch.created_by) }
    } }
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let (queue, id, period) =
        (visit.part::<String>("queue")?, visit.part("batch")?, visit.query("period")?);
    let batch = visit.call(GetBatch { queue: queue.clone(), batch: id }).await?;
    let figures =
        visit.call(GetBatchStatistics { queue: queue.clone(), batch: id, period }).await?;
    let (list, items) =
        (Link::queue(&queue).join("batches"), Link::queue(&queue).with("batch", id));
    let api = Link::queue_api(&queue).join("batches").join(id);
    let states: Vec<_> =
        BatchState::ALL.iter().filter(|&&state| state != BatchState::Reserved).collect();
    let set_state = visit
        .form::<SetBatchState>(Some(&queue))
        .with("batch", id)
        .explain("This ends any reservation. Finishing or closing a batch also seals it.")
        .field(Field::choice("state", "State", &states).value(batch.state))
        .field(Field::text("comment", "Comment"));
    let delete = visit
        .form::<DeleteBatch>(Some(&queue))
        .with("batch", id)
        .then(&list)
        .done("The batch is deleted.");
    let delete = delete.explain("The batch and its file are deleted. Its items stay.");
    let tools = html! {
        a.button href=(items) { "Show its " (counted(batch.counts.total(), "item")) }
        (menu(html! { (icon("download")) "Export" }, html! {
            (downloads("With outcomes", &api.join("export")))
            @if batch.has_file { hr; a href=(api.join("file")) { "The file as uploaded" } }
        }))
        (set_state.done("Saved.").dialog("Set state", "Set the batch's state", "Save"))
        (delete.class("danger").dialog("Delete", "Delete the batch?", "Delete"))
    };
    let summary = html! {
        "Batch " (id) ", made " (relative(batch.created)) " by " (batch.created_by) ". "
        @if let Some(import) = batch.import.filter(|_| batch.has_file) {
            a href=(Link::queue(&queue).join("imports").join(import)) { "Its upload" } ". "
        }
        @if let Some(comment) = &batch.comment { (comment) }
    };
    let page = super::subpage(name(&batch), &queue)
        .under("Batches", list)
        .badges(state_badge(batch.state));
    let sections = statistics::sections(&visit.here, &figures, period.unwrap_or_default(), &items);
    Ok(page.summary(summary).tools(tools).live().body(sections))
}
