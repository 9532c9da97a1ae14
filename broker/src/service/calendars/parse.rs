//! Shifts and holidays as people write them.

use std::ops::{Range, RangeInclusive};

use botq_protocol::{Refusal, limits};
use jiff::civil::Date;

const DAYS: [&str; 7] =
    ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const DAY_MINUTES: u16 = 24 * 60;
/// Word processors turn the first into the others.
const DASHES: [char; 3] = ['-', '–', '—'];

#[derive(Debug)]
pub struct Shift {
    /// Those on which it starts, from Monday.
    pub days: [bool; 7],
    /// By the clock, since the midnight before its start.
    pub minutes: Range<u16>,
}

pub fn each<T>(
    field: &str,
    texts: &[String],
    parse: fn(&str) -> Result<T, String>,
) -> Result<Vec<T>, Refusal> {
    let read = |text: &String| {
        Refusal::check_limit("an entry's size in bytes", text.len(), limits::NAME_BYTES)?;
        parse(text.trim()).map_err(|why| Refusal::invalid(format!("{text:?}: {why}")))
    };
    texts.iter().map(|text| read(text).map_err(|why| why.at(field))).collect()
}

pub fn shift(text: &str) -> Result<Shift, String> {
    let form = "write days and then hours, such as mon-fri 09:00-17:00";
    let first_digit = text.find(|letter: char| letter.is_ascii_digit()).filter(|&at| at > 0);
    let (named_days, hours) = text.split_at(first_digit.ok_or(form)?);
    let (start, end) = hours.split_once(DASHES).ok_or(form)?;
    let (start, end) = (minutes(start)?, minutes(end)?);
    if start == end || start == DAY_MINUTES {
        return Err("it starts when it ends, or at 24:00; a whole day is 00:00-24:00".into());
    }
    let mut days = [false; 7];
    for part in named_days.split(',') {
        let (first, last) = part.split_once(DASHES).unwrap_or((part, part));
        let (first, last) = (weekday(first)?, weekday(last)?);
        (0..=(7 + last - first) % 7).for_each(|step| days[(first + step) % 7] = true);
    }
    Ok(Shift { days, minutes: start..if end < start { end + DAY_MINUTES } else { end } })
}

fn weekday(text: &str) -> Result<usize, String> {
    let name = text.trim().to_lowercase();
    let found = DAYS.iter().position(|day| name.len() >= 3 && day.starts_with(&name));
    found.ok_or_else(|| format!("{name:?} is not a day such as mon or monday"))
}

fn minutes(text: &str) -> Result<u16, String> {
    let text = text.trim();
    let read = || {
        let (hour, minute) = text.split_once(':').filter(|(_, minute)| minute.len() == 2)?;
        let (hour, minute) = (hour.parse::<u8>().ok()?, minute.parse::<u8>().ok()?);
        Some(u16::from(hour) * 60 + u16::from(minute))
            .filter(|&all| minute < 60 && all <= DAY_MINUTES)
    };
    read().ok_or_else(|| format!("{text:?} is not a time from 00:00 to 24:00"))
}

pub fn holiday(text: &str) -> Result<RangeInclusive<Date>, String> {
    let day = |text: &str| {
        let text = text.trim();
        text.parse::<Date>().map_err(|_| format!("{text:?} is not a day such as 2027-12-25"))
    };
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let days = day(first)?..=day(last)?;
    if days.is_empty() { Err("it ends before it starts".into()) } else { Ok(days) }
}
