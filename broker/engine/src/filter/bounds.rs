//! One value, or bounds joined by commas: `2` or `>2, <=5`.

use std::ops::Range;
use std::str::FromStr;

use botq_protocol::Refusal;

use super::Source;

/// The whole numbers that a value stands for. It is empty for a value between two of them.
pub type Extent = Range<i64>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Is,
    Above,
    AtLeast,
    Below,
    AtMost,
}

/// The longer first.
const SIGNS: [(&str, Sign); 7] = [
    (">=", Sign::AtLeast),
    ("<=", Sign::AtMost),
    ("≥", Sign::AtLeast),
    ("≤", Sign::AtMost),
    (">", Sign::Above),
    ("<", Sign::Below),
    ("=", Sign::Is),
];

/// The numbers that keep every bound. `read` gives a value's extent, and may change its sign.
pub fn range(
    source: &Source,
    read: impl Fn(Sign, &str) -> Result<(Sign, Extent), Refusal>,
) -> Result<Range<i64>, Refusal> {
    let mut range = i64::MIN..i64::MAX;
    for part in source.parts() {
        let signed = |(text, sign)| Some((sign, part.strip_prefix(text)?.trim_start()));
        let (sign, value) = SIGNS.into_iter().find_map(signed).unwrap_or((Sign::Is, part));
        if value.is_empty() {
            return Err(source.refuse(value, "a value is missing"));
        }
        let (sign, extent) = read(sign, value).map_err(|why| source.refuse(value, why))?;
        match sign {
            // `1, 2` reads as "either", but every part must hold, so nothing would match.
            Sign::Is if source.text.contains(',') => {
                let advice = "between commas each value needs one of > >= < <= before it";
                return Err(source.refuse(part, advice));
            }
            Sign::Is => range = extent,
            Sign::Above => range.start = range.start.max(extent.end),
            Sign::AtLeast => range.start = range.start.max(extent.start),
            Sign::Below => range.end = range.end.min(extent.start),
            Sign::AtMost => range.end = range.end.min(extent.end),
        }
    }
    Ok(range)
}

/// The numbers within the bounds `text` of the filter `name`. `read` gives less than `i64::MAX`.
pub fn parse_bounds(
    name: &str,
    text: &str,
    read: impl Fn(&str) -> Result<i64, Refusal>,
) -> Result<Range<i64>, Refusal> {
    range(&Source { name, text }, |sign, text| read(text).map(|value| (sign, value..value + 1)))
}

pub fn parse_offsets(text: &str) -> Result<Range<i64>, Refusal> {
    parse_bounds("offset", text, |text| Ok(whole::<i64>(text)?.min(i64::MAX - 1)))
}

pub fn counts(source: &Source) -> Result<Range<i64>, Refusal> {
    range(source, |sign, text| {
        let count = i64::from(whole::<u32>(text)?);
        Ok((sign, count..count + 1))
    })
}

pub fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn whole<T: FromStr>(text: &str) -> Result<T, Refusal> {
    if !is_digits(text) {
        return Err(Refusal::invalid(format!("{text:?} is not a whole number")));
    }
    text.parse().map_err(|_| Refusal::invalid(format!("{text:.40} is too large")))
}
