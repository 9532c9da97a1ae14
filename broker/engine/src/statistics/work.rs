//! How long locks lasted: a sparse histogram for each outcome.

use std::collections::BTreeMap;

use botq_protocol::admin::WorkTime;
use botq_protocol::{CompletionKind, FailureKind, Span};
use serde::{Deserialize, Serialize};

use crate::Outcome;

/// Each doubling of the time is cut into 2 to the power of this many bands.
pub(super) const BAND_BITS: u32 = 3;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Ending {
    Ok,
    Warning,
    System,
    Business,
    Deferred,
    Released,
    Expired,
    HeldTooLong,
    Unlocked,
    Aborted,
    Abandoned,
    Lapsed,
    AskedApproval,
    Manual,
    Returned,
}

impl Ending {
    pub fn of(outcome: &Outcome) -> Self {
        match outcome {
            Outcome::Completed { kind: CompletionKind::Ok, .. } => Self::Ok,
            Outcome::Stepped(passage) if passage.done.kind == CompletionKind::Ok => Self::Ok,
            Outcome::Completed { .. } | Outcome::Stepped(_) => Self::Warning,
            Outcome::Failed(failure) if failure.kind == FailureKind::System => Self::System,
            Outcome::Failed(_) => Self::Business,
            Outcome::Deferred => Self::Deferred,
            Outcome::Released => Self::Released,
            Outcome::Expired => Self::Expired,
            Outcome::HeldTooLong => Self::HeldTooLong,
            Outcome::Unlocked => Self::Unlocked,
            Outcome::Aborted => Self::Aborted,
            Outcome::Abandoned => Self::Abandoned,
            Outcome::Lapsed => Self::Lapsed,
            Outcome::AskedApproval { .. } => Self::AskedApproval,
            Outcome::Manual(_) => Self::Manual,
            Outcome::Returned(_) => Self::Returned,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Cell {
    place: (Ending, u16),
    count: u64,
    millis: u64,
}

/// Sorted by outcome and band.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkTimes(Vec<Cell>);

#[inline]
pub(super) fn band(millis: u64) -> u16 {
    let shift = (millis | 1).ilog2().saturating_sub(BAND_BITS);
    ((u64::from(shift) << BAND_BITS) + (millis >> shift)) as u16
}

impl WorkTimes {
    #[inline]
    pub(super) fn note(&mut self, outcome: &Outcome, held: Span) {
        self.add(Cell { place: (Ending::of(outcome), band(held.0)), count: 1, millis: held.0 });
    }

    #[inline]
    fn add(&mut self, cell: Cell) {
        match self.0.binary_search_by_key(&cell.place, |other| other.place) {
            Ok(index) => {
                let found = &mut self.0[index];
                found.count = found.count.saturating_add(cell.count);
                found.millis = found.millis.saturating_add(cell.millis);
            }
            Err(index) => self.0.insert(index, cell),
        }
    }

    pub fn cells(&self) -> usize {
        self.0.len()
    }

    /// Leaves `other` empty.
    pub fn absorb(&mut self, other: &mut Self) {
        other.0.drain(..).for_each(|cell| self.add(cell));
    }

    pub fn report(&self) -> BTreeMap<String, WorkTime> {
        let outcomes = self.0.chunk_by(|one, other| one.place.0 == other.place.0);
        outcomes.map(|cells| (<&str>::from(cells[0].place.0).into(), summarise(cells))).collect()
    }
}

fn summarise(cells: &[Cell]) -> WorkTime {
    let count = cells.iter().map(|cell| cell.count).fold(0, u64::saturating_add);
    let seconds = |cell: &Cell| Span(cell.millis).as_seconds();
    // A band's own mean, which is exact where all of its times are alike.
    let percentile = |percent: u128| {
        let mut below = 0;
        let cell = cells.iter().find(|cell| {
            below += u128::from(cell.count);
            below * 100 >= u128::from(count) * percent
        });
        cell.map_or(0.0, |cell| seconds(cell) / cell.count as f64)
    };
    WorkTime {
        count,
        mean_seconds: cells.iter().map(seconds).sum::<f64>() / count as f64,
        p50_seconds: percentile(50),
        p90_seconds: percentile(90),
        p99_seconds: percentile(99),
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn stored_counts_of_any_size_can_be_reported() {
        let cell = |band| Cell { place: (Ending::Ok, band), count: u64::MAX, millis: 0 };
        let mut work = WorkTimes(vec![cell(1), cell(2)]);
        work.absorb(&mut work.clone());
        assert_eq!(work.report()["ok"].count, u64::MAX);
    }

    #[test]
    fn percentiles_are_within_an_eighth_of_those_of_the_sorted_times() {
        let mut random = rand::rngs::StdRng::seed_from_u64(3);
        for longest in [1, 20, 5_000, 86_400_000] {
            let mut times: Vec<u64> = (0..1000).map(|_| random.random_range(0..=longest)).collect();
            let mut work = WorkTimes::default();
            times.iter().for_each(|&time| work.note(&Outcome::Released, Span(time)));
            times.sort_unstable();
            let found = &work.report()["released"];
            let pairs =
                [(found.p50_seconds, 499), (found.p90_seconds, 899), (found.p99_seconds, 989)];
            for (seconds, rank) in pairs {
                let exact = Span(times[rank]).as_seconds();
                assert!((seconds - exact).abs() <= exact / 8.0, "{seconds} against {exact}");
            }
            let mean = times.iter().sum::<u64>() as f64 / 1e6;
            assert!((found.mean_seconds - mean).abs() < 1e-6);
            assert!(work.cells() <= 200);
        }
    }
}
