//! The columns of a queue's list that follow its data, and the filter of each.

use botq_protocol::Priority;
use botq_protocol::State::{self, *};
use botq_protocol::admin::ItemInfo;
use maud::{Markup, html};

use crate::console::kit::*;

pub struct Column {
    pub heading: &'static str,
    pub filter: &'static str,
    pub example: &'static str,
    /// The tabs that have it. `None` is the tab of all states.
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
        heading: "Reason",
        filter: "reason",
        example: "contains",
        tabs: &[DEFERRED, REVIEW, FAILED, DROPPED],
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
        heading: "Due",
        filter: "deferred",
        example: "next 2 h",
        tabs: &[DEFERRED],
        cell: |item| relative(item.deferred_until),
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
pub fn shown(browse: &super::browse::Browse) -> Vec<&'static Column> {
    let tab = if browse.is_by_attempt { FAILED } else { browse.state };
    let is_shown =
        |column: &&Column| column.tabs.contains(&tab) || browse.first.get(column.filter).is_some();
    COLUMNS.iter().filter(is_shown).collect()
}
