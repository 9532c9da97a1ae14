//! What the subjects' habits are drawn from. Times are in minutes.

use crate::dice::Bounds;

pub struct Ranges {
    pub first_seed: u64,
    /// The standard deviation of each start and end; a quarter of it for hourly runs.
    pub jitter: Bounds,
    /// The share of starts and ends that stray three times as far.
    pub strays: f64,
    /// The log-normal deviation of each day's or run's volume.
    pub unevenness: Bounds,
    pub office_opens: Bounds,
    pub office_minutes: Bounds,
    pub office_per_hour: Bounds,
    pub run_minutes: Bounds,
    pub run_items: Bounds,
    pub burst_gap: Bounds,
    pub burst_items: Bounds,
    pub failure_share: Bounds,
    /// The log-normal deviation of an attempt's work time.
    pub work_spread: Bounds,
    /// By how much the schedule moves, one way or the other.
    pub shift: Bounds,
}

/// The model's constants were chosen on these.
pub const TUNING: Ranges = Ranges {
    first_seed: 0,
    jitter: (3.0, 20.0),
    strays: 0.0,
    unevenness: (0.1, 0.3),
    office_opens: (420.0, 570.0),
    office_minutes: (450.0, 570.0),
    office_per_hour: (10.0, 300.0),
    run_minutes: (10.0, 90.0),
    run_items: (30.0, 1000.0),
    burst_gap: (10.0, 60.0),
    burst_items: (3.0, 30.0),
    failure_share: (0.005, 0.08),
    work_spread: (0.3, 0.8),
    shift: (60.0, 180.0),
};

/// Wider, and with tails that the tuning set lacks. Not for tuning.
pub const HELD_OUT: Ranges = Ranges {
    first_seed: 3_000_000,
    jitter: (2.0, 25.0),
    strays: 0.02,
    unevenness: (0.05, 0.35),
    office_opens: (360.0, 600.0),
    office_minutes: (360.0, 660.0),
    office_per_hour: (8.0, 500.0),
    run_minutes: (5.0, 150.0),
    run_items: (20.0, 2000.0),
    burst_gap: (8.0, 70.0),
    burst_items: (2.0, 40.0),
    failure_share: (0.002, 0.1),
    work_spread: (0.2, 0.9),
    shift: (45.0, 240.0),
};
