//! Bots, and the switch for all work.

use botq_protocol::admin::*;
use botq_protocol::{Refusal, Time};
use maud::{Markup, html};

use super::{calendars, run};
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

/// For every page, while all work is off.
pub async fn banner(visit: &Visit) -> Markup {
    let Ok(work @ WorkSwitch { enabled: false, .. }) = visit.call(GetWork {}).await else {
        return html! {};
    };
    let enable = visit.form::<SwitchWork>(None).with("to", Switch::Enable).done("Work is on.");
    notice(
        Tone::Warning,
        html! {
            span {
                strong { "All work is switched off. " } "No bot gets items."
                @if let Some(by) = &work.changed_by { " " span.soft { "By " bdi { (by) } ", " (relative(work.changed)) "." } }
            }
            (enable.icon("power").class("small").button("Switch work on"))
        },
    )
}

/// The page of one of the section's tabs.
pub fn head(title: &str) -> Page {
    Page::new(title).body(html! { nav.tabs aria-label="Bots" {
        (tab(&Link::to("/bots"), title == "Bots", "Bots"))
        (tab(&Link::to("/calendars"), title == "Calendars", "Calendars"))
    } })
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let list = visit.call(ListBots { cursor: visit.query("cursor")? }).await?;
    let is_on = visit.call(GetWork {}).await?.enabled;
    let calendars = calendars::choices(&visit).await?;
    let disable = visit
        .form::<SwitchWork>(None)
        .with("to", Switch::Disable)
        .explain("No bot gets items from any queue until work is switched on again. Bots can finish those that they hold, and items can still be added.")
        .done("Work is off.")
        .icon("power")
        .class("danger");
    let tools = html! { @if is_on { (disable.dialog("Switch all work off", "Switch all work off?", "Switch off")) } };
    let rows = html! { @for bot in &list.bots { (row(&visit, bot, &calendars)) } };
    let headings = ["Bot", "Status", "Last heard", "Last progress", "Queues", "Calendar", ""];
    let page =
        head("Bots").summary("Any call counts as heard. Only work on an item counts as progress.");
    Ok(page.tools(tools).live().body(html! { section.card {
        (table_or(&headings, rows, empty("No bots yet", "A bot shows here from its first call.")))
        (page_footer(&visit.here, list.next.as_deref()))
    } }))
}

fn row(visit: &Visit, bot: &BotInfo, calendars: &[String]) -> Markup {
    let name = &bot.name;
    let status = match bot.hindrance {
        _ if !bot.enabled => badge(Tone::Warning, "Disabled"),
        Some(hindrance) => badge(Tone::Later, title(hindrance)),
        None => badge(Tone::Good, "May work"),
    };
    let ago = |time: Option<Time>| html! { (relative(time)) @if time.is_none() { span.soft { "Never" } } };
    let (verb, done) = if bot.enabled { ("Disable", "Disabled.") } else { ("Enable", "Enabled.") };
    let update = || visit.form::<UpdateBot>(None).with("bot", name).class("small");
    let current = optional(bot.calendar.as_ref());
    // An empty choice is left out of the call, so the empty text that lifts the limit is fixed.
    let limit = update().with("calendar", "").done("Saved.").field(
        Field::choice("calendar", "Calendar", calendars)
            .value(&current)
            .hint("The bot gets items only in its working hours. With none, at any time."),
    );
    let forget = visit.form::<DeleteBot>(None).with("bot", name).done("Forgotten.");
    let forget = forget.explain("Its settings go too. It is known again from its next call.");
    let request = run::request(visit, Some(bot)).class("small");
    html! { tr #{ "bot-" (name) } {
        td { a.subject href=(Link::to("/runs").with("bot", name)) title="Its runs" { (clipped(name)) } }
        td { (status) }
        td { (ago(bot.last_heard)) }
        td { (ago(bot.last_progress)) }
        td { (run::queue_links(&bot.queues)) }
        td { @if current.is_empty() { span.soft { "Any time" } } @else { a href=(Link::to("/calendars")) { (current) } } }
        td { div.tools {
            (request.dialog("Run", &format!("Request runs of {name}"), "Request"))
            (limit.dialog("Hours", &format!("Working hours of {name}"), "Save"))
            (update().with("enabled", !bot.enabled).done(done).button(verb))
            (forget.class("small danger").dialog("Forget", &format!("Forget {name}?"), "Forget"))
        } }
    } }
}
