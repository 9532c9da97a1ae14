//! An item's data or result. It is never parsed into numbers, so it shows as it is stored.

use std::borrow::Cow;

use botq_protocol::admin::ItemInfo;
use botq_protocol::json::{self, Raw};
use bytesize::ByteSize;
use maud::{Markup, html};

use crate::console::kit::*;

/// More would make a page slow.
const SHOWN_BYTES: usize = 256 * 1024;
const SHOWN_FIELDS: usize = 200;
/// For a page that shows many.
const BRIEF_BYTES: usize = 8 * 1024;

#[derive(PartialEq)]
enum Encoding {
    Json,
    Text,
    Base64,
}

pub struct Payload<'a> {
    pub text: Cow<'a, str>,
    encoding: Encoding,
}

impl<'a> Payload<'a> {
    pub fn new(raw: &'a Option<Raw>, base64: &'a Option<String>) -> Option<Self> {
        if let Some(raw) = raw {
            return Some(Self { text: raw.get().into(), encoding: Encoding::Json });
        }
        let bytes = json::extract("data", None, base64.as_deref()).ok()??;
        Some(match String::from_utf8(bytes.into()) {
            Ok(text) if !text.contains('\0') => {
                Self { text: text.into(), encoding: Encoding::Text }
            }
            _ => Self { text: base64.as_deref()?.into(), encoding: Encoding::Base64 },
        })
    }

    pub fn data(item: &'a ItemInfo) -> Self {
        Self::new(&item.data, &item.data_base64)
            .unwrap_or(Self { text: "".into(), encoding: Encoding::Text })
    }

    pub fn result(item: &'a ItemInfo) -> Option<Self> {
        Self::new(&item.result, &item.result_base64)
    }

    /// The names of its fields, if it is an object.
    pub fn names(&self) -> Vec<String> {
        let members = json::members(&self.text).unwrap_or_default();
        members.into_iter().map(|(name, _)| name).take(SHOWN_FIELDS).collect()
    }

    /// A field's value. Dots in `path` lead into objects.
    pub fn value(&self, path: &str) -> Option<String> {
        json::field(&self.text, path).map(unquoted)
    }

    pub fn is_editable(&self) -> bool {
        self.text.len() <= SHOWN_BYTES
    }

    /// Its fields if it is a small object, and otherwise the start of its text.
    pub fn brief(&self, whole: &Link) -> Markup {
        let shown = &self.text[..self.text.floor_char_boundary(BRIEF_BYTES)];
        html! { div.brief {
            @match fields(shown) {
                Some(fields) => { (fields) }
                None => { pre { (verbatim(shown)) } }
            }
            @if shown.len() < self.text.len() {
                small { "The start of " (ByteSize(self.text.len() as u64)) ". " a href=(whole) { "Open all of it" } }
            }
        } }
    }

    /// For the argument `name` of an edit.
    pub fn field(&self, name: &str, label: &str) -> Markup {
        let encoded = format!("{name}_base64");
        let field = match self.encoding {
            _ if !self.is_editable() => {
                return html! { p { (label) " of this size is changed with " code { "botq admin item" } "." } };
            }
            Encoding::Json => {
                Field::new(Kind::Json, name, label).hint("JSON, stored exactly as you type it.")
            }
            Encoding::Text => Field::new(Kind::Bytes, &encoded, label),
            Encoding::Base64 => Field::new(Kind::Paragraph, &encoded, label).hint("In base64."),
        };
        html! { (field.value(&self.text)) }
    }

    /// `whole` is where to get what is too large to show.
    pub fn card(&self, heading: &str, whole: &Link) -> Markup {
        let shown = &self.text[..self.text.floor_char_boundary(SHOWN_BYTES)];
        let is_whole = shown.len() == self.text.len();
        let tools = html! {
            small { (ByteSize(self.text.len() as u64)) @if self.encoding == Encoding::Base64 { " of base64" } }
            @if is_whole { (copy_button("Copy", shown)) }
            @else { small { "of which this is the start" } a.button.small href=(whole) { "Open all of it" } }
        };
        card(
            heading,
            tools,
            html! {
                @if let Some(fields) = fields(shown) { (fields) }
                pre.stored { (verbatim(shown)) }
            },
        )
    }
}

fn fields(json: &str) -> Option<Markup> {
    let members = json::members(json).filter(|all| (1..=SHOWN_FIELDS).contains(&all.len()))?;
    Some(
        html! { dl.facts { @for (name, value) in members { dt { (name) } dd.code { (unquoted(value.get())) } } } },
    )
}
