//! Reads the deferral column: spans, and times as people write them.

use std::cell::Cell;

use botq_protocol::{Refusal, Time, When};
use jiff::civil::{self, Date};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use crate::{DateOrder, ImportOptions, Result};

pub struct Calendar {
    order: Option<DateOrder>,
    zone: TimeZone,
    zone_given: bool,
    zone_used: Cell<bool>,
}

impl Calendar {
    pub fn new(options: &ImportOptions) -> Result<Self> {
        let zone = match &options.time_zone {
            Some(name) => DateTimeParser::new().parse_time_zone(name).map_err(|_| {
                Refusal::invalid(format!(
                    "{name:?} is not a time zone; give --time-zone a name such as Europe/Berlin"
                ))
            })?,
            None => TimeZone::system(),
        };
        let zone_given = options.time_zone.is_some();
        Ok(Self { order: options.date_order, zone, zone_given, zone_used: Cell::new(false) })
    }

    /// Says so if the machine's zone has decided a time.
    pub fn note(&self) -> Option<String> {
        let name = self.zone.iana_name().unwrap_or("this machine's zone");
        (self.zone_used.get() && !self.zone_given)
            .then(|| format!("deferrals were read in {name}; --time-zone sets another"))
    }

    pub fn read(&self, text: &str) -> Result<When> {
        if let Ok(time) = text.parse() {
            return Ok(When::At(time));
        }
        // `10:30:00` would pass as a span, but more likely means a time of day.
        if !text.contains(':')
            && let Ok(span) = text.parse()
        {
            return Ok(When::In(span));
        }
        let (date, time) = match text.split_once(':') {
            Some((start, _)) => text.split_at(start.rfind([' ', 'T']).ok_or_else(unclear)?),
            None => (text, " 00:00"),
        };
        let time = time_of_day(&time[1..]).ok_or_else(unclear)?;
        let local = self.date(date.trim_end_matches([' ', ',']))?.to_datetime(time);
        self.zone_used.set(true);
        match self.zone.to_ambiguous_timestamp(local).unambiguous() {
            Ok(timestamp) => Ok(When::At(Time(timestamp.as_millisecond()))),
            Err(_) => Err(Refusal::invalid(format!(
                "the time zone skips or repeats this time; add its offset, as in {local}+01:00"
            ))),
        }
    }

    fn date(&self, text: &str) -> Result<Date> {
        let with_month_name = ["%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"];
        if let Some(date) = with_month_name.iter().find_map(|form| Date::strptime(form, text).ok())
        {
            return Some(date).filter(|date| date.year() >= 1000).ok_or_else(unclear);
        }
        let parts: Vec<&str> = text.splitn(4, ['-', '/', '.']).collect();
        let date = |year: &str, month: &str, day: &str| {
            let year = year.parse().ok().filter(|_| year.len() == 4)?;
            Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()
        };
        let [first, second, third] = parts[..] else { return Err(unclear()) };
        if first.len() == 4 {
            return date(first, second, third).ok_or_else(unclear);
        }
        match (self.order, date(third, second, first), date(third, first, second)) {
            (None, Some(dmy), Some(mdy)) if dmy != mdy => Err(Refusal::invalid(format!(
                "this is {dmy} with --date-order dmy and {mdy} with --date-order mdy; give one"
            ))),
            (None | Some(DateOrder::Dmy), Some(date), _)
            | (None | Some(DateOrder::Mdy), _, Some(date)) => Ok(date),
            (Some(order), ..) => Err(Refusal::invalid(format!(
                "this is no date with --date-order {order}; write it as in 2027-03-09"
            ))),
            (None, None, None) => Err(unclear()),
        }
    }
}

fn time_of_day(text: &str) -> Option<civil::Time> {
    let formats = ["%H:%M", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p"];
    formats.iter().find_map(|format| civil::Time::strptime(format, text).ok())
}

fn unclear() -> Refusal {
    Refusal::invalid("write a deferral as in 2027-03-09, 2027-03-09 14:30 or 2h")
}
