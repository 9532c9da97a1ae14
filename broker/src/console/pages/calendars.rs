//! Working hours and holidays.

use botq_protocol::Refusal;
use botq_protocol::admin::*;
use maud::{Markup, html};

use super::bots;
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

const HOLIDAYS_SHOWN: usize = 6;

/// The names of all calendars, after an empty one for none.
pub async fn choices(visit: &Visit) -> Result<Vec<String>, Refusal> {
    let (mut names, mut cursor) = (vec![String::new()], None);
    loop {
        let page = visit.call(ListCalendars { cursor }).await?;
        names.extend(page.calendars.into_iter().map(|calendar| calendar.name));
        cursor = page.next;
        if cursor.is_none() {
            return Ok(names);
        }
    }
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let list = visit.call(ListCalendars { cursor: visit.query("cursor")? }).await?;
    let create = editor(&visit, None).icon("plus").class("primary");
    let rows = html! { @for calendar in &list.calendars { (row(&visit, calendar)) } };
    let none = empty("No calendars yet", "Without one, a bot may work at any time.");
    let page =
        bots::head("Calendars").summary("When bots may work, and which hours monitors count.");
    Ok(page.tools(create.dialog("New calendar", "New calendar", "Save")).body(
        html! { section.card {
            (table_or(&["Calendar", "Time zone", "Hours", "Holidays", "Saved", ""], rows, none))
            (page_footer(&visit.here, list.next.as_deref()))
        } },
    ))
}

fn editor(visit: &Visit, old: Option<&CalendarInfo>) -> Form {
    let zone = optional(old.map(|old| &old.time_zone).or(visit.time_zone.as_ref()));
    let hours = old.map_or("mon-fri 09:00-17:00".into(), |old| old.hours.join("\n"));
    let holidays = optional(old.map(|old| old.holidays.join("\n")));
    visit
        .form::<SaveCalendar>(None)
        .named(old.map(|old| old.name.as_str()))
        .field(
            Field::text("time_zone", "Time zone").value(zone).example("Europe/Berlin").required(),
        )
        .field(
            Field::new(Kind::Lines, "hours", "Hours")
                .value(hours)
                .required()
                .hint("A shift on each line, such as sat,sun 22:00-06:00."),
        )
        .field(
            Field::new(Kind::Lines, "holidays", "Holidays")
                .value(holidays)
                .hint("On each line a day, or days such as 2027-12-24..2027-12-26."),
        )
        .done("Saved.")
}

fn row(visit: &Visit, calendar: &CalendarInfo) -> Markup {
    let CalendarInfo { name, holidays, .. } = calendar;
    let (shown, others) = holidays.split_at(holidays.len().min(HOLIDAYS_SHOWN));
    let delete = visit.form::<DeleteCalendar>(None).with("name", name).done("Deleted.");
    let delete = delete.explain("This is refused while a bot has the calendar.");
    html! { tr {
        td { strong { (name) } }
        td { (calendar.time_zone) }
        td.prose { (tags(&calendar.hours)) }
        td.prose { (tags(shown)) @if !others.is_empty() { small { "and " (others.len()) " more" } } }
        td.soft { (relative(calendar.saved)) " by " (calendar.saved_by) }
        td { div.tools {
            (editor(visit, Some(calendar)).class("small").dialog("Edit", &format!("Edit {name}"), "Save"))
            (delete.class("small danger").dialog("Delete", &format!("Delete {name}?"), "Delete"))
        } }
    } }
}
