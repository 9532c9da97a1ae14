//! The buttons for what operators do to items: to one, or to a list's selection.

use botq_protocol::admin::*;
use botq_protocol::{Priority, Standing};
use maud::{Markup, html};

use super::item::{self, Payload};
use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

/// What settles an item in review, in the order of the buttons.
const DECISIONS: [Verb; 9] = [
    Verb::Approve,
    Verb::Reject,
    Verb::Verdict,
    Verb::Retry,
    Verb::Resolve,
    Verb::Pass,
    Verb::Manual,
    Verb::Drop,
    Verb::Cancel,
];
const OTHERS: [Verb; 8] = [
    Verb::Reprocess,
    Verb::Unlock,
    Verb::Abort,
    Verb::Defer,
    Verb::Fail,
    Verb::Edit,
    Verb::Delete,
    Verb::Erase,
];

pub struct Actions<'a> {
    visit: &'a Visit,
    queue: &'a str,
    /// Without one they take the selection.
    item: Option<&'a ItemInfo>,
    allowed: Vec<Verb>,
    has_steps: bool,
}

impl<'a> Actions<'a> {
    pub fn on_item(visit: &'a Visit, queue: &'a str, item: &'a ItemInfo) -> Self {
        let (allowed, has_steps) = (item.allowed.clone(), item.step.is_some());
        Self { visit, queue, item: Some(item), allowed, has_steps }
    }

    /// Those that apply to any of the rows.
    pub fn on_selection(visit: &'a Visit, queue: &'a str, rows: &[ItemInfo]) -> Self {
        let is_among_rows = |standing: &&Standing| {
            rows.iter().any(|row| match item::review_kind(row) {
                Some(kind) => **standing == Standing::from(kind),
                None => standing.state() == row.state,
            })
        };
        let allowed = Standing::ALL.iter().filter(is_among_rows).flat_map(|it| it.verbs());
        let has_steps = rows.iter().any(|row| row.step.is_some());
        Self { visit, queue, item: None, allowed: allowed.collect(), has_steps }
    }

    pub fn all(&self) -> Markup {
        html! { (self.decisions()) @for verb in OTHERS { (self.button(verb)) } }
    }

    pub fn decisions(&self) -> Markup {
        html! { @for verb in DECISIONS { (self.button(verb)) } }
    }

    /// Nothing, unless both the item and the visitor's role allow it.
    fn button(&self, verb: Verb) -> Markup {
        if !self.allowed.contains(&verb) {
            return html! {};
        }
        let reason = Field::new(Kind::Paragraph, "reason", "Reason");
        let result = Field::new(Kind::Json, "result", "Result").hint("JSON, if there is one.");
        let form = match verb {
            Verb::Retry => return self.retry(RetryFrom::Failed, "primary", "Retry"),
            Verb::Pass => return self.pass("", "Pass step"),
            Verb::Verdict => return self.verdicts(),
            Verb::Reprocess => return self.reprocess(),
            Verb::Manual => {
                let form = self.form::<HandOverItems>("It goes to the review inbox, for a person to do.");
                return self.dialog(form.field(reason.hint("What that person needs to know.")), "Hand over");
            }
            Verb::Approve => self.form::<ApproveItems>("It goes back to the bots as approved, under your name.").with("data_sha256", self.item.and_then(digest)).icon("check").class("primary"),
            Verb::Reject => self.form::<RejectItems>("It is dropped, and no bot gets it again.").field(reason),
            Verb::Unlock => self.form::<UnlockItems>("The bot loses its lock, and no attempt is used. Pending again at once, or in review if the work is not repeatable."),
            Verb::Abort => self.form::<AbortItems>("Failed at once, and not retried. The bot loses its lock.").field(reason),
            Verb::Resolve => self.form::<ResolveItems>("Completed by hand, and counted so. No further step is run.").field(result),
            Verb::Defer => self.form::<DeferItems>("Not handed to a bot before then. 0s means now.")
                .field(Field::new(Kind::When, "until", "Until").example("2h, or 2027-03-09 14:30").required()),
            Verb::Edit => edit(self.form::<EditItems>("What you leave alone stays as it is. Changing the data voids an approval."), self.item),
            Verb::Fail => self.form::<FailItems>("Failed at once, and not retried.").field(reason.required()),
            Verb::Drop => self.form::<DropItems>("Given up for good."),
            Verb::Cancel => self.form::<CancelItems>("Withdrawn. That counts as neither success nor failure."),
            Verb::Delete => {
                let form = self.form::<DeleteItems>("Gone for good, with all history. Totals stay.").class("danger");
                if self.item.is_some() { form.then(Link::queue(self.queue)) } else { form }
            }
            Verb::Erase => self.form::<EraseItems>("Removes the users' text for good, deletes imported files that hold it, and cancels what is unfinished.")
                .field(Field::new(Kind::List, "fields", "Only these fields").example("name, customer.email").hint("All text, if empty."))
                .class("danger"),
        };
        self.dialog(form, &title(verb))
    }

