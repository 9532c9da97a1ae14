//! Seeded draws.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

/// The least and the most.
pub type Bounds = (f64, f64);

pub struct Dice(StdRng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn even(&mut self, (least, most): Bounds) -> f64 {
        self.0.random_range(least..=most)
    }

    /// Each doubling is as likely as the next.
    pub fn scale(&mut self, (least, most): Bounds) -> f64 {
        self.even((least.ln(), most.ln())).exp()
    }

    pub fn below(&mut self, count: usize) -> usize {
        self.0.random_range(0..count)
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.0.random::<f64>() < share
    }

    pub fn exponential(&mut self, mean: f64) -> f64 {
        -mean * (1.0 - self.0.random::<f64>()).ln()
    }

    pub fn normal(&mut self, deviation: f64) -> f64 {
        deviation * self.exponential(2.0).sqrt() * self.even((0.0, std::f64::consts::TAU)).cos()
    }

    /// Log-normal, around 1.
    pub fn factor(&mut self, deviation: f64) -> f64 {
        self.normal(deviation).exp()
    }
}
