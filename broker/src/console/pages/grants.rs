//! Roles, as users' and tokens' pages show and edit them.

use botq_protocol::admin::{Grant, Role};
use maud::{Markup, html};

use crate::cli::text::optional;
use crate::console::kit::Form;

/// Empty rows for further roles.
const SPARE_ROWS: usize = 2;

pub fn show(grants: &[Grant]) -> Markup {
    html! {
        @for grant in grants { span.tag {
            (grant.role)
            @if let Some(queue) = &grant.queue { " of " (queue) }
            @if let Some(label) = &grant.label { " of label " (label) }
        } }
        @if grants.is_empty() { span.soft { "None" } }
    }
}

/// Adds the fields for the argument `grants`.
pub fn edit(form: Form, grants: &[Grant]) -> Form {
    let rows = grants.iter().map(Some).chain([None; SPARE_ROWS]).enumerate();
    form.with("grants", [(); 0]).field(html! { fieldset.grants {
        span { "Role" } span { "On the queue" } span { "Or on the label" }
        @for (index, grant) in rows {
            select name={ "grants." (index) ".role" } data-type="text" aria-label={ "Role " (index + 1) } {
                option {}
                @for &role in Role::ALL { option selected[grant.is_some_and(|grant| grant.role == role)] { (role) } }
            }
            @for (name, value) in [("queue", grant.map(|it| &it.queue)), ("label", grant.map(|it| &it.label))] {
                input name={ "grants." (index) "." (name) } data-type="text" autocomplete="off"
                    aria-label={ "The " (name) " of role " (index + 1) } value=(optional(value.cloned().flatten()));
            }
        }
        small { "With no queue or label, a role holds on the whole broker. Clear a row to take it away." }
    } })
}
