//! The columns of a queue's list that follow its data, and the filter of each.

use botq_protocol::Priority;
use botq_protocol::State::{self, *};
use botq_protocol::admin::ItemInfo;
use maud::{Markup, html};

use crate::console::kit::*;

pub struct Column {
    pub heading: &'static str,
    /// Empty if it has none.
    pub filter: &'static str,
    pub example: &'static str,
    /// The tabs that have it. `None` is the tab of all states. With no tabs, it shows wherever
    /// one of the rows has a value.
    tabs: &'static [Option<State>],
    pub cell: fn(&ItemInfo) -> Markup,
}

const ALL: Option<State> = None;
const PENDING: Option<State> = Some(Pending);
const DEFERRED: Option<State> = Some(Deferred);
const LOCKED: Option<State> = Some(Locked);
const REVIEW: Option<State> = Some(Review);
const COMPLETED: Option<State> = Some(Completed);
const FAILED: Option<State> = Some(Failed);
const DROPPED: Option<State> = Some(Dropped);
const CANCELLED: Option<State> = Some(Cancelled);

fn text(text: &Option<String>) -> Markup {
    html! { @if let Some(text) = text { (clipped(text)) } }
}

const COLUMNS: &[Column] = &[
    Column {
        heading: "Step",
        filter: "step",
        example: "is",
        tabs: &[],
        cell: |item| text(&item.step),
    },
    Column {
        heading: "Group",
        filter: "group",
        example: "is",
        tabs: &[],
        cell: |item| text(&item.group),
    },
    Column {
        heading: "Partition",
        filter: "partition",
        example: "0",
        tabs: &[],
        cell: |item| html! { @if let Some(record) = &item.record { (record.partition) } },
    },
    Column {
        heading: "Offset",
        filter: "offset",
        example: ">=100",
        tabs: &[],
        cell: |item| html! { @if let Some(record) = &item.record { (record.offset) } },
    },
    Column {
        heading: "In review for",
        filter: "",
        example: "",
        tabs: &[REVIEW],
        cell: |item| html! { (clipped(crate::console::pages::item::review_reason(item).unwrap_or_default())) },
    },
    Column {
        heading: "Reason",
        filter: "reason",
        example: "contains",
        tabs: &[DEFERRED, FAILED, DROPPED],
        cell: |item| html! { @if let Some(failure) = &item.last_failure { (clipped(&failure.reason)) } },
    },
    Column {
        heading: "Kind",
        filter: "kind",
        example: "is",
        tabs: &[REVIEW, COMPLETED, FAILED],
        cell: |item| text(&item.kind),
    },
    Column {
        heading: "Status",
        filter: "status",
        example: "contains",
        tabs: &[PENDING, LOCKED],
        cell: |item| text(&item.status),
    },
    Column {
        heading: "Tags",
        filter: "tags",
        example: "a; -b",
        tabs: &[ALL, PENDING, DEFERRED, LOCKED, COMPLETED, CANCELLED],
        cell: |item| html! { span.clip { (tags(&item.tags)) } },
    },
    Column {
        heading: "Priority",
        filter: "priority",
        example: "high",
        tabs: &[ALL, PENDING],
        cell: |item| html! { span.soft[item.priority >= Priority::Normal] { (item.priority) } },
    },
    Column {
        heading: "Attempts",
        filter: "attempt",
        example: ">1",
        tabs: &[ALL, PENDING, DEFERRED, LOCKED, REVIEW, COMPLETED, FAILED, DROPPED],
        cell: |item| html! { (item.attempt) },
    },
    Column {
        heading: "Bot",
        filter: "bot",
        example: "contains",
        tabs: &[LOCKED, REVIEW, COMPLETED, FAILED, DROPPED],
        cell: |item| text(&item.bot),
    },
    Column {
        heading: "Worked",
        filter: "worked",
        example: ">1:30",
        tabs: &[COMPLETED],
        cell: |item| html! { (duration(item.worked_seconds)) },
    },
    Column {
        heading: "Added",
        filter: "added",
        example: "today",
        tabs: &[ALL, PENDING, CANCELLED],
        cell: |item| relative(item.added),
    },
    Column {
        heading: "Deferred until",
        filter: "deferred",
        example: "next 2 h",
        tabs: &[DEFERRED],
        cell: |item| relative(item.deferred_until),
    },
    Column {
        heading: "Due",
        filter: "due",
        example: "today",
        tabs: &[],
        cell: |item| html! { (relative(item.due)) @if item.late { " " (badge(Tone::Bad, "Late")) } },
    },
    Column {
        heading: "Expires",
        filter: "expires",
        example: "today",
        tabs: &[],
        cell: |item| html! { @if item.expired { (badge(Tone::Plain, "Expired")) } @else { (relative(item.expires)) } },
    },
    Column {
        heading: "Started",
        filter: "started",
        example: "today",
        tabs: &[LOCKED, REVIEW],
        cell: |item| relative(item.started),
    },
    Column {
        heading: "Finished",
        filter: "finished",
        example: "today",
        tabs: &[COMPLETED, FAILED, DROPPED, CANCELLED],
        cell: |item| relative(item.finished),
    },
];

/// A column whose filter is in use shows in every tab, and rows for attempts show what tells them apart.
pub fn shown(browse: &super::browse::Browse, rows: &[ItemInfo]) -> Vec<&'static Column> {
    let tab = if browse.is_by_attempt { FAILED } else { browse.state };
    let is_shown = |column: &&Column| {
        column.tabs.contains(&tab)
            || browse.first.get(column.filter).is_some()
            || (column.tabs.is_empty() && rows.iter().any(|row| !(column.cell)(row).0.is_empty()))
    };
    COLUMNS.iter().filter(is_shown).collect()
}
