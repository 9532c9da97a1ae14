//! The machines on which agents run.

use botq_protocol::Refusal;
use botq_protocol::admin::*;
use bytesize::ByteSize;
use maud::{Markup, html};

use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

pub async fn list(visit: Visit) -> Result<Page, Refusal> {
    let list = visit.call(ListNodes { cursor: visit.query("cursor")? }).await?;
    let rows = html! { @for node in &list.nodes { tr #{ "node-" (node.name) } {
        td { a.subject href=(Link::to("/nodes").join(&node.name)) { (clipped(&node.name)) } (tags(&node.offer.labels)) (tags(&node.labels)) }
        td { (status(node)) }
        @for room in Room::of(&node.health) { td { div.meter { (room.bar()) small { (room.free()) " free of " (room.total()) } } } }
        td { (desktop(node)) }
        td.soft { (relative(node.last_heard)) }
        td { div.tools { (buttons(&visit, node, "small")) } }
    } } };
    let headings = ["Node", "Status", "Memory", "Disk", "Desktop", "Last heard", ""];
    let none = empty(
        "No nodes yet",
        html! { p { "Start " code { "botq agent" } " on a machine, and it shows here." } },
    );
    let page = Page::new("Nodes").summary("Machines whose agents start bots and containers.");
    Ok(page.live().body(html! { section.card {
        (table_or(&headings, rows, none))
        (page_footer(&visit.here, list.next.as_deref()))
    } }))
}

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let node = visit.call(GetNode { node: visit.part("node")? }).await?;
    let name = &node.name;
    let labels =
        visit.form::<UpdateNode>(None).with("node", name).with("labels", [(); 0]).done("Saved.");
    let labels = labels.field(
        Field::list("labels", "Labels", &node.labels).hint("Beside those in its agent's file."),
    );
    let forget = visit.form::<DeleteNode>(None).with("node", name).then(Link::to("/nodes"));
    let forget = forget.explain("It shows again when its agent next reports.").done("Forgotten.");
    let tools = html! {
        (labels.dialog("Labels", &format!("Labels of {name}"), "Save"))
        (buttons(&visit, &node, ""))
        @if !node.online { (forget.class("danger").dialog("Forget", &format!("Forget {name}?"), "Forget")) }
    };
    let page = Page::new(name).under("Nodes", Link::to("/nodes")).badges(status(&node));
    Ok(page.tools(tools).live().body(html! {
        div.figures { @for room in Room::of(&node.health) {
            (figure(room.tone(), &format!("Free {}", room.name), room.free(), html! { "of " (room.total()) (room.bar()) }))
        } }
        div.halves {
            (card("Details", html! { a.button.small href=(Link::to("/runs").with("node", name)) { "Its runs" } }, html! { dl.facts {
                (fact("Last heard", relative(node.last_heard)))
                (fact("Desktop", desktop(&node)))
                (fact("Can start", tags(&node.offer.bots)))
                (fact("Labels", html! { (tags(&node.offer.labels)) (tags(&node.labels)) }))
            } }))
            (card("Containers", "", containers(&visit, &node)))
        }
        (card("Requests", "", requests(&node)))
    }))
}

/// Memory or disk.
struct Room {
    name: &'static str,
    free: u64,
    total: u64,
    is_low: bool,
}

impl Room {
    fn of(health: &NodeHealth) -> [Self; 2] {
        let room = |name, free, total, is_low| Self { name, free, total, is_low };
        [
            room("memory", health.memory_free, health.memory_total, health.is_memory_low),
            room("disk", health.disk_free, health.disk_total, health.is_disk_low),
        ]
    }

    fn tone(&self) -> Tone {
        if self.is_low { Tone::Bad } else { Tone::Waiting }
    }

    fn bar(&self) -> Markup {
        shares(self.total, [(self.tone(), self.total.saturating_sub(self.free))])
    }

    fn free(&self) -> String {
        ByteSize(self.free).to_string()
    }

    fn total(&self) -> String {
        ByteSize(self.total).to_string()
    }
}

fn status(node: &NodeInfo) -> Markup {
    html! {
        @if node.online { (badge(Tone::Good, "Online")) } @else { (badge(Tone::Bad, "Offline")) }
        @if !node.enabled { " " (badge(Tone::Warning, "Disabled")) }
        @for room in Room::of(&node.health) { @if room.is_low { " " (badge(Tone::Bad, format!("Low {}", room.name))) } }
    }
}

fn desktop(node: &NodeInfo) -> Markup {
    match node.health.desktop_locked {
        Some(true) => badge(Tone::Warning, "Locked"),
        Some(false) => html! { "Unlocked" },
        None => html! { span.soft { "None" } },
    }
}

fn buttons(visit: &Visit, node: &NodeInfo, class: &'static str) -> Markup {
    let (verb, done) = if node.enabled { ("Disable", "Disabled.") } else { ("Enable", "Enabled.") };
    let update =
        visit.form::<UpdateNode>(None).with("node", &node.name).with("enabled", !node.enabled);
    let relaunch = visit.form::<RelaunchAgent>(None).with("node", &node.name);
    html! {
        @if node.online { (relaunch.done("The agent is asked to start afresh. Its bots run on.").class(class).button("Relaunch")) }
        (update.done(done).class(class).button(verb))
    }
}

fn containers(visit: &Visit, node: &NodeInfo) -> Markup {
    let rows = html! { @for (name, labels) in &node.offer.containers { tr {
        @let is_started = node.started_containers.contains(name);
        @let button = |form: Form, label: &str| form.with("node", &node.name).with("container", name).done("Requested.").class("small").button(label);
        td { strong { (name) } }
        td { @if is_started { (badge(Tone::Good, "Started")) } @else { (badge(Tone::Plain, "Stopped")) } }
        td { (tags(labels)) }
        td { div.tools { @if node.online {
            @if is_started { (button(visit.form::<StopContainer>(None), "Stop")) }
            @else if node.enabled { (button(visit.form::<StartContainer>(None), "Start")) }
        } } }
    } } };
    table_or(
        &["Container", "State", "Labels", ""],
        rows,
        html! { p.padded.soft { "Its agent's file names none." } },
    )
}

fn requests(node: &NodeInfo) -> Markup {
    let tone = |state| match state {
        RequestState::Waiting => Tone::Waiting,
        RequestState::Done => Tone::Good,
        RequestState::Failed => Tone::Bad,
    };
    let rows = html! { @for request in node.requests.iter().rev() { tr {
        td.soft { (exact(request.requested)) }
        td { (title(request.action)) " " strong { (optional(request.container.as_ref())) } }
        td { (request.requested_by) }
        td.prose { (badge(tone(request.state), title(request.state))) " " (optional(request.error.as_ref())) }
    } } };
    table_or(
        &["When", "What", "By", "Outcome"],
        rows,
        html! { p.padded.soft { "No relaunch or container has been asked for." } },
    )
}
