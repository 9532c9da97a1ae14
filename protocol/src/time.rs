//! Times and spans, in whole milliseconds.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::{SpanRelativeTo, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Refusal;

crate::archived! {
    /// A length of time in milliseconds, written `500ms`, `30s`, `2h` or `7d`.
    #[derive(Copy, Default, Hash, PartialOrd, Ord)]
    pub struct Span(pub u64);

    /// Milliseconds since 1970 in UTC, written as RFC 3339.
    #[derive(Copy, Default, Hash, PartialOrd, Ord)]
    pub struct Time(pub i64);

    /// A time, or a span counted from when the broker takes the call.
    #[derive(Copy)]
    pub enum When {
        At(Time),
        In(Span),
    }
}

impl Span {
    pub const ZERO: Self = Self(0);
    /// The most that can be read in a single unit, which is how a span is written.
    const LONGEST: Self = Self::days(7_304_484);

    pub const fn millis(count: u64) -> Self {
        Self(count)
    }

    pub const fn seconds(count: u64) -> Self {
        Self(count.saturating_mul(1000))
    }

    pub const fn minutes(count: u64) -> Self {
        Self::seconds(count.saturating_mul(60))
    }

    pub const fn hours(count: u64) -> Self {
        Self::minutes(count.saturating_mul(60))
    }

    pub const fn days(count: u64) -> Self {
        Self::hours(count.saturating_mul(24))
    }

    pub fn as_seconds(self) -> f64 {
        self.0 as f64 / 1000.0
    }
}

impl From<Duration> for Span {
    /// Rounds up, so that a short span does not become none.
    fn from(duration: Duration) -> Self {
        Self(u64::try_from(duration.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX))
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_millis(span.0)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(Self::days(1), "d"), (Self::hours(1), "h"), (Self::minutes(1), "m")];
        match units.iter().find(|(unit, _)| self >= unit && self.0.is_multiple_of(unit.0)) {
            Some((unit, name)) => write!(f, "{}{name}", self.0 / unit.0),
            None if self.0.is_multiple_of(1000) => write!(f, "{}s", self.0 / 1000),
            None => write!(f, "{}ms", self.0),
        }
    }
}

impl FromStr for Span {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let duration = || {
            let span: jiff::Span = text.trim().parse().ok()?;
            Duration::try_from(span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?).ok()
        };
        duration().map(Self::from).filter(|&span| span <= Self::LONGEST).ok_or_else(|| {
            Refusal::invalid(format!("{text:?} is not a span such as 500ms, 30s, 5m, 2h or 7d"))
        })
    }
}

impl Time {
    /// The start of the year 9999: the latest time that every interface can write.
    pub const MAX: Self = Self(253_370_764_800_000);

    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// The span from `earlier` to this time, or zero if it is not earlier.
    pub fn since(self, earlier: Self) -> Span {
        Span(u64::try_from(self.0.saturating_sub(earlier.0)).unwrap_or(0))
    }
}

impl Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add_unsigned(span.0))
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Timestamp::try_from(time).map_or(Self(i64::MAX), |time| Self(time.as_millisecond()))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Timestamp::from_millisecond(self.0) {
            Ok(timestamp) => write!(f, "{timestamp:.3}"),
            Err(_) => write!(f, "{}ms after 1970", self.0),
        }
    }
}

impl FromStr for Time {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        match text.trim().parse::<Timestamp>() {
            Ok(timestamp) => Ok(Self(timestamp.as_millisecond())),
            Err(_) => Err(Refusal::invalid(format!(
                "{text:?} is not an RFC 3339 time such as 2027-03-09T14:30:00Z"
            ))),
        }
    }
}

impl When {
    pub fn resolve(self, now: Time) -> Result<Time, Refusal> {
        let time = match self {
            Self::At(time) => time,
            Self::In(span) => now + span,
        };
        Refusal::check_limit("the time", time, Time::MAX).map(|()| time)
    }
}

impl From<Time> for When {
    fn from(time: Time) -> Self {
        Self::At(time)
    }
}

impl From<Span> for When {
    fn from(span: Span) -> Self {
        Self::In(span)
    }
}

impl From<SystemTime> for When {
    fn from(time: SystemTime) -> Self {
        Self::At(time.into())
    }
}

impl From<Duration> for When {
    fn from(duration: Duration) -> Self {
        Self::In(duration.into())
    }
}

impl fmt::Display for When {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::At(time) => time.fmt(f),
            Self::In(span) => span.fmt(f),
        }
    }
}

impl FromStr for When {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        text.parse().map(Self::At).or_else(|_| text.parse().map(Self::In)).map_err(|_| {
            Refusal::invalid(format!(
                "{text:?} is neither a time such as 2027-03-09T14:30:00Z nor a span such as 30s"
            ))
        })
    }
}

pub(crate) fn parse_text<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err = Refusal>,
{
    String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
}

/// Text for people's formats, the bare number for compact ones.
macro_rules! text_or_number {
    ($($name:ident)*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    self.0.serialize(serializer)
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    parse_text(deserializer)
                } else {
                    Deserialize::deserialize(deserializer).map(Self)
                }
            }
        }
    )*};
}

text_or_number!(Span Time);

impl Serialize for When {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for When {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        parse_text(deserializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_read_back_as_written() {
        for text in ["0s", "500ms", "1500ms", "30s", "90s", "5m", "2h", "36h", "7d"] {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), text);
        }
        assert_eq!("1h 30m".parse(), Ok(Span::minutes(90)));
    }

    #[test]
    fn a_span_too_long_to_read_back_is_refused() {
        for longest in [Span::LONGEST, Span(Span::LONGEST.0 - 1), Span(Span::LONGEST.0 - 1000)] {
            assert_eq!(longest.to_string().parse(), Ok(longest));
        }
        assert!("7304484d 175307616h".parse::<Span>().is_err());
    }

    #[test]
    fn unclear_spans_are_refused() {
        for text in ["", "10", "-5s", "1 month", "soon"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn when_takes_a_time_or_a_span() {
        assert_eq!("1970-01-01T01:00:01+01:00".parse(), Ok(When::At(Time(1000))));
        assert_eq!("2s".parse(), Ok(When::In(Span(2000))));
        assert!(When::In(Span(u64::MAX)).resolve(Time(0)).is_err());
        assert_eq!(Time::MAX.to_string(), "9999-01-01T00:00:00.000Z");
    }
}
