//! The members of the cluster, as its leader sees them.

use botq_protocol::Refusal;
use botq_protocol::admin::*;
use bytesize::ByteSize;
use maud::{Markup, html};

use crate::cli::text::optional;
use crate::console::Visit;
use crate::console::kit::*;

const HOW_TO_JOIN: &str = "Start it first, on an empty folder, with --peer, --cluster-secret and \
                           --join. It gets its vote once it has caught up.";

pub async fn show(visit: Visit) -> Result<Page, Refusal> {
    let status = visit.call(GetCluster {}).await?;
    let page = Page::new("Cluster");
    if status.node.is_none() {
        let advice = html! { p {
            "To survive the loss of a machine, start it with " code { "--peer" } " and "
            code { "--cluster-secret" } ", and add two more nodes."
        } };
        return Ok(page.body(html! { section.card { (empty("This broker is alone", advice)) } }));
    }
    let condition = match status.spare_voters() {
        0 => badge(Tone::Warning, "Cannot lose a node"),
        spare => badge(Tone::Good, format!("Can lose {}", counted(spare as u64, "node"))),
    };
    let add = visit.form::<AddMember>(None).explain(HOW_TO_JOIN).field(address("peer"));
    let add = add.done("Added.").class("primary").icon("plus");
    let rows = html! { @for member in &status.members { (row(&visit, member)) } };
    let headings = ["Node", "Role", "State", "#Behind", "#Log", "#Spare disk", "Version", ""];
    let page = page.badges(condition).tools(add.dialog("Add a node", "Add a node", "Add"));
    let summary = format!("A reply means that a majority has it on disk. Term {}.", status.term);
    Ok(page.summary(summary).live().body(html! { section.card { (table(&headings, rows)) } }))
}

fn address(name: &str) -> Field {
    Field::text(name, "Peer address").example("host:7435").required()
}

fn row(visit: &Visit, member: &MemberInfo) -> Markup {
    let report = member.report.as_ref();
    let size = |read: fn(&MemberReport) -> u64| optional(report.map(|it| ByteSize(read(it))));
    let tone = match member.role {
        MemberRole::Leader => Tone::Busy,
        MemberRole::Follower => Tone::Plain,
        MemberRole::Learner => Tone::Waiting,
    };
    html! { tr #{ "member-" (member.peer) } {
        td { strong { (member.peer) } br; small.soft { (optional(report.map(|report| &report.url))) } }
        td { (badge(tone, title(member.role))) }
        td.prose {
            @if member.reachable == Some(true) { (badge(Tone::Good, "In touch")) }
            @else { (badge(Tone::Bad, "Unreachable")) " " (optional(member.problem.as_ref())) }
        }
        td.number { (optional(member.lag.map(number))) }
        td.number { (size(|report| report.log_bytes)) }
        td.number { (size(|report| report.spare_bytes)) }
        td.soft { (optional(report.map(|report| &report.version))) }
        td { div.tools { @if member.role != MemberRole::Leader { (buttons(visit, member)) } } }
    } }
}

fn buttons(visit: &Visit, member: &MemberInfo) -> Markup {
    let peer = &member.peer;
    let lead = visit.form::<HandOverLead>(None).with("to", peer).done("Handing over.");
    let replace = visit.form::<ReplaceMember>(None).with("old", peer).explain(HOW_TO_JOIN);
    let replace = replace.field(address("new").value(peer)).done("Replaced.");
    let remove = visit.form::<RemoveMember>(None).with("peer", peer).done("Removed.");
    let remove = remove.explain("It can come back only with an empty data folder.");
    html! {
        @if member.role == MemberRole::Follower && member.reachable == Some(true) {
            (lead.class("small").button("Make leader"))
        }
        (replace.class("small").dialog("Replace", &format!("Replace {peer} with a new node"), "Replace"))
        (remove.class("small danger").dialog("Remove", &format!("Remove {peer}?"), "Remove"))
    }
}
