//! Cron expressions in a time zone.

use botq_protocol::{Refusal, Time, limits};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

/// A time of day that a change of the clocks repeats ticks once, and one that it skips ticks right
/// after the change. An interval, such as `*/30 * * * *`, keeps its pace.
#[derive(Debug, Clone)]
pub struct Schedule {
    cron: Cron,
    zone: TimeZone,
}

impl Schedule {
    /// Five fields, six with seconds first, or a word such as `@daily`. One that never ticks is refused.
    pub fn new(expression: &str, zone: TimeZone) -> Result<Self, Refusal> {
        let size = expression.len();
        Refusal::check_limit("the cron expression's size in bytes", size, limits::KEY_BYTES)?;
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(expression).map_err(|why| {
            Refusal::invalid(format!(
                "{expression:?} is not a cron expression ({}); write minute, hour, day, month and \
                 weekday, as in \"30 6 * * mon-fri\"",
                why.to_string().trim_end_matches('.')
            ))
        })?;
        let schedule = Self { cron, zone };
        match schedule.next_after(Time(0)) {
            Some(_) => Ok(schedule),
            None => Err(Refusal::invalid(format!("{expression:?} names a day that never comes"))),
        }
    }

    /// The first tick that is later than `time`.
    pub fn next_after(&self, time: Time) -> Option<Time> {
        self.cron.find_next_occurrence(&self.second_of(time)?, false).ok().map(time_of)
    }

    /// The last tick that is not later than `time`.
    pub fn last_until(&self, time: Time) -> Option<Time> {
        self.cron.find_previous_occurrence(&self.second_of(time)?, true).ok().map(time_of)
    }

    /// The ticks up to `time`, the latest first.
    pub fn back_from(&self, time: Time) -> impl Iterator<Item = Time> {
        std::iter::successors(self.last_until(time), |tick| self.last_until(Time(tick.0 - 1)))
    }

    fn second_of(&self, time: Time) -> Option<ZonedDateTime> {
        let second = Timestamp::from_second(time.0.div_euclid(1000)).ok()?;
        Some(second.to_zoned_datetime(self.zone.clone()))
    }
}

fn time_of(tick: ZonedDateTime) -> Time {
    Time(tick.timestamp().as_millisecond())
}
