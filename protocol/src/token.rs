use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Refusal;

crate::archived! {
    /// Proof of one lock on one item, written as 40 hexadecimal digits.
    #[derive(Copy, Hash)]
    pub struct Token {
        pub item: u64,
        pub secret: u64,
        /// The queue's number, which is never reused, unlike its name.
        pub queue: u32,
    }
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}{:016x}{:016x}", self.queue, self.item, self.secret)
    }
}

impl FromStr for Token {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let token = || {
            Some(Self {
                queue: u32::from_str_radix(text.get(..8)?, 16).ok()?,
                item: u64::from_str_radix(text.get(8..24)?, 16).ok()?,
                secret: u64::from_str_radix(text.get(24..)?, 16).ok()?,
            })
        };
        token().filter(|_| text.len() == 40).ok_or_else(|| {
            Refusal::invalid("that is not a lock token; use the `token` of a locked item")
        })
    }
}

impl Serialize for Token {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::time::parse_text(deserializer)
    }
}
