//! What has been done to an item, as filters judge it and lists show it.

use botq_protocol::admin::HistoryEntry;
use botq_protocol::{Span, Time};

use crate::{Change, Item, Place};

/// Of a whole item, or of one of its attempts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Trail<'a> {
    pub kind: Option<&'a str>,
    pub reason: Option<&'a str>,
    pub attempt: u32,
    pub bot: Option<&'a str>,
    /// The time under lock, that of a lock under way included.
    pub worked: Span,
    pub added: Time,
    pub started: Option<Time>,
    pub finished: Option<Time>,
}

impl<'a> Trail<'a> {
    /// With an empty history, only the kind, reason, attempt and finish are right.
    pub fn of(item: &'a Item, history: &'a [Change], now: Time) -> Self {
        let mut trail = Self {
            kind: kind_of(item),
            reason: item.notes().last_failure.as_ref().map(|failure| failure.reason.as_str()),
            attempt: item.attempt(),
            worked: item.working_since().map_or(Span::ZERO, |since| now.since(since)),
            finished: item.finished(),
            ..Self::default()
        };
        let mut since = None;
        for change in history {
            match change {
                Change::Added(arrival) => trail.added = arrival.at,
                Change::Locked { bot, is_reservation: true, .. } => trail.bot = Some(&**bot),
                Change::Locked { at, bot, .. } => {
                    (trail.started, since, trail.bot) = (Some(*at), Some(*at), Some(&**bot))
                }
                Change::Started { at } => (trail.started, since) = (Some(*at), Some(*at)),
                Change::Ended { at, .. } => {
                    let held = at.since(since.take().unwrap_or(*at));
                    trail.worked.0 = trail.worked.0.saturating_add(held.0);
                }
                _ => {}
            }
        }
        trail
    }

    /// Narrowed to one `attempt` entry of the item's history.
    pub fn of_attempt(self, entry: &'a HistoryEntry, now: Time) -> Self {
        let kind = match entry.outcome.as_deref() {
            Some("expired" | "held_too_long" | "abandoned") => Some("system"),
            outcome => outcome.filter(|outcome| super::kind(outcome).is_ok()),
        };
        Self {
            kind,
            reason: entry.reason.as_deref(),
            attempt: entry.attempt.unwrap_or_default(),
            bot: entry.by.as_deref(),
            worked: entry.ended.unwrap_or(now).since(entry.at),
            added: self.added,
            started: Some(entry.at),
            finished: entry.ended,
        }
    }
}

/// Of its completion, failure or review.
fn kind_of(item: &Item) -> Option<&'static str> {
    let notes = item.notes();
    match item.place {
        Place::Completed => Some(notes.completion.into()),
        Place::Failed | Place::Dropped => notes.last_failure.as_ref().map(|last| last.kind.into()),
        Place::Review(kind) => Some(kind.into()),
        _ => None,
    }
}
