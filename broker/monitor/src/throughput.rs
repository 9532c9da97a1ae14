//! Work that goes on, but far less of it than in the earlier weeks.

use serde::{Deserialize, Serialize};

use crate::cause::{Cause, Finding};
use crate::history::{HOUR, History, Slot, Window};
use crate::spread::{Limit, Spread};

/// The short one notices soon; over the long ones, uneven work evens out.
const SPANS: [usize; 3] = [2 * HOUR, 6 * HOUR, 16 * HOUR];
/// Added to both counts, so that small ones cannot differ by much.
const CUSHION: f64 = 3.0;
/// The logarithm of expected over actual.
const SHORTFALL: Limit = Limit { least: 0.9, base: 0.6, margin: 1.6, caution: 0.5 };

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Throughput {
    pub spreads: [Spread; SPANS.len()],
}

impl Throughput {
    pub fn judge(&mut self, history: &History, slack: usize) -> Option<Finding> {
        let judge = |(span, spread): (usize, &mut Spread)| {
            let window = history.last(span);
            let attempts = history.total(window.clone()).attempts;
            // Work that fills the window was not late for it, and did not end early.
            let slack = if is_filled(history, &window) { slack.min(HOUR / 2) } else { slack };
            if attempts == 0 || slack >= span || !history.is_usual(window.clone()) {
                return None;
            }
            let mut expected = history.weekly(window.clone())?;
            let shortfall = |due: u64| ((due as f64 + CUSHION) / (attempts as f64 + CUSHION)).ln();
            if spread.can_ignore(shortfall(expected), &SHORTFALL) {
                return None;
            }
            if is_tail(history, &window) {
                return None;
            }
            if expected > attempts {
                expected = least_expected(history, &window, slack)?;
            }
            let (shortfall, limit) = (shortfall(expected), spread.limit(&SHORTFALL));
            spread.note(shortfall.min(limit));
            let cause = Cause::Throughput { slots: window.len(), attempts, expected };
            (shortfall > limit).then_some(Finding { cause, window })
        };
        SPANS.into_iter().zip(&mut self.spreads).filter_map(judge).reduce(|first, _| first)
    }
}

fn is_filled(history: &History, window: &Window) -> bool {
    let mut parts = history.slots[window.clone()].chunks(window.len().div_ceil(4));
    parts.all(|part| part.iter().any(Slot::is_active))
}

/// Whether the window holds only the end of work that has stopped. If that was too soon, it is a silence.
fn is_tail(history: &History, window: &Window) -> bool {
    let has_work = |window: Window| history.total(window).attempts > 0;
    has_work(window.start.saturating_sub(HOUR / 2)..window.start)
        && !has_work(history.last(window.len() / 2))
}

/// The work may be early or late, and at each end of the window by itself.
fn least_expected(history: &History, window: &Window, slack: usize) -> Option<u64> {
    let early = history.head_start(window.start + 1).max(slack);
    let starts = [window.start.saturating_sub(slack), window.start, window.start + early];
    let shifted = starts.map(|start| history.expected(start..start + window.len()));
    let middle = Some(window.start + early..window.end - slack).filter(|middle| !middle.is_empty());
    let by_middle = middle.and_then(|middle| {
        Some(
            history.expected(middle.clone())?.saturating_mul(window.len() as u64)
                / middle.len() as u64,
        )
    });
    shifted.into_iter().chain([by_middle]).flatten().min()
}

/// Whether the pace is back, after `missed` attempts were expected in `slots`.
pub fn has_recovered(history: &History, slots: usize, missed: u64) -> bool {
    let window = history.last(slots);
    let attempts = history.total(window.clone()).attempts;
    let usual = history.weekly(window).unwrap_or(0);
    // The hours after a peak may never come near it.
    let is_as_usual = usual >= (missed / 20).max(10) && attempts >= usual;
    is_as_usual || attempts >= (missed - missed / 3).max(usual / 2)
}
