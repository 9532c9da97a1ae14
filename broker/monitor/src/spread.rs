//! How far a measure strays on ordinary days.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::history::quantile;

const DAYS_KEPT: usize = 35;

/// The worst score of each of the last days that had one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    days: VecDeque<f32>,
    today: Option<f32>,
}

/// Turns a [`Spread`] into the score at which to raise.
pub struct Limit {
    /// However steady the subject is.
    pub least: f64,
    pub base: f64,
    /// Times the score of a poor day.
    pub margin: f64,
    /// Added while few days are known: it is divided by their number.
    pub caution: f64,
}

impl Spread {
    pub fn note(&mut self, score: f64) {
        self.today = Some(self.today.unwrap_or(0.0).max(score as f32));
    }

    pub fn end_day(&mut self) {
        self.days.extend(self.today.take());
        if self.days.len() > DAYS_KEPT {
            self.days.pop_front();
        }
    }

    /// A poor day is the one that a fifth are worse than, so a few outages do not move the limit.
    pub fn limit(&self, limit: &Limit) -> f64 {
        let poor = quantile(self.days.iter().map(|&score| score.into()), 0.8).unwrap_or(0.0);
        let caution = limit.caution / self.days.len().max(1) as f64;
        (limit.base + limit.margin * poor + caution).max(limit.least)
    }
}
