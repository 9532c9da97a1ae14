//! Days and times: `today`, `09/03/2027`, `last 2 days`, `>2027-03-01, <today`.

use std::ops::Range;

use botq_protocol::admin::DateOrder;
use botq_protocol::{Refusal, Time};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

use super::Source;
use super::bounds::{self, Extent, Sign, whole};

/// What gives a filter's days their meaning.
#[derive(Debug, Clone)]
pub struct Calendar {
    pub now: Time,
    pub zone: TimeZone,
    pub order: Option<DateOrder>,
}

impl Calendar {
    /// The milliseconds that the text of the filter `name` stands for.
    pub fn times(&self, name: &str, text: &str) -> Result<Range<i64>, Refusal> {
        self.range(&Source { name, text })
    }

    /// In milliseconds, as [`Time`] is.
    pub(super) fn range(&self, source: &Source) -> Result<Range<i64>, Refusal> {
        bounds::range(source, |sign, text| {
            if let Ok(Time(instant)) = text.parse() {
                return Ok((sign, instant..instant + 1));
            }
            // `>` includes the day named.
            let sign = if sign == Sign::Above { Sign::AtLeast } else { sign };
            Ok((sign, self.period(text)?))
        })
    }

    fn period(&self, text: &str) -> Result<Extent, Refusal> {
        let now = Timestamp::from_millisecond(self.now.0).map_err(too_far)?;
        let now = now.to_zoned_datetime(self.zone.clone());
        let words = text.to_ascii_lowercase();
        if let Some(length) = words.strip_prefix("last") {
            let start = now.checked_sub(span(length)?).map_err(too_far)?;
            return Ok(millis(&start)..self.now.0 + 1);
        }
        if let Some(length) = words.strip_prefix("next") {
            let end = now.checked_add(span(length)?).map_err(too_far)?;
            return Ok(self.now.0..millis(&end) + 1);
        }
        let day = match words.as_str() {
            "today" => now.date(),
            "yesterday" => now.date().yesterday().map_err(too_far)?,
            "tomorrow" => now.date().tomorrow().map_err(too_far)?,
            _ => self.date(text)?,
        };
        // A day ends where the next starts, whether it has 23, 24 or 25 hours.
        let start =
            |day: Date| day.to_zoned_datetime(self.zone.clone()).map(|start| millis(&start));
        Ok(start(day).map_err(too_far)?..day.tomorrow().and_then(start).map_err(too_far)?)
    }

    fn date(&self, text: &str) -> Result<Date, Refusal> {
        let date = |year: &str, month: &str, day: &str| {
            let year = whole(year).ok().filter(|_| year.len() == 4)?;
            Date::new(year, whole(month).ok()?, whole(day).ok()?).ok()
        };
        let unclear = || {
            Refusal::invalid(format!(
                "{text:?} is not a day; write today, yesterday, tomorrow, 2027-03-09, \
                 09/03/2027, last 2 days or next 90 mins"
            ))
        };
        let parts: Vec<&str> = text.splitn(4, ['-', '/']).collect();
        let [first, second, third] = parts[..] else { return Err(unclear()) };
        if first.len() == 4 {
            return date(first, second, third).ok_or_else(unclear);
        }
        match (self.order, date(third, second, first), date(third, first, second)) {
            (None, Some(dmy), Some(mdy)) if dmy != mdy => Err(Refusal::invalid(format!(
                "{text} is {dmy} with date_order dmy and {mdy} with date_order mdy; \
                 write the one you mean, or set date_order"
            ))),
            (None | Some(DateOrder::Dmy), Some(date), _)
            | (None | Some(DateOrder::Mdy), _, Some(date)) => Ok(date),
            (Some(order), Some(other), None) | (Some(order), None, Some(other)) => {
                Err(Refusal::invalid(format!(
                    "{text} is no day with date_order {order}; did you mean {other}?"
                )))
            }
            _ => Err(unclear()),
        }
    }
}

/// Such as `2 days`, `90mins` or `hour`.
fn span(text: &str) -> Result<Span, Refusal> {
    let text = text.trim_start();
    let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    let count = &text[..text.len() - unit.len()];
    let count: u32 = if count.is_empty() { 1 } else { whole(count)? };
    let unit = unit.trim_start();
    match unit.strip_suffix('s').unwrap_or(unit) {
        "minute" | "min" => Span::new().try_minutes(count).map_err(too_far),
        "hour" | "hr" | "h" => Span::new().try_hours(count).map_err(too_far),
        "day" | "d" => Span::new().try_days(count).map_err(too_far),
        _ => Err(Refusal::invalid(format!(
            "{text:?} is not a whole number of minutes, hours or days, such as 90 mins or 2 days"
        ))),
    }
}

fn millis(time: &ZonedDateTime) -> i64 {
    time.timestamp().as_millisecond()
}

fn too_far(_: jiff::Error) -> Refusal {
    Refusal::invalid("this reaches beyond the calendar; choose a nearer time")
}
