//! Runs: their list, and what it shares with a run's own page.

pub mod detail;

use botq_protocol::admin::*;
use botq_protocol::{Refusal, Time};
use maud::{Markup, html};

use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

pub async fn list(visit: Visit) -> Result<Page, Refusal> {
    let list = ListRuns {
        bot: visit.query("bot")?,
        queue: visit.query("queue")?,
        node: visit.query("node")?,
        state: visit.query("state")?,
        cursor: visit.query("cursor")?,
    };
    let (list, here) = (visit.call(list).await?, &visit.here);
    let rows = html! { @for run in &list.runs { (row(&visit, run)) } };
    let headings = [
        "Run", "Bot", "State", "Queues", "Node", "Started", "#Took", "#Ok", "#Warning", "#Failed",
        "",
    ];
    let none = empty("No runs here", "A bot starts a run itself, or a node starts one on request.");
    let request = request(&visit, None).icon("play").class("primary");
    let page = Page::new("Runs").summary("Each execution of a bot, with its log and files.");
    Ok(page.tools(request.dialog("Request runs", "Request runs", "Request")).live().body(html! { section.card {
        header {
            form.search.many {
                @for name in ["bot", "queue", "node"] { (search_field(here, name, &title(name))) }
                input type="hidden" name="state" value=[here.get("state")];
                button { "Filter" }
            }
            (switch(here, "state", RunState::ALL))
        }
        (table_or(&headings, rows, none))
        (page_footer(here, list.next.as_deref()))
    } }))
}

/// For this bot, or for one that is typed.
pub fn request(visit: &Visit, bot: Option<&BotInfo>) -> Form {
    let form = visit.form::<RequestRuns>(None).then(Link::to("/runs")).done("Requested.");
    let form = form.explain("Each run waits until its bot may work and a fitting node has room.");
    let form = match bot {
        Some(bot) => form.with("bot", &bot.name),
        None => {
            form.field(Field::text("bot", "Bot").value(optional(visit.here.get("bot"))).required())
        }
    };
    form.field(html! { div.fields {
        (Field::text("queue", "Queue").value(optional(bot.and_then(|bot| bot.queues.first()))))
        (Field::new(Kind::Number, "count", "Runs").value(1))
        (Field::text("node", "Node").hint("Any that fits, if empty."))
        (Field::new(Kind::List, "labels", "Labels").hint("The node must have all of them."))
    } })
}

pub fn queue_links(queues: &[String]) -> Markup {
    html! { @for (index, queue) in queues.iter().enumerate() {
        @if index > 0 { ", " } (name_link("/queues", Some(queue.as_str())))
    } }
}

fn row(visit: &Visit, run: &RunInfo) -> Markup {
    let RunCounts { ok, warning, failed, .. } = run.counts;
    html! { tr #{ "run-" (run.id) } {
        td { a.subject href=(Link::run(run.id)) { "Run " (run.id) } }
        td { (clipped(&run.bot)) }
        td { (state(run)) }
        td { (queue_links(&run.queues)) }
        td { (node(visit, run)) }
        td.soft { (relative(run.started)) }
        td.number { (took(run)) }
        @for (tone, count) in [(Tone::Good, ok), (Tone::Warning, warning), (Tone::Bad, failed)] {
            td.number { span.count.zero[count == 0].(tone.class()) { (number(count)) } }
        }
        td { div.tools { (stop(visit, run, "small")) } }
    } }
}

fn state(run: &RunInfo) -> Markup {
    match (run.state, run.result) {
        (RunState::Requested, _) => badge(Tone::Waiting, "Requested"),
        (RunState::Running, _) if run.stop_asked_by.is_some() => badge(Tone::Later, "Stopping"),
        (RunState::Running, _) => badge(Tone::Busy, "Running"),
        (RunState::Ended, Some(RunResult::Failure)) => badge(Tone::Bad, "Ended in failure"),
        (RunState::Ended, _) => badge(Tone::Good, "Ended"),
        (RunState::Aborted, _) => badge(Tone::Plain, "Aborted"),
        (RunState::Lost, _) => badge(Tone::Bad, "Lost"),
    }
}

fn node(visit: &Visit, run: &RunInfo) -> Markup {
    let name = run.node.as_deref();
    if visit.may::<GetNode>(None) {
        name_link("/nodes", name)
    } else {
        html! { (optional(name)) }
    }
}

fn took(run: &RunInfo) -> String {
    let end = run.ended.unwrap_or_else(Time::now);
    optional(run.started.map(|start| duration(end.since(start).as_seconds())))
}

fn stop(visit: &Visit, run: &RunInfo, class: &'static str) -> Markup {
    let may = visit.has(StopRun::ROLE, None)
        || (!run.queues.is_empty()
            && run.queues.iter().all(|queue| visit.has(StopRun::ROLE, Some(queue.as_str()))));
    let form = visit
        .form::<StopRun>(None)
        .with("run", run.id)
        .explain("It gets no further items, and ends when it has finished those that it holds. One that has not started is withdrawn.")
        .field(Field::new(Kind::Check, "force", "Abort it now").hint("Its items count as lost locks, and its node ends the program."))
        .done("Asked to stop.")
        .class(class);
    html! { @if may && !run.state.is_over() { (form.dialog("Stop", &format!("Stop run {}?", run.id), "Stop")) } }
}
