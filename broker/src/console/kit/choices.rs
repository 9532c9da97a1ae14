//! Forms whose fields follow a choice, and lists of rows that can be added and removed.
//!
//! The script sets these up as the page loads, so they are not for a live page.

use maud::{Markup, html};

use super::icon;

/// A choice among values with their labels, which [`when`] can follow by the last part of `name`.
pub fn chooser(name: &str, label: &str, options: &[(String, String)], current: &str) -> Markup {
    html! { div.field { label {
        span { (label) }
        select name=(name) data-type="text" data-chooser=[name.rsplit('.').next()] autocomplete="off" {
            @for (value, label) in options { option value=(value) selected[value == current] { (label) } }
        }
    } } }
}

/// Fields that are shown and sent only while the nearest such chooser has one of `values`, which
/// have commas between them.
pub fn when(chooser: &str, values: &str, body: Markup) -> Markup {
    html! { fieldset data-when=(chooser) data-is=(values) hidden disabled { (body) } }
}

/// `blank` is the row that the button adds. A `#` in its fields' names becomes its number.
pub fn entries(rows: impl IntoIterator<Item = Markup>, blank: Markup, add: &str) -> Markup {
    let entry = |row: Markup| {
        html! { div.entry {
            div { (row) }
            button.quiet type="button" data-removes aria-label="Remove" title="Remove" { (icon("close")) }
        } }
    };
    html! { div.entries {
        @for row in rows { (entry(row)) }
        template { (entry(blank)) }
        button.small type="button" data-adds { (icon("plus")) (add) }
    } }
}

/// One member of the object `name`, whose key is typed too. `keys` is the id of a `datalist`.
pub fn pair(name: &str, keys: &str, key: &str, value: &str) -> Markup {
    html! { div.pair {
        input value=(key) list=(keys) aria-label="Field" placeholder="Field" autocomplete="off" required;
        span.soft { "is" }
        input name=(name) data-type="text" value=(value) aria-label="Value" placeholder="Value" autocomplete="off" required;
    } }
}
