//! Lengths of work: `90`, `01:30` or `1:00:00`, with or without a fraction of a second.

use std::ops::Range;

use botq_protocol::Refusal;

use super::Source;
use super::bounds::{self, Sign, is_digits};

/// The whole seconds that keep the bounds.
pub fn seconds(source: &Source) -> Result<Range<i64>, Refusal> {
    bounds::range(source, |sign, text| {
        let (whole, fraction) = read(text).ok_or_else(|| {
            Refusal::invalid(format!(
                "{text:?} is not a length of work; write s, mm:ss or hh:mm:ss, such as 90 or 01:30"
            ))
        })?;
        let next = whole + 1;
        let extent = match sign {
            Sign::Is if fraction >= "5" => next..next + 1,
            Sign::Is => whole..next,
            _ if fraction.is_empty() => whole..next,
            _ => next..next,
        };
        Ok((sign, extent))
    })
}

/// The whole seconds, and the fraction's digits without their last zeros.
fn read(text: &str) -> Option<(i64, &str)> {
    let text = text.strip_suffix('s').unwrap_or(text);
    let (clock, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let mut seconds = 0;
    for (index, field) in clock.split(':').enumerate() {
        let value: u32 = bounds::whole(field).ok()?;
        if index > 2 || (index > 0 && value > 59) {
            return None;
        }
        seconds = seconds * 60 + i64::from(value);
    }
    is_digits(fraction).then_some((seconds, fraction.trim_end_matches('0')))
}
