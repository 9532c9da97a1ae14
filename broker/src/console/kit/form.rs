//! The one way from a form to an operation. The script sends the fields to the operation's route,
//! shows a refusal in the form, and otherwise reads the page again.

use botq_protocol::admin::{Operation, TryRule};
use maud::{Markup, Render, html};
use serde::Serialize;
use serde_json::{Map, json};

use super::{Field, dialog, icon};
use crate::console::Visit;

/// Renders as nothing if the visitor may not call the operation.
#[derive(Default)]
pub struct Form {
    is_allowed: bool,
    method: &'static str,
    route: String,
    fixed: Map<String, serde_json::Value>,
    body: Markup,
    done: String,
    then: Option<String>,
    reveal: Option<&'static str>,
    icon: Option<&'static str>,
    class: &'static str,
    sends_changes: bool,
    takes_selection: bool,
    has_dry_run: bool,
    trial: Option<String>,
    creates: bool,
}

impl Visit {
    /// `queue` is the operation's argument of that name, if it has one.
    pub fn form<O: Operation>(&self, queue: Option<&str>) -> Form {
        let form = Form::post(O::PATH);
        let form = Form { is_allowed: self.may::<O>(queue), method: O::METHOD, ..form };
        queue.into_iter().fold(form, |form, queue| form.with("queue", queue))
    }
}

impl Form {
    /// For a route of the HTTP API that is not in the table of operations.
    pub fn post(path: &str) -> Self {
        Self {
            is_allowed: true,
            method: "POST",
            route: format!("/console/api{path}"),
            ..Self::default()
        }
    }

    /// An argument that the visitor does not choose.
    pub fn with(mut self, name: &str, value: impl Serialize) -> Self {
        self.fixed.insert(name.into(), json!(value));
        self
    }

    /// A field, or any other markup.
    pub fn field(mut self, field: impl Render) -> Self {
        field.render_to(&mut self.body.0);
        self
    }

    pub fn explain(self, text: &str) -> Self {
        self.field(html! { p { (text) } })
    }

    /// What to say once it is done. An action on items tells what it changed instead.
    pub fn done(self, message: &str) -> Self {
        Self { done: message.into(), ..self }
    }

    /// Where to go once it is done. `{name}` stands for that field of the reply.
    pub fn then(self, link: impl ToString) -> Self {
        Self { then: Some(link.to_string()), ..self }
    }

    /// Shows this field of the reply, to be copied: a secret that is given once.
    pub fn reveal(self, field: &'static str) -> Self {
        Self { reveal: Some(field), ..self }
    }

    pub fn icon(self, name: &'static str) -> Self {
        Self { icon: Some(name), ..self }
    }

    /// Of its button: any of `primary`, `danger`, `small` and `quiet`.
    pub fn class(self, class: &'static str) -> Self {
        Self { class, ..self }
    }

    /// Sends only the fields that were edited, so that it undoes nobody's change to the others.
    pub fn sending_changes(self) -> Self {
        Self { sends_changes: true, ..self }
    }

    /// Sends the ticked rows as `ids`, or else the list's `filter`.
    pub fn taking_selection(self) -> Self {
        Self { takes_selection: true, ..self }
    }

    /// Offers to send it with `dry_run` first.
    pub fn with_dry_run(self) -> Self {
        Self { has_dry_run: true, ..self }
    }

    /// Offers to send it to `TryRule` first, and shows the reply.
    pub fn with_trial(self) -> Self {
        Self { trial: Some(Self::post(TryRule::PATH).route), ..self }
    }

    /// For an operation that makes or replaces: edits what has this name, or without one asks for
    /// a name that is not taken.
    pub fn named(self, name: Option<&str>) -> Self {
        match name {
            Some(name) => self.with("name", name),
            None => Self { creates: true, ..self.field(Field::text("name", "Name").required()) },
        }
    }

    /// One button that does it at once.
    pub fn button(self, label: &str) -> Markup {
        self.around(html! { button class=(self.class) { (self.label(label)) } }, true)
    }

    /// In the page itself.
    pub fn inline(self, submit: &str) -> Markup {
        self.around(self.footer(submit, false), false)
    }

    /// Behind a button that opens it.
    pub fn dialog(self, label: &str, heading: &str, submit: &str) -> Markup {
        let form = self.around(self.footer(submit, true), false);
        html! { @if self.is_allowed { (dialog(self.class, self.label(label), heading, form)) } }
    }

    fn label(&self, label: &str) -> Markup {
        html! { @if let Some(name) = self.icon { (icon(name)) } (label) }
    }

    fn footer(&self, submit: &str, can_close: bool) -> Markup {
        html! {
            div.outcome role="alert" {}
            footer {
                button.primary.danger[self.class.contains("danger")] { (submit) }
                @if self.has_dry_run { button data-dry-run { "Dry run" } }
                @if let Some(route) = &self.trial { button data-trial=(route) { "Try on past events" } }
                @if can_close { button type="button" data-closes { "Back" } }
            }
        }
    }

    fn around(&self, end: Markup, is_bare: bool) -> Markup {
        html! { @if self.is_allowed {
            form.bare[is_bare] method="post" action=(self.route) data-method=(self.method)
                data-fixed=(json!(self.fixed)) data-done=(self.done) data-then=[&self.then]
                data-reveal=[self.reveal] data-changes[self.sends_changes] data-creates[self.creates]
                data-selection[self.takes_selection] { (self.body) (end) }
        } }
    }
}
