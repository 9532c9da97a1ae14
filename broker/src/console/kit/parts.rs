//! Small pieces of a page.

use botq_protocol::State;
use botq_protocol::admin::Counts;
use maud::{Markup, Render, html};

use super::{Link, number};
use crate::console::assets;

/// A colour with a meaning. Words always say the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Waiting,
    Later,
    Busy,
    Warning,
    Good,
    Bad,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Waiting => "waiting",
            Self::Later => "later",
            Self::Busy => "busy",
            Self::Warning => "warning",
            Self::Good => "good",
            Self::Bad => "bad",
        }
    }
}

impl From<State> for Tone {
    fn from(state: State) -> Self {
        match state {
            State::Pending => Self::Waiting,
            State::Deferred => Self::Later,
            State::Locked => Self::Busy,
            State::Review => Self::Warning,
            State::Completed => Self::Good,
            State::Failed => Self::Bad,
            State::Dropped | State::Cancelled => Self::Plain,
        }
    }
}

/// `name` is the id of a symbol in `icons.svg`.
pub fn icon(name: &str) -> Markup {
    html! { svg.icon aria-hidden="true" { use href={ (assets::url("icons.svg")) "#" (name) } {} } }
}

pub fn badge(tone: impl Into<Tone>, text: impl ToString) -> Markup {
    html! { span.badge.(tone.into().class()) { (text.to_string()) } }
}

pub fn tags(tags: &[String]) -> Markup {
    html! { @for tag in tags { span.tag { (tag) } } }
}

pub fn notice(tone: Tone, body: impl Render) -> Markup {
    html! { div.notice.(tone.class()) { (icon("alert")) div { (body) } } }
}

/// Stands for a list with nothing in it. `advice` says what to do next.
pub fn empty(heading: &str, advice: impl Render) -> Markup {
    html! { div.empty { (icon("inbox")) h3 { (heading) } div { (advice) } } }
}

/// `tools` stand to the right of the heading.
pub fn card(heading: &str, tools: impl Render, body: Markup) -> Markup {
    html! { section.card { header { h2 { (heading) } div.tools { (tools) } } (body) } }
}

/// `rows` are `tr` elements. A heading that starts with `#` is that of a column of numbers.
pub fn table(headings: &[&str], rows: Markup) -> Markup {
    html! { div.scroll { table {
        thead { tr { @for heading in headings {
            th.number[heading.starts_with('#')] { (heading.trim_start_matches('#')) }
        } } }
        tbody { (rows) }
    } } }
}

/// One large number, for a `div.figures`.
pub fn figure(tone: impl Into<Tone>, label: &str, value: impl Render, note: impl Render) -> Markup {
    html! { div.figure.(tone.into().class()) { span.label { (label) } strong { (value) } small { (note) } } }
}

/// One line of a `dl.facts`, or nothing if the value is empty.
pub fn fact(label: &str, value: impl Render) -> Markup {
    let value = value.render();
    html! { @if !value.0.is_empty() { dt { (label) } dd { (value) } } }
}

/// One link of a `nav.tabs` or `nav.switch`.
pub fn tab(link: &Link, is_current: bool, label: impl Render) -> Markup {
    html! { a href=(link) aria-current=[is_current.then_some("page")] { (label) } }
}

/// One link of a `nav.states`. The tab for everything has no tone.
pub fn counted_tab(
    link: &Link,
    is_current: bool,
    tone: Option<Tone>,
    name: &str,
    count: Option<u64>,
) -> Markup {
    html! { a.(tone.map_or("every", Tone::class)) href=(link) aria-current=[is_current.then_some("page")] {
        span.label { (super::title(name)) } " "
        strong.zero[count.unwrap_or(0) == 0] title=[count.is_none().then_some("Not counted")] { (count.map_or("–".into(), number)) }
    } }
}

/// A button that drops down `entries`, which are links and buttons.
pub fn menu(label: impl Render, entries: Markup) -> Markup {
    html! { details.menu { summary.button { (label) (icon("down")) } div { (entries) } } }
}

