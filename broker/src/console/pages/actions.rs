//! The buttons for what operators do to items: to one, or to a list's selection.

use botq_protocol::Priority;
use botq_protocol::State::{self, *};
use botq_protocol::admin::*;
use maud::{Markup, html};

use super::item::Payload;
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

const UNLOCKED: &[State] = &[Pending, Deferred, Review, Completed, Failed, Dropped, Cancelled];

/// Those that apply to any of `states`. Without an `item` they take the selection.
pub fn buttons(visit: &Visit, queue: &str, states: &[State], item: Option<&ItemInfo>) -> Markup {
    let queue = Some(queue);
    let reason = Field::new(Kind::Paragraph, "reason", "Reason");
    let until =
        Field::new(Kind::When, "until", "Until").example("2h, or 2027-03-09 14:30").required();
    let fields =
        Field::new(Kind::List, "fields", "Only these fields").example("name, customer.email");
    let mut delete = visit.form::<DeleteItems>(queue);
    if let Some(queue) = queue.filter(|_| item.is_some()) {
        delete = delete.then(Link::queue(queue));
    }
    let actions: [(Verb, &[State], Form); 11] = [
        (Verb::Retry, &[Failed, Review], visit.form::<RetryItems>(queue).icon("retry").class("primary")
            .explain("Gives one more attempt. If any selected item cannot be retried, none is.")),
        (Verb::Unlock, &[Locked], visit.form::<UnlockItems>(queue)
            .explain("Pending again at once, without using an attempt. The bot loses its lock.")),
        (Verb::Abort, &[Locked], visit.form::<AbortItems>(queue)
            .explain("Failed at once, and not retried. The bot loses its lock.").field(&reason)),
        (Verb::Resolve, &[Failed, Dropped, Review], visit.form::<ResolveItems>(queue)
            .explain("Completed by hand, and counted so.").field(Field::new(Kind::Json, "result", "Result").hint("JSON, if there is one."))),
        (Verb::Defer, &[Pending, Deferred], visit.form::<DeferItems>(queue)
            .explain("Not handed to a bot before then. 0s means now.").field(until)),
        (Verb::Edit, UNLOCKED, edit(visit.form::<EditItems>(queue), item)),
        (Verb::Fail, &[Pending, Deferred], visit.form::<FailItems>(queue)
            .explain("Failed at once, and not retried.").field(reason.required())),
        (Verb::Drop, &[Failed, Review], visit.form::<DropItems>(queue).explain("Given up for good.")),
        (Verb::Cancel, &[Pending, Deferred, Review, Failed, Dropped], visit.form::<CancelItems>(queue)
            .explain("Withdrawn. That counts as neither success nor failure.")),
        (Verb::Delete, &[Completed, Failed, Dropped, Cancelled], delete.class("danger")
            .explain("Gone for good, with all history. Totals stay.")),
        (Verb::Erase, UNLOCKED, visit.form::<EraseItems>(queue).class("danger")
            .explain("Removes the users' text for good, deletes imported files that hold it, and cancels what is unfinished.")
            .field(fields.hint("All text, if empty."))),
    ];
    let offered =
        actions.into_iter().filter(|(_, from, _)| from.iter().any(|state| states.contains(state)));
    html! { @for (verb, _, form) in offered { (button(verb, form, item)) } }
}

fn button(verb: Verb, form: Form, item: Option<&ItemInfo>) -> Markup {
    let (label, form) = (
        title(verb),
        form.field(Field::text("comment", "Comment").hint("Kept in the history.").nullable()),
    );
    match item {
        Some(item) => {
            let heading = format!("{label} item {}", item.id);
            form.with("ids", [item.id]).dialog(&label, &heading, &format!("{label} item"))
        }
        None => {
            let form = form.field(html! { p { "Selected: " strong data-selected {} } });
            let heading = format!("{label} items");
            form.taking_selection().with_dry_run().dialog(&label, &heading, &heading)
        }
    }
}

fn edit(form: Form, item: Option<&ItemInfo>) -> Form {
    let text = |name, label, of: fn(&ItemInfo) -> &Option<String>| {
        Field::text(name, label).value(optional(item.and_then(|item| of(item).as_ref())))
    };
    let unchosen = item.is_none().then(String::new);
    let priorities: Vec<_> =
        unchosen.into_iter().chain(Priority::ALL.iter().map(ToString::to_string)).collect();
    let priority = Field::choice("priority", "Priority", &priorities).nullable();
    form.sending_changes().icon("edit").explain("What you leave alone stays as it is.").field(html! {
        div.fields {
            @if item.is_some() { (text("key", "Key", |item| &item.key)) }
            (priority.value(optional(item.map(|item| item.priority))))
            (Field::list("tags", "Tags", item.map_or(&[], |item| &item.tags)).example("urgent, region:eu"))
            (text("status", "Status", |item| &item.status))
            (text("label", "Label", |item| &item.label))
            (Field::new(Kind::Number, "attempts_left", "Attempts left").nullable())
        }
        @if let Some(item) = item {
            (Payload::data(item).field("data", "Data"))
            @if let Some(result) = Payload::result(item) { (result.field("result", "Result")) }
        }
    })
}
