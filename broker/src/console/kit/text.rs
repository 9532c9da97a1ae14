//! Numbers, times and users' data, as people read them.

use botq_protocol::Time;
use maud::{Markup, PreEscaped, html};

use crate::cli::text::rough_span;

/// The characters of a text that a table's cell gets.
const CELL_CHARACTERS: usize = 200;

/// Such as `1,234,567`.
pub fn number(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// Such as `1 item` or `1,200 items`.
pub fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

pub fn rate(value: f64) -> String {
    if value > 0.0 && value < 9.95 { format!("{value:.1}") } else { number(value.round() as u64) }
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..0.0005 => "0s".into(),
        ..0.9995 => format!("{:.0}ms", seconds * 1000.0),
        ..9.95 => format!("{seconds:.1}s"),
        _ => rough_span(seconds.round() as u64),
    }
}

/// `in_process` as `In process`.
pub fn title(name: impl ToString) -> String {
    let name = name.to_string().replace(['_', '-'], " ");
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The script writes it as `3m ago` or `in 2h`.
pub fn relative(time: impl Into<Option<Time>>) -> Markup {
    html! { @if let Some(time) = time.into() { time datetime=(time) data-as="relative" { (time) } } }
}

/// The script writes it as a date and time in the reader's zone.
pub fn exact(time: impl Into<Option<Time>>) -> Markup {
    html! { @if let Some(time) = time.into() { time datetime=(time) data-as="exact" { (time) } } }
}

/// The start of a text that may be long, on one line.
pub fn clipped(text: &str) -> Markup {
    let end = text.char_indices().nth(CELL_CHARACTERS).map(|(end, _)| end);
    let start = &text[..end.unwrap_or(text.len())];
    html! { span.clip title=(start) { (start) @if end.is_some() { "…" } } }
}

/// For a `pre` or `textarea`, whose parser would drop a first newline and all carriage returns.
pub fn verbatim(text: &str) -> Markup {
    PreEscaped(format!("\n{}", html! { (text) }.0.replace('\r', "&#13;")))
}

/// A JSON string without its quotes. Any other value stays as it is written.
pub fn unquoted(json: &str) -> String {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}
