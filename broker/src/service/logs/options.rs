use botq_protocol::{Refusal, Span};
use bytesize::ByteSize;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

/// A file is shipped in one piece, from memory.
const FILE_SIZES: std::ops::RangeInclusive<ByteSize> = ByteSize::kib(4)..=ByteSize::mib(64);

/// The table `[logs]` of the configuration file. The limits hold for each of the four logs.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogOptions {
    /// A new file is begun rather than let one grow past this.
    #[serde(deserialize_with = "size")]
    pub file_size: ByteSize,
    /// A new file is begun at each multiple of this since 1970 in UTC.
    pub rotate_every: Span,
    /// A file is deleted this long after its last row, unless it waits to be shipped.
    pub keep: Span,
    /// The oldest files beyond this are deleted, shipped or not.
    #[serde(deserialize_with = "size")]
    pub keep_size: ByteSize,
    /// What a row of the performance log covers.
    pub performance_every: Span,
}

impl Default for LogOptions {
    fn default() -> Self {
        Self {
            file_size: ByteSize::mib(8),
            rotate_every: Span::days(1),
            keep: Span::days(90),
            keep_size: ByteSize::mib(256),
            performance_every: Span::minutes(1),
        }
    }
}

impl LogOptions {
    pub(crate) fn check(&self) -> Result<(), Refusal> {
        let trouble = if !FILE_SIZES.contains(&self.file_size) {
            format!("file_size must be from {} to {}", FILE_SIZES.start(), FILE_SIZES.end())
        } else if self.keep_size < self.file_size {
            format!("keep_size must be at least file_size, which is {}", self.file_size)
        } else if self.rotate_every.min(self.keep).min(self.performance_every) < Span::seconds(1) {
            "rotate_every, keep and performance_every must be at least 1s".into()
        } else {
            return Ok(());
        };
        Err(Refusal::invalid(trouble).at("[logs]"))
    }
}

fn size<'de, D: Deserializer<'de>>(value: D) -> Result<ByteSize, D::Error> {
    let size = String::deserialize(value).ok().and_then(|text| text.trim().parse().ok());
    size.ok_or_else(|| D::Error::custom("write a size in quotes, such as \"64MiB\""))
}
