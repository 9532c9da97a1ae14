//! One labelled control of a form.

use maud::{Markup, Render, html};

use super::verbatim;

/// Decides the control, and the JSON that the script makes of it.
#[derive(Clone, PartialEq, Eq)]
pub enum Kind {
    Text,
    Paragraph,
    Email,
    /// One's own, for a password manager.
    UserName,
    /// With its `autocomplete` hint.
    Password(&'static str),
    Number,
    /// Ticked if its value is `true`.
    Check,
    /// One of these. An empty one stands for none.
    Choice(Vec<String>),
    /// A list of texts, typed with commas between them.
    List,
    /// A list of texts, one on each line.
    Lines,
    /// Sent exactly as it is typed.
    Json,
    /// Any text, sent in base64.
    Bytes,
    /// A span, or a time in the reader's zone.
    When,
}

/// The name `a.b` is the field `b` of the argument `a`. An empty field is left out.
#[derive(Clone)]
pub struct Field {
    pub name: String,
    kind: Kind,
    label: String,
    value: String,
    hint: String,
    example: String,
    is_required: bool,
    is_nullable: bool,
}

impl Field {
    pub fn new(kind: Kind, name: &str, label: &str) -> Self {
        let (name, label) = (name.into(), label.into());
        let [value, hint, example] = Default::default();
        Self { name, kind, label, value, hint, example, is_required: false, is_nullable: false }
    }

    pub fn text(name: &str, label: &str) -> Self {
        Self::new(Kind::Text, name, label)
    }

    pub fn choice(name: &str, label: &str, options: &[impl ToString]) -> Self {
        Self::new(Kind::Choice(options.iter().map(ToString::to_string).collect()), name, label)
    }

    /// Falls back on JSON for entries that commas would not keep apart.
    pub fn list(name: &str, label: &str, entries: &[String]) -> Self {
        let is_plain = |entry: &String| entry.trim() == entry && !entry.contains([',', '\n', '\r']);
        if entries.iter().all(is_plain) {
            Self::new(Kind::List, name, label).value(entries.join(", "))
        } else {
            Self::new(Kind::Json, name, label).value(serde_json::json!(entries))
        }
    }

    pub fn value(self, value: impl ToString) -> Self {
        Self { value: value.to_string(), ..self }
    }

    pub fn hint(self, hint: &str) -> Self {
        Self { hint: hint.into(), ..self }
    }

    pub fn example(self, example: &str) -> Self {
        Self { example: example.into(), ..self }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// In a form that sends its changes, emptying it sends `null` and not an empty text or list.
    pub fn nullable(self) -> Self {
        Self { is_nullable: true, ..self }
    }

    fn control(&self) -> Markup {
        let Self { name, value, example, is_required, is_nullable, .. } = self;
        let (input, sent_as) = match self.kind {
            Kind::Text | Kind::UserName | Kind::Paragraph | Kind::Choice(_) => ("text", "text"),
            Kind::Email => ("email", "text"),
            Kind::Password(_) => ("password", "text"),
            Kind::Number => ("text", "number"),
            Kind::Check => ("checkbox", "check"),
            Kind::List => ("text", "list"),
            Kind::Lines => ("text", "lines"),
            Kind::Json => ("text", "json"),
            Kind::Bytes => ("text", "bytes"),
            Kind::When => ("text", "when"),
        };
        let autocomplete = match self.kind {
            Kind::Password(hint) => hint,
            Kind::UserName => "username",
            _ => "off",
        };
        html! { @match &self.kind {
            Kind::Check => { input type=(input) name=(name) data-type=(sent_as) checked[value == "true"]; }
            Kind::Choice(options) => {
                select name=(name) data-type=(sent_as) data-nullable[*is_nullable] {
                    @for option in options { option value=(option) selected[option == value] { (option) } }
                }
            }
            Kind::Paragraph | Kind::Lines | Kind::Json | Kind::Bytes => {
                textarea.code[self.kind != Kind::Paragraph] name=(name) data-type=(sent_as)
                    rows=((value.lines().count() + value.len() / 60).clamp(2, 12)) spellcheck="false" autocomplete="off"
                    placeholder=(example) required[*is_required] data-nullable[*is_nullable] { (verbatim(value)) }
            }
            _ => {
                input type=(input) name=(name) data-type=(sent_as) value=(value) placeholder=(example)
                    autocomplete=(autocomplete) autocapitalize="none" required[*is_required] data-nullable[*is_nullable];
            }
        } }
    }
}

impl Render for Field {
    fn render(&self) -> Markup {
        html! { div.field.check[self.kind == Kind::Check] {
            label { span { (self.label) } (self.control()) }
            @if !self.hint.is_empty() { small { (self.hint) } }
        } }
    }
}
