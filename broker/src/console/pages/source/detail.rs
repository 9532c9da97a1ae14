//! One source, with its records.

use botq_protocol::Refusal;
use botq_protocol::admin::*;
use maud::{Markup, html};

use super::{lag, link, status, switches};
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

const ROWS: u32 = 50;

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let it = visit.call(GetSource { name: visit.part("name")? }).await?;
    let (source, here) = (&it.source, &visit.here);
    let first = here.without("cursor");
    let (all, shown) = (first.without("records"), here.get("records"));
    let found = match shown {
        Some("passed-over") => passed_over(&visit, &it).await,
        _ => items(&visit, &it, shown == Some("failed")).await,
    };
    let page = Page::new(&it.name).under("Sources", Link::to("/sources")).badges(status(&it));
    let page = page.summary(html! {
        "Reads " (source.topic) " on " (source.connection) " into " (name_link("/queues", Some(&source.queue))) "."
    });
    Ok(page.tools(tools(&visit, &it)).live().body(html! {
        @if let Some(error) = &it.error { (notice(Tone::Bad, html! { p { strong { (title(error.code)) ". " } (error.message) } })) }
        @if let Some(why) = &it.retrying { (notice(Tone::Warning, html! { p { strong { "Trying again. " } (why) } })) }
        div.figures {
            (figure(Tone::Waiting, "Lag", lag(it.lag), relative(it.lag_seen)))
            (figure(Tone::Good, "Added", number(it.records.added), format!("{} rejected", number(it.records.rejected))))
            (figure(Tone::Plain, "Passed over", number(it.records.passed_over), ""))
            (figure(Tone::Bad, "Failed", number(it.items.failed), format!("{} unresolved", number(it.items.unresolved))))
            (figure(Tone::Busy, "Reprocessed", number(it.items.reprocessed), ""))
        }
        div.with-side {
            section.card.records {
                header {
                    nav.switch aria-label="Records" {
                        (tab(&all, shown.is_none(), "All"))
                        (tab(&first.with("records", "failed"), shown == Some("failed"), "Failed"))
                        (tab(&first.with("records", "passed-over"), shown == Some("passed-over"), "Passed over"))
                    }
                    form.search.many {
                        (search_field(here, "partition", "Partition")) (search_field(here, "offset", "Offset"))
                        input type="hidden" name="records" value=[shown];
                        button { "Find" }
                    }
                }
                (found.unwrap_or_else(|refusal| notice(Tone::Bad, refusal.message)))
            }
            (card("Details", "", details(&it)))
        }
    }))
}

fn details(it: &Source) -> Markup {
    let source = &it.source;
    let partitions = html! { @for it in &it.partitions { tr {
        td { (it.partition) } td.number { (it.next) } td.number { (lag(it.lag)) }
    } } };
    html! {
        dl.facts {
            (fact("Format", source.format.to_string()))
            (fact("Filter", optional(source.filter.as_ref())))
            (fact("Start", source.start.to_string()))
            (fact("Most waiting", number(source.max_waiting)))
            (fact("Record header", optional(source.record_header.as_ref())))
            (fact("Lost offsets", optional((it.records.lost > 0).then(|| number(it.records.lost)))))
            (fact("Changed", html! { (relative(it.changed)) " by " bdi { (it.changed_by) } }))
        }
        (table_or(&["Partition", "#Next offset", "#Lag"], partitions, html! {}))
    }
}

fn tools(visit: &Visit, it: &Source) -> Markup {
    let name = &it.name;
    let start = || visit.form::<StartSource>(None).with("name", name).done("Started.");
    let skip = start().with("skip_lost", true).explain(
        "Each partition goes on with the oldest record that Kafka still has. Those before it never reach the queue, and are counted as lost.",
    );
    let from = start()
        .explain("Records that are read again are added again.")
        .field(Field::text("from", "From").required().hint(super::editor::START_HINT));
    let delete = visit.form::<DeleteSource>(None).with("name", name).then(Link::to("/sources"));
    let delete = delete.explain("Its offsets go with it. Its items stay.").done("Deleted.");
    let has_lost = it.error.as_ref().is_some_and(|error| error.code == SourceFault::OffsetLost);
    let is_admin = visit.has(Role::Admin, Some(&it.source.queue));
    html! {
        (switches(visit, it, ""))
        @if is_admin && has_lost { (skip.dialog("Skip lost records", "Go on without the lost records?", "Skip and start")) }
        @if is_admin && it.status != SourceStatus::Active { (from.dialog("Start from", "Start from another place", "Start")) }
        @if visit.may::<SaveSource>(None) { a.button href=(link(name).join("edit")) { (icon("edit")) "Edit" } }
        @if is_admin { (delete.class("danger").dialog("Delete", &format!("Delete {name}?"), "Delete")) }
    }
}

async fn items(visit: &Visit, it: &Source, only_failed: bool) -> Result<Markup, Refusal> {
    let queue = &it.source.queue;
    let filter = Filter {
        source: Some(it.name.clone()),
        partition: visit.query("partition")?,
        offset: visit.query("offset")?,
        state: only_failed.then(|| "failed".into()),
        ..Filter::default()
    };
    let (limit, cursor) = (Some(ROWS), visit.query("cursor")?);
    let list = ListItems {
        queue: queue.clone(),
        limit,
        cursor,
        newest_first: true,
        filter,
        ..Default::default()
    };
    let page = visit.call(list).await?;
    let rows = html! { @for item in &page.items { @if let Some(record) = &item.record { tr #{ "item-" (item.id) } {
        td { a.subject href=(Link::item(queue, item.id)) { (clipped(&crate::console::pages::item::name(item))) } }
        td.number { (record.partition) }
        td.number { (record.offset) }
        td { (badge(item.state, title(item.state))) }
        td.soft { @if let Some(failure) = &item.last_failure { (clipped(&failure.reason)) } }
        td.soft { (relative(item.added)) }
    } } } };
    let none = match page.next {
        Some(_) => {
            empty("Nothing yet", "There are more items to search. Go on with the next page.")
        }
        None => empty("No records here", "An offset is written as 120, or as >=100, <200."),
    };
    Ok(html! {
        (table_or(&["Item", "#Partition", "#Offset", "State", "Reason", "Added"], rows, none))
        (page_footer(&visit.here, page.next.as_deref()))
    })
}

async fn passed_over(visit: &Visit, it: &Source) -> Result<Markup, Refusal> {
    let list = ListPassedOver {
        name: it.name.clone(),
        partition: visit.query("partition")?,
        offset: visit.query("offset")?,
        cursor: visit.query("cursor")?,
    };
    let page = visit.call(list).await?;
    let rows = html! { @for record in &page.records { tr {
        td.number { (record.partition) }
        td.number { (record.offset) }
        td { "Term " (record.term) " of the filter" }
        td.soft { (relative(record.at)) }
    } } };
    let none = empty("No records here", "The latest that the filter has passed over are listed.");
    Ok(html! {
        (table_or(&["#Partition", "#Offset", "Did not fit", "Read"], rows, none))
        (page_footer(&visit.here, page.next.as_deref()))
    })
}
