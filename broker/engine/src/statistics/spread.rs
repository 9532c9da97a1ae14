//! A histogram in memory that costs a few instructions for each value.

use super::work::{BAND_BITS, band};

#[derive(Debug, Clone, Default)]
pub struct Spread {
    /// By band, up to the highest that was hit.
    counts: Vec<u64>,
    sum: u64,
    pub max: u64,
}

impl Spread {
    #[inline]
    pub fn note(&mut self, value: u64) {
        *self.count_of(band(value).into()) += 1;
        self.sum = self.sum.saturating_add(value);
        self.max = self.max.max(value);
    }

    #[inline]
    fn count_of(&mut self, band: usize) -> &mut u64 {
        if band >= self.counts.len() {
            self.counts.resize(band + 1, 0);
        }
        &mut self.counts[band]
    }

    pub fn absorb(&mut self, other: &Self) {
        for (band, count) in other.counts.iter().enumerate() {
            *self.count_of(band) += count;
        }
        self.sum = self.sum.saturating_add(other.sum);
        self.max = self.max.max(other.max);
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    pub fn mean(&self) -> Option<f64> {
        (!self.counts.is_empty()).then(|| self.sum as f64 / self.count() as f64)
    }

    /// Never too low, and at most an eighth too high.
    pub fn percentile(&self, percent: u64) -> Option<u64> {
        let (rank, mut below) = ((self.count() * percent).div_ceil(100), 0);
        let band = self.counts.iter().position(|count| {
            below += count;
            below >= rank
        })? as u64;
        let shift = (band >> BAND_BITS).saturating_sub(1);
        let lowest = (band - (shift << BAND_BITS)) << shift;
        Some(self.max.min(lowest + ((1 << shift) - 1)))
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn two_halves_give_the_percentiles_of_the_sorted_whole() {
        let mut random = rand::rngs::StdRng::seed_from_u64(5);
        assert_eq!((Spread::default().percentile(50), Spread::default().mean()), (None, None));
        for largest in [1, 20, 5_000, 86_400_000, u64::MAX] {
            let mut values: Vec<u64> =
                (0..1000).map(|_| random.random_range(0..=largest)).collect();
            let [mut spread, mut other] = <[Spread; 2]>::default();
            values[..300].iter().for_each(|&value| spread.note(value));
            values[300..].iter().for_each(|&value| other.note(value));
            spread.absorb(&other);
            values.sort_unstable();
            for percent in [50, 90, 99, 100] {
                let exact = values[percent as usize * 10 - 1];
                let found = spread.percentile(percent).unwrap();
                assert!(found >= exact && found - exact <= exact / 8, "{found} against {exact}");
            }
            assert_eq!((spread.count(), spread.max), (1000, values[999]));
        }
    }
}
