//! An item's way through its queue's steps.

use botq_protocol::admin::{ItemInfo, RetryFrom};
use botq_protocol::{CompletionKind, Settings, State};
use maud::{Markup, html};

use super::Payload;
use crate::console::kit::*;
use crate::console::pages::actions::Actions;

/// The steps behind it are the item's own, since a queue's can change once its items are finished.
pub fn show(settings: &Settings, item: &ItemInfo, actions: &Actions, whole: &Link) -> Markup {
    let Some(current) = &item.step else { return html! {} };
    let later = settings.steps.iter().skip_while(|step| step.name != *current).skip(1);
    let outlook = match item.state {
        State::Completed => "Skipped",
        _ if item.kind.as_deref() == Some("sample") => "Skipped",
        state if state.is_open() => "To come",
        _ => "Not reached",
    };
    let name = |name: &str| {
        let step = settings.steps.iter().find(|step| step.name == name);
        html! {
            strong { (name) }
            @if step.is_some_and(|step| step.four_eyes) { span.tag { "four eyes" } }
            @if step.is_some_and(|step| !step.repeatable.unwrap_or(settings.repeatable)) { span.tag { "not repeatable" } }
        }
    };
    let steps = html! { ol.step-list {
        @for (index, done) in item.earlier_steps.iter().enumerate() {
            @let has_warning = done.kind == CompletionKind::Warning;
            @let tone = if has_warning { Tone::Warning } else { Tone::Good };
            li.(tone.class()) {
                header {
                    (name(&done.step))
                    (badge(tone, if done.by_hand { "Passed by hand" } else if has_warning { "Done with a warning" } else { "Done" }))
                    span.soft { "by " bdi { (done.by) } @if let Some(code) = &done.result_code { ", code " (code) } }
                    @if index == 0 { div.tools { (actions.retry(RetryFrom::First, "small", "Start over")) } }
                }
                @if let Some(result) = Payload::new(&done.result, &done.result_base64) { (result.brief(whole)) }
            }
        }
        li.(Tone::from(item.state).class()) aria-current="step" {
            header {
                (name(current))
                (badge(item.state, title(item.state)))
                div.tools { (actions.retry(RetryFrom::Failed, "small", "Retry this step")) (actions.pass("small", "Pass by hand")) }
            }
            @if let Some(result) = Payload::result(item) { (result.brief(whole)) }
        }
        @for step in later { li.plain.ahead { header { (name(&step.name)) span.soft { (outlook) } } } }
    } };
    card("Steps", "", steps)
}