/// A button, and the dialog that it opens.
pub fn dialog(class: &str, label: impl Render, heading: &str, body: Markup) -> Markup {
    html! {
        button type="button" class=(class) data-opens { (label) }
        dialog aria-label=(heading) {
            h2 { (heading) }
            (body)
            button.quiet.close type="button" data-closes aria-label="Close" { (icon("close")) }
        }
    }
}

pub fn copy_button(label: &str, text: &str) -> Markup {
    // As JSON, since an attribute would not keep every character.
    let json = serde_json::Value::from(text);
    html! { button.small type="button" data-copy=(json) { (icon("copy")) (label) } }
}

/// Links to the first and next pages of a list that `here` pages by `cursor`.
pub fn pager(here: &Link, next: Option<&str>) -> Markup {
    html! {
        @if here.get("cursor").is_some() { a.button.small href=(here.without("cursor")) { "First page" } }
        @if let Some(next) = next {
            a.button.small rel="next" href=(here.with("cursor", next)) { "Next page" }
        }
    }
}

/// A count that leads to its items.
pub fn count_link(items: &Link, counts: &Counts, state: State) -> Markup {
    let count = counts[state];
    html! {
        a.count.zero[count == 0].(Tone::from(state).class()) href=(items.with("state", state))
            aria-label={ (count) " " (state) } { (number(count)) }
    }
}

/// A bar that shows each part's share of `whole`.
pub fn shares(whole: u64, parts: impl IntoIterator<Item = (Tone, u64)>) -> Markup {
    let mut end = 0.0;
    let bars = parts.into_iter().map(|(tone, part)| {
        let width = 100.0 * part as f64 / whole.max(1) as f64;
        end += width;
        (tone, format!("{:.2}", end - width), format!("{width:.2}"))
    });
    html! { svg.shares viewBox="0 0 100 1" preserveAspectRatio="none" aria-hidden="true" {
        @for (tone, x, width) in bars { rect.(tone.class()) x=(x) width=(width) height="1" {} }
    } }
}

/// The [`pager`] as the foot of a card, if there is more than one page.
pub fn page_footer(here: &Link, next: Option<&str>) -> Markup {
    let links = pager(here, next);
    html! { @if !links.0.is_empty() { footer { span {} div.tools { (links) } } } }
}

/// The parameters of `link`, for a form that leads to the same page.
pub fn hidden_fields(link: &Link) -> Markup {
    html! { @for (name, value) in link.pairs() { input type="hidden" name=(name) value=(value); } }
}

/// For the parameter `name`, in a `form.search`.
pub fn search_field(here: &Link, name: &str, label: &str) -> Markup {
    html! { input type="search" name=(name) value=[here.get(name)] placeholder=(label) aria-label=(label) autocomplete="off"; }
}

/// A [`table`], or `otherwise` if there are no rows.
pub fn table_or(headings: &[&str], rows: Markup, otherwise: Markup) -> Markup {
    if rows.0.is_empty() { otherwise } else { table(headings, rows) }
}

/// The name of something below `section`, as a link to its page.
pub fn name_link(section: &str, name: Option<&str>) -> Markup {
    html! { @if let Some(name) = name { a href=(Link::to(section).join(name)) { (name) } } }
}

/// A name and its value among others in a line.
pub fn argument(name: &str, value: &serde_json::Value) -> Markup {
    html! { span.argument { span.soft { (name) " " } code { (super::unquoted(&value.to_string())) } } " " }
}

/// Links that set the parameter `name` to one of `values`, or take it away.
pub fn switch<T: ToString>(here: &Link, name: &str, values: &[T]) -> Markup {
    let first = here.without("cursor");
    html! { nav.switch aria-label=(super::title(name)) {
        (tab(&first.without(name), here.get(name).is_none(), "All"))
        @for value in values.iter().map(ToString::to_string) {
            (tab(&first.with(name, &value), here.get(name) == Some(value.as_str()), super::title(&value)))
        }
    } }
}
