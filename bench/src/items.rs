//! The items of one measurement. Everything about an item follows from its number, so nothing is
//! kept per item, and making or checking a body is one copy or one comparison.

use bytes::BufMut;
use rand::Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A body begins with this mark, the measurement's name and the item's number, all in letters.
const MARK: &[u8] = b"bench";
const NAME_LETTERS: usize = 8;
const NUMBER_LETTERS: usize = 10;
const PREFIX_BYTES: usize = MARK.len() + NAME_LETTERS;
pub const STAMP_BYTES: usize = PREFIX_BYTES + NUMBER_LETTERS;
/// A prime, so that bodies do not repeat each time round, and wider than a compressor's window.
const POOL_BYTES: usize = 1_048_573;
const LONGEST_BODY: usize = 100_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// 256 letters.
    Plain,
    /// With a distinct key and two tags.
    Keyed,
    /// As `Keyed`, and dealt in turn to so many groups.
    Grouped { groups: u64 },
    /// 100 to 100,000 letters, any priority, and sometimes a setback.
    Mixed,
    /// With a common tag, and on the last of each `one_in` items a rare one.
    Tagged { one_in: u64 },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Complete,
    Fail,
    Defer,
}

pub struct Items {
    pub style: Style,
    seed: u64,
    prefix: Vec<u8>,
    pool: Vec<u8>,
}

impl Items {
    pub fn new(style: Style) -> Self {
        let mut random = rand::rng();
        let seed = random.random();
        let mut pool = vec![0; POOL_BYTES + LONGEST_BODY];
        random.fill(&mut pool[..]);
        pool.iter_mut().for_each(|byte| *byte = b'a' + *byte % 26);
        Self { style, seed, prefix: [MARK, &letters::<NAME_LETTERS>(seed)].concat(), pool }
    }

    /// Random bits that belong to an item.
    pub fn dice(&self, number: u64) -> u64 {
        xxh3_64_with_seed(&number.to_le_bytes(), self.seed)
    }

    pub fn length(&self, number: u64) -> usize {
        if self.style != Style::Mixed {
            return 256;
        }
        // Each order of magnitude is as likely as the next.
        let share = f64::from((self.dice(number) >> 48) as u16) / 65536.0;
        (100.0 * 1000f64.powf(share)) as usize
    }

    pub fn write_body(&self, number: u64, out: &mut impl BufMut) {
        out.put_slice(&self.prefix);
        out.put_slice(&letters::<NUMBER_LETTERS>(number));
        out.put_slice(self.filling(number));
    }

    fn filling(&self, number: u64) -> &[u8] {
        let length = self.length(number) - STAMP_BYTES;
        &self.pool[(number * length as u64 % POOL_BYTES as u64) as usize..][..length]
    }

    /// In no order, as an index of real keys would meet them, and distinct across measurements.
    pub fn key(&self, number: u64) -> String {
        // Multiplying by an odd number maps no two numbers to one.
        let scattered = number.wrapping_add(self.seed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        String::from_utf8_lossy(&letters::<16>(scattered)).into_owned()
    }

    pub fn group(&self, number: u64) -> Option<u64> {
        if let Style::Grouped { groups } = self.style { Some(number % groups) } else { None }
    }

    pub fn is_rare(&self, number: u64) -> bool {
        matches!(self.style, Style::Tagged { one_in } if (number + 1).is_multiple_of(one_in))
    }

    /// How the item's first lock ends. Its second, if any, completes it.
    pub fn first_outcome(&self, number: u64) -> Outcome {
        match (self.style == Style::Mixed).then(|| self.dice(number) % 20) {
            Some(0) => Outcome::Fail,
            Some(1) => Outcome::Defer,
            _ => Outcome::Complete,
        }
    }

    /// The number of the item that has exactly this body.
    pub fn identify(&self, body: &[u8]) -> Option<u64> {
        let (digits, filling) =
            body.strip_prefix(&self.prefix[..])?.split_at_checked(NUMBER_LETTERS)?;
        let number = digits.iter().try_fold(0, |number, letter| {
            (b'a'..=b'p').contains(letter).then(|| number << 4 | u64::from(letter - b'a'))
        })?;
        (filling == self.filling(number)).then_some(number)
    }

    /// Whether an earlier, interrupted measurement made this body.
    pub fn is_leftover(&self, body: &[u8]) -> bool {
        is_made_here(body) && !body.starts_with(&self.prefix)
    }
}

/// Whether this program made the body, so that it is nobody's real work.
pub fn is_made_here(body: &[u8]) -> bool {
    body.len() >= 100 && body.starts_with(MARK) && body.iter().all(u8::is_ascii_lowercase)
}

/// The low `COUNT` hexadecimal digits of `value`, as the letters `a` to `p`.
fn letters<const COUNT: usize>(value: u64) -> [u8; COUNT] {
    std::array::from_fn(|place| b'a' + (value >> (4 * (COUNT - 1 - place)) & 15) as u8)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn bodies_are_letters_of_the_stated_size_that_name_their_item() {
        for (style, sizes) in [(Style::Plain, 256..=256), (Style::Mixed, 100..=100_000)] {
            let items = Items::new(style);
            for number in (0..200).chain([4_500, 1 << 39]) {
                let mut body = Vec::new();
                items.write_body(number, &mut body);
                assert!(sizes.contains(&body.len()) && is_made_here(&body));
                assert_eq!(items.identify(&body), Some(number));
            }
        }
    }

    #[test]
    fn keys_are_distinct_across_measurements() {
        let both = [Items::new(Style::Keyed), Items::new(Style::Keyed)];
        let keys = both.iter().flat_map(|items| (0..5000).map(|number| items.key(number)));
        assert_eq!(keys.collect::<HashSet<_>>().len(), 10_000);
    }
}
