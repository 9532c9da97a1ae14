//! The frame around every page.

use botq_protocol::admin::SignOut;
use maud::{DOCTYPE, Markup, Render, html};

use super::{Link, dialog, icon, number};
use crate::console::pages::SECTIONS;
use crate::console::{Visit, assets};

const KEYS: &[(&str, &str)] = &[
    ("/", "Go to the filter"),
    ("j k", "Next and previous row"),
    ("Enter", "Open the row"),
    ("x", "Select the row"),
    ("a", "Select all rows"),
    ("b", "Go to the actions on the selection"),
    ("[ ]", "Previous and next tab"),
    ("n", "Next page"),
    ("h", "All queues"),
    ("Esc", "Close, or clear the selection"),
    ("?", "This list"),
];

#[derive(Default)]
pub struct Page {
    title: String,
    trail: Vec<(String, Link)>,
    banner: Markup,
    badges: Markup,
    summary: Markup,
    tools: Markup,
    body: Markup,
    is_live: bool,
}

impl Page {
    pub fn new(title: impl ToString) -> Self {
        Self { title: title.to_string(), ..Self::default() }
    }

    /// Adds a step to the trail above the title.
    pub fn under(mut self, name: &str, link: Link) -> Self {
        self.trail.push((name.into(), link));
        self
    }

    /// Above the title.
    pub fn banner(self, banner: Markup) -> Self {
        Self { banner, ..self }
    }

    /// Beside the title.
    pub fn badges(self, badges: Markup) -> Self {
        Self { badges, ..self }
    }

    /// Below the title.
    pub fn summary(self, summary: impl Render) -> Self {
        Self { summary: summary.render(), ..self }
    }

    /// The buttons to the right of the title.
    pub fn tools(self, tools: Markup) -> Self {
        Self { tools, ..self }
    }

    /// Adds to the body.
    pub fn body(mut self, more: Markup) -> Self {
        self.body.0 += &more.0;
        self
    }

    /// The script reads it again every few seconds, and changes what differs.
    pub fn live(self) -> Self {
        Self { is_live: true, ..self }
    }

    /// For somebody who has signed in, and for whom so many items are `waiting` in review.
    pub fn framed(&self, visit: &Visit, waiting: u64) -> Markup {
        self.document(html! {
            a.skip href="#main" { "Skip to the content" }
            (sidebar(visit, waiting))
            main #main tabindex="-1" data-live[self.is_live] {
                div.banner { (self.banner) }
                div.top {
                    nav.trail aria-label="Trail" { @for (name, link) in &self.trail { a href=(link) { (name) } } }
                    @if self.is_live { button #live .quiet.small type="button" data-keep { "Live" } }
                }
                header.heading {
                    div {
                        div.name { h1 { (self.title) } (self.badges) }
                        @if !self.summary.0.is_empty() { p { (self.summary) } }
                    }
                    div.tools { (self.tools) }
                }
                (self.body)
            }
        })
    }

    /// For somebody who has not.
    pub fn alone(&self) -> Markup {
        self.document(html! { main #main .alone {
            div.brand { (icon("logo")) "botq" }
            section.card { h1 { (self.title) } (self.body) }
            p { (self.summary) }
        } })
    }

    fn document(&self, body: Markup) -> Markup {
        html! { (DOCTYPE) html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (self.title) @for (name, _) in self.trail.iter().skip(1) { " · " (name) } " · botq" }
                link rel="icon" href=(assets::url("logo.svg"));
                @for sheet in assets::stylesheets() { link rel="stylesheet" href=(sheet); }
                script src=(assets::url("theme.js")) {}
                script type="module" src=(assets::url("console.js")) {}
            }
            body {
                (body)
                div #toasts role="status" {}
                noscript { "The console needs JavaScript. Turn it on for this site." }
            }
        } }
    }
}

fn sidebar(visit: &Visit, waiting: u64) -> Markup {
    let offered = SECTIONS.iter().filter(|section| (section.is_offered)(visit));
    let path = visit.here.path().trim_start_matches("/console");
    let current = SECTIONS.iter().rfind(|section| section.holds(path));
    let is_account = path == "/account";
    let keys = html! { dl.facts.keys { @for (keys, effect) in KEYS {
        dt { @for key in keys.split(' ') { kbd { (key) } } } dd { (effect) }
    } } };
    let offered: Vec<_> = offered.collect();
    html! { aside {
        a.brand href=(Link::to("")) { (icon("logo")) "botq" }
        nav aria-label="Sections" { @for (index, section) in offered.iter().enumerate() {
            @if index > 0 && offered[index - 1].group != section.group { small { (section.group) } }
            @let is_current = !is_account && current.is_some_and(|current| current.path == section.path);
            a href=(Link::to(section.path)) aria-current=[is_current.then_some("page")] {
                (icon(section.icon)) (section.name)
                @if section.path == "/review" && waiting > 0 { " " span.waiting-count { (number(waiting)) } }
            }
        } }
        div.own {
            a href=(Link::to("/account")) aria-current=[is_account.then_some("page")] title="Your account" {
                (icon("user")) span.clip { (visit.name()) }
            }
            button.quiet type="button" data-theme-switch { (icon("theme")) span { "Light or dark" } }
            div #keys { (dialog("quiet", html! { (icon("keyboard")) span { "Keyboard" } }, "Keyboard", keys)) }
            (visit.form::<SignOut>(None).class("quiet").icon("leave").then(Link::to("/sign-in")).button("Sign out"))
        }
    } }
}
