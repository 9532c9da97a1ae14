//! How far a measure strays on ordinary days.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

const DAYS_KEPT: usize = 35;

/// The worst score of each of the last days that had one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    days: VecDeque<f32>,
    today: Option<f32>,
    /// The mean of the worst third of them. The worst tenth is left out, so that a few outages do not
    /// move the limit.
    poor: f64,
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

    /// Whether a score of at most this would neither raise nor be today's worst.
    pub fn can_ignore(&self, score: f64, limit: &Limit) -> bool {
        score <= limit.least && self.today.is_some_and(|worst| score <= worst.into())
    }

    pub fn end_day(&mut self) {
        self.days.extend(self.today.take());
        if self.days.len() > DAYS_KEPT {
            self.days.pop_front();
        }
        let mut days: Vec<f64> = self.days.iter().map(|&score| score.into()).collect();
        days.sort_unstable_by(|one, other| other.total_cmp(one));
        let worst = days.len().div_ceil(10).min(days.len() / 2);
        days.truncate(worst.max(days.len() / 3) + 1);
        let poor = &days[worst..];
        self.poor = poor.iter().sum::<f64>() / poor.len().max(1) as f64;
    }

    pub fn limit(&self, limit: &Limit) -> f64 {
        let caution = limit.caution / self.days.len().max(1) as f64;
        (limit.base + limit.margin * self.poor + caution).max(limit.least)
    }
}
