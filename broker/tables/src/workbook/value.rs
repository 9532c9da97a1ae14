//! A cell's stored value as text: never rounded, with the zeros that its format shows.

use std::borrow::Cow;

use calamine::{Data, ExcelDateTime};

pub const ERROR_CELL: &str = "the cell holds an error; correct its formula, or clear it";
pub const NOT_CALCULATED: &str =
    "the formula has no stored result; open the workbook in a spreadsheet and save it again";
const NOT_A_DATE: &str =
    "the cell is formatted as a date but holds none; correct it, or format it as a number";
const DAY_MILLISECONDS: f64 = 86_400_000.0;
/// The year 10000, in days from 1900.
const END_OF_DATES: f64 = 2_958_466.0;

#[derive(Default, Clone)]
pub struct Content<'a> {
    pub text: Cow<'a, str>,
    /// Why the text cannot be taken as the cell's value.
    pub fault: Option<&'static str>,
}

impl<'a> Content<'a> {
    pub fn text(text: impl Into<Cow<'a, str>>) -> Self {
        Self { text: text.into(), fault: None }
    }

    pub fn faulty(text: impl Into<Cow<'a, str>>, problem: &'static str) -> Self {
        Self { text: text.into(), fault: Some(problem) }
    }

    pub fn boolean(value: bool) -> Self {
        Self::text(if value { "TRUE" } else { "FALSE" })
    }

    pub fn new(data: &'a Data, shape: Shape) -> Self {
        match data {
            Data::Empty => Self::default(),
            Data::String(text) | Data::DurationIso(text) => Self::text(text),
            Data::DateTimeIso(text) if shape.has_time => Self::text(text),
            Data::DateTimeIso(text) => Self::text(text.strip_suffix("T00:00:00").unwrap_or(text)),
            Data::Int(number) => Self::text(shape.pad(number.to_string())),
            // Adding zero turns -0 into 0.
            Data::Float(number) => Self::text(shape.pad((number + 0.0).to_string())),
            Data::Bool(value) => Self::boolean(*value),
            Data::DateTime(moment) => date(moment, shape),
            Data::Error(error) => Self::faulty(error.to_string(), ERROR_CELL),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.fault.is_none()
    }
}

pub fn shows(data: &Data) -> bool {
    !Content::new(data, Shape::default()).text.trim().is_empty()
}

fn date(moment: &ExcelDateTime, shape: Shape) -> Content<'static> {
    let days = moment.as_f64();
    if moment.is_duration() || (0.0..1.0).contains(&days) {
        return Content::text(clock((days * DAY_MILLISECONDS).round() as i64));
    }
    if !(1.0..END_OF_DATES).contains(&days) {
        return Content::faulty(days.to_string(), NOT_A_DATE);
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let seconds = (i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second);
    let date = format!("{year:04}-{month:02}-{day:02}");
    Content::text(match seconds * 1000 + i64::from(milli) {
        0 if !shape.has_time => date,
        time => format!("{date}T{}", clock(time)),
    })
}

/// A time of day or a duration, as `14:30:00` or `36:00:00.250`.
pub fn clock(milliseconds: i64) -> String {
    let sign = if milliseconds < 0 { "-" } else { "" };
    let (seconds, milli) = (milliseconds.unsigned_abs() / 1000, milliseconds.unsigned_abs() % 1000);
    let whole = format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if milli == 0 { whole } else { format!("{whole}.{milli:03}") }
}

/// What a number format adds to a value.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    /// The least digits before the point, and after it.
    pub digits: usize,
    pub decimals: usize,
    pub has_time: bool,
}

impl Shape {
    /// Reads an Excel format code such as `#,##0.00;[Red]-#,##0.00`, by its first section.
    pub fn of_code(code: &str) -> Self {
        let mut bare = String::new();
        // Excel allows no longer code.
        let mut characters = code.chars().take(255);
        while let Some(character) = characters.next() {
            match character {
                ';' => break,
                '"' => _ = characters.find(|&c| c == '"'),
                '[' => _ = characters.find(|&c| c == ']'),
                '\\' | '_' | '*' => _ = characters.next(),
                _ => bare.push(character.to_ascii_lowercase()),
            }
        }
        let has_time = bare.contains('h');
        // Percentages, exponents, fractions and thousands show other digits than those stored.
        if bare.contains(['%', 'e', '/']) || bare.trim_end().ends_with(',') {
            return Self { has_time, ..Self::default() };
        }
        let (whole, fraction) = bare.split_once('.').unwrap_or((&bare, ""));
        Self {
            digits: whole.matches('0').count(),
            decimals: fraction.matches('0').count(),
            has_time,
        }
    }

    /// Compares a number with how it is shown, in whatever locale: `2455` with `2.455,00 €`.
    pub fn of_shown(number: &str, shown: &str) -> Self {
        if shown.contains(['%', '/']) || shown.contains("E+") || shown.contains("E-") {
            return Self::default();
        }
        let (_, whole, fraction) = split(number);
        let digits: String = shown.chars().filter(char::is_ascii_digit).take(255).collect();
        let width = if whole == "0" {
            let first_run = shown.split(|c: char| !c.is_ascii_digit()).find(|run| !run.is_empty());
            first_run
                .filter(|run| run.bytes().all(|digit| digit == b'0'))
                .map_or(0, |run| run.len().min(digits.len()))
        } else {
            digits.len() - digits.trim_start_matches('0').len() + whole.len()
        };
        let after = digits.get(width..).unwrap_or("");
        let decimals = if after.trim_end_matches('0') == fraction { after.len() } else { 0 };
        let whole_shown = digits.get(..width).is_some_and(|shown| shown.ends_with(whole));
        if !whole_shown && whole != "0" {
            return Self::default();
        }
        Self { digits: width, decimals, has_time: false }
    }

    pub fn pad(self, number: String) -> String {
        let (sign, whole, fraction) = split(&number);
        let Self { digits, decimals, .. } = self;
        if whole.len() >= digits && fraction.len() >= decimals {
            return number;
        }
        let point = if fraction.len().max(decimals) > 0 { "." } else { "" };
        format!("{sign}{whole:0>digits$}{point}{fraction:0<decimals$}")
    }
}

fn split(number: &str) -> (&str, &str, &str) {
    let (sign, digits) = number.split_at(usize::from(number.starts_with('-')));
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    (sign, whole, fraction)
}

/// Whether a float may have lost digits of the whole number that it was read from.
pub fn is_long(number: f64) -> bool {
    number.abs() >= 1e15
}

/// The digits of a stored number: all of them if it is written as a whole number, which a float
/// could not hold, and otherwise the fewest that give the same float.
pub fn exact(stored: &str, number: f64) -> String {
    let stored = stored.trim();
    let is_whole = stored.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    if is_long(number) && is_whole { stored.to_owned() } else { (number + 0.0).to_string() }
}
