//! Finding the keys that a file repeats, in eight bytes a row.
//!
//! A first reading gathers a hash of each key. Most files end there. If some hashes repeat, a
//! second reading keeps track of those keys alone.

use botq_engine::Fate;
use botq_protocol::NewItem;
use hashbrown::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

pub enum Repeats {
    /// The queue lets keys repeat.
    Allowed,
    Gathering(Vec<u64>),
    /// For each key met among the sorted `suspects`: its first row, and a hash of that row's data.
    Judging {
        suspects: Vec<u64>,
        firsts: HashMap<[u8; 16], (u64, u64)>,
    },
}

impl Repeats {
    /// The fate of a row whose key an earlier row has.
    pub fn judge(&mut self, row: u64, item: &NewItem) -> Option<Fate> {
        let key = item.key.as_deref()?;
        let hash = xxh3_128(key.as_bytes());
        match self {
            Self::Gathering(hashes) => hashes.push(hash as u64),
            Self::Judging { suspects, firsts }
                if suspects.binary_search(&(hash as u64)).is_ok() =>
            {
                let data = xxh3_64(&item.data);
                let (first, first_data) = *firsts.entry(hash.to_le_bytes()).or_insert((row, data));
                return (first != row).then(|| match data == first_data {
                    true => Fate::Repeated(first),
                    false => Fate::Bad(format!(
                        "row {row} has the key {key:?} of row {first} but other data; correct it, \
                         or use --key-column or --no-key"
                    )),
                });
            }
            _ => {}
        }
        None
    }

    /// What a second reading needs, if there has to be one.
    pub fn again(self) -> Option<Self> {
        let Self::Gathering(mut hashes) = self else { return None };
        hashes.sort_unstable();
        let repeated = hashes.chunk_by(u64::eq).filter(|same| same.len() > 1);
        let suspects: Vec<u64> = repeated.map(|same| same[0]).collect();
        (!suspects.is_empty()).then(|| Self::Judging { suspects, firsts: HashMap::new() })
    }
}