    /// `from` is the choice that the dialog opens with.
    pub fn retry(&self, from: RetryFrom, class: &'static str, label: &str) -> Markup {
        let first = self.item.and_then(|item| item.earlier_steps.first());
        let starts = [
            (
                RetryFrom::Failed,
                "The step that it stopped at",
                self.item.and_then(|item| item.step.as_ref()),
            ),
            (RetryFrom::First, "The first step", first.map(|first| &first.step)),
        ];
        let starts = starts.map(|(from, label, step)| {
            (from.to_string(), format!("{label}{}", optional(step.map(|step| format!(": {step}")))))
        });
        let form = self.form::<RetryItems>(match self.item {
            Some(_) => "It goes back to the bots.",
            None => "Gives one more attempt. If any selected item cannot be retried, none is.",
        });
        let form = form.icon("retry").class(class).field(html! {
            @if self.item.is_some_and(|item| item.kind.as_deref() == Some("interrupted")) {
                (notice(Tone::Warning, "The work may have taken effect already. Make sure that it has not, or it is done twice."))
            }
            @if first.is_some() || (self.has_steps && self.item.is_none()) {
                div.field {
                    (chooser("from", "Start at", &starts, from.into()))
                    small { "From the first step, earlier results and any approval are forgotten, and even steps that are not repeatable run again." }
                }
            }
            @match self.item {
                Some(item) => { (reports_to_reset(item)) }
                None => { (Field::new(Kind::List, "reset_reports", "Reports to reset").hint("Their names, with commas between them.")) }
            }
        });
        html! { @if self.allowed.contains(&Verb::Retry) { (self.dialog(form, label)) } }
    }

    pub fn pass(&self, class: &'static str, label: &str) -> Markup {
        let form = self.form::<PassItems>("Takes the step as done by you. Bots go on with the next one; after the last, the item is completed.");
        let result =
            Field::new(Kind::Json, "result", "Result").hint("JSON, for the steps that follow.");
        let is_offered = self.has_steps && self.allowed.contains(&Verb::Pass);
        html! { @if is_offered { (self.dialog(form.class(class).field(result), label)) } }
    }

    fn verdicts(&self) -> Markup {
        let right = self.form::<JudgeItems>("The bot's work is right, and the item is completed.");
        let wrong = self.form::<JudgeItems>(
            "The item is failed. No bot gets it again unless somebody retries it.",
        );
        let wrong = wrong.field(Field::new(Kind::Paragraph, "reason", "What is wrong"));
        html! {
            (self.dialog(right.with("verdict", SampleVerdict::Right).icon("check").class("primary"), "Judge right"))
            (self.dialog(wrong.with("verdict", SampleVerdict::Wrong), "Judge wrong"))
        }
    }

    fn reprocess(&self) -> Markup {
        let Some(item) = self.item else {
            let form = self.form::<ReprocessItems>("Adds an unchanged copy of each, which starts at the first step. To edit one first, open it.");
            return self.dialog(form, "Reprocess");
        };
        html! { @if self.visit.may::<ReprocessItems>(Some(self.queue)) {
            a.button href=(Link::item(self.queue, item.id).join("reprocess")) { "Reprocess" }
        } }
    }

    fn form<O: Operation>(&self, effect: &str) -> Form {
        self.visit.form::<O>(Some(self.queue)).explain(effect)
    }

    fn dialog(&self, form: Form, label: &str) -> Markup {
        let form = form.field(comment());
        match self.item {
            Some(item) => {
                let heading = format!("{label}: {}", item::name(item));
                form.with("ids", [item.id]).dialog(label, &heading, label)
            }
            None => {
                let form = form.field(html! { p { "Selected: " strong data-selected {} } });
                let heading = format!("{label}: the selected items");
                form.taking_selection().with_dry_run().dialog(label, &heading, label)
            }
        }
    }
}

fn digest(item: &ItemInfo) -> Option<String> {
    item.data_bytes().ok().map(|data| botq_engine::data_digest(&data))
}

pub fn comment() -> Field {
    Field::text("comment", "Comment").hint("Kept in the history.").nullable()
}

fn reports_to_reset(item: &ItemInfo) -> Markup {
    html! { @if !item.reports.is_empty() { fieldset.picks {
        legend { "Reports to reset" }
        @for (index, report) in item.reports.iter().enumerate() { div.field.check { label {
            span { (report.name) }
            input type="checkbox" name={ "reset_reports." (index) } data-type="pick" value=(report.name);
        } } }
        small { "They are taken from the item, and from the statistics." }
    } } }
}

fn edit(form: Form, item: Option<&ItemInfo>) -> Form {
    let text = |name, label, of: fn(&ItemInfo) -> &Option<String>| {
        Field::text(name, label).value(optional(item.and_then(|item| of(item).as_ref())))
    };
    let unchosen = item.is_none().then(String::new);
    let priorities: Vec<_> =
        unchosen.into_iter().chain(Priority::ALL.iter().map(ToString::to_string)).collect();
    let priority = Field::choice("priority", "Priority", &priorities).nullable();
    form.sending_changes().icon("edit").field(html! {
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
