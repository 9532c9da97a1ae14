//! The part of the settings form for a queue's steps.

use botq_protocol::{OnApprovalTimeout, Priority, Step};
use maud::{Markup, html};

use crate::cli::text::optional;
use crate::console::kit::*;

pub fn editor(steps: &[Step]) -> Markup {
    let rows = steps.iter().enumerate().map(|(index, step)| row(&index.to_string(), step));
    html! { fieldset.across.step-editor data-whole="steps" {
        small {
            "In order. What a step leaves empty is as the queue says. While there are unfinished items, "
            "steps can be changed and added, but not renamed or removed."
        }
        (entries(rows, row("#", &Step::default()), "Add a step"))
    } }
}

fn row(index: &str, step: &Step) -> Markup {
    let name = |field: &str| format!("steps.{index}.{field}");
    let text = |field, label, value: String| Field::text(&name(field), label).value(value);
    let choice = |field, label, all: Vec<&'static str>, value: String| {
        Field::choice(&name(field), label, &[vec![""], all].concat()).value(value)
    };
    html! { div.fields {
        (text("name", "Step name", step.name.clone()).required())
        (choice("priority", "Priority", names(Priority::ALL), optional(step.priority)))
        (text("lease", "Lease", optional(step.lease)))
        (Field::new(Kind::Number, &name("attempts"), "Attempts").value(optional(step.attempts)))
        div.field { label {
            span { "Repeatable" }
            select name=(name("repeatable")) data-type="json" {
                @for (value, label) in [(None, ""), (Some(true), "yes"), (Some(false), "no")] {
                    option value=(optional(value)) selected[value == step.repeatable] { (label) }
                }
            }
        } }
        (text("approval_timeout", "Approval timeout", optional(step.approval_timeout)))
        (choice("on_approval_timeout", "On approval timeout", names(OnApprovalTimeout::ALL), optional(step.on_approval_timeout)))
        (Field::new(Kind::Check, &name("four_eyes"), "Four eyes").value(step.four_eyes).hint("Not the bot of the step before."))
    } }
}

fn names<T: Copy + Into<&'static str>>(all: &[T]) -> Vec<&'static str> {
    all.iter().map(|&value| value.into()).collect()
}
