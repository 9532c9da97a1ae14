//! Where every choice of a run comes from.

use std::collections::VecDeque;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

pub struct Choices(Source);

enum Source {
    Seeded(Box<StdRng>),
    /// A small choice takes one byte, so that a fuzzer's small changes have small effects.
    Bytes(VecDeque<u8>),
}

impl Choices {
    pub fn from_seed(seed: u64) -> Self {
        Self(Source::Seeded(StdRng::seed_from_u64(seed).into()))
    }

    /// Once the bytes are spent, every choice is the first.
    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(Source::Bytes(bytes.iter().copied().collect()))
    }

    pub fn is_spent(&self) -> bool {
        matches!(&self.0, Source::Bytes(bytes) if bytes.is_empty())
    }

    pub fn below(&mut self, bound: usize) -> usize {
        match &mut self.0 {
            Source::Seeded(random) => random.random_range(0..bound),
            Source::Bytes(bytes) => {
                let width = (usize::BITS - (bound - 1).leading_zeros()).div_ceil(8) as usize;
                let taken = bytes.drain(..width.min(bytes.len()));
                taken.fold(0, |value, byte| value << 8 | usize::from(byte)) % bound
            }
        }
    }

    pub fn one_in(&mut self, cases: usize) -> bool {
        self.below(cases) == cases - 1
    }

    /// What `make` gives, one time in `cases`.
    pub fn maybe<T>(&mut self, cases: usize, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.one_in(cases).then(|| make(self))
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    /// `None` if there is nothing to pick from.
    pub fn any<T: Clone>(&mut self, options: &[T]) -> Option<T> {
        (!options.is_empty()).then(|| self.pick(options))
    }
}
