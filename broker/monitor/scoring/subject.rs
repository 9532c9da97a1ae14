//! A generated queue or bot in good health. Times are minutes from a Monday's midnight.

use crate::dice::Dice;
use crate::ranges::Ranges;

pub const DAY: f64 = 1440.0;
pub const LEARNING_DAYS: usize = 21;
pub const SCORED_DAYS: usize = 182;
pub const DAYS: usize = LEARNING_DAYS + SCORED_DAYS;
const HOLIDAYS_A_YEAR: f64 = 10.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Pattern {
    Office,
    Hourly,
    Nightly,
    Weekly,
    Bursty,
}

pub const PATTERNS: [Pattern; 5] =
    [Pattern::Office, Pattern::Hourly, Pattern::Nightly, Pattern::Weekly, Pattern::Bursty];

#[derive(Clone, Copy)]
pub struct Attempt {
    pub at: f64,
    pub has_failed: bool,
    pub seconds: f64,
}

pub struct Subject {
    /// In order.
    pub attempts: Vec<Attempt>,
    /// The moments at which an outage may begin: as a run or burst is due, or in office hours.
    pub onsets: Vec<f64>,
    /// By day. A subject that works through holidays has none.
    pub holidays: Vec<bool>,
    pub rests_on_weekends: bool,
    /// An office's opening and closing time by day, as its calendar would have them.
    pub hours: Vec<(f64, f64)>,
}

struct Maker<'a> {
    dice: &'a mut Dice,
    ranges: &'a Ranges,
    subject: Subject,
    jitter: f64,
    unevenness: f64,
    /// The day on which the schedule moves, and by how much.
    change: (usize, f64),
    times: Vec<f64>,
}

pub fn is_weekend(day: usize) -> bool {
    day % 7 >= 5
}

impl Subject {
    pub fn generate(pattern: Pattern, ranges: &Ranges, dice: &mut Dice) -> Self {
        let rests_on_weekends = match pattern {
            Pattern::Office | Pattern::Weekly => true,
            Pattern::Nightly => dice.chance(0.5),
            Pattern::Hourly | Pattern::Bursty => false,
        };
        let is_holiday =
            |day| rests_on_weekends && !is_weekend(day) && dice.chance(HOLIDAYS_A_YEAR / 261.0);
        let (holidays, hours) = ((0..DAYS).map(is_holiday).collect(), vec![(0.0, DAY); DAYS]);
        let shift = dice.even(ranges.shift) * if dice.chance(0.5) { 1.0 } else { -1.0 };
        let mut maker = Maker {
            subject: Self { attempts: vec![], onsets: vec![], holidays, rests_on_weekends, hours },
            jitter: dice.even(ranges.jitter),
            unevenness: dice.even(ranges.unevenness),
            change: (LEARNING_DAYS + dice.below(SCORED_DAYS - 28), shift),
            times: Vec::new(),
            dice,
            ranges,
        };
        match pattern {
            Pattern::Office => maker.office(),
            Pattern::Hourly => maker.hourly(),
            Pattern::Nightly => maker.daily((0.0, 300.0), None),
            Pattern::Weekly => {
                let weekday = maker.dice.below(5);
                maker.daily((300.0, 1020.0), Some(weekday));
            }
            Pattern::Bursty => maker.bursty(),
        }
        maker.finish()
    }

    pub fn works_on(&self, day: usize) -> bool {
        !(self.holidays[day] || self.rests_on_weekends && is_weekend(day))
    }
}

impl Maker<'_> {
    fn shift(&self, day: usize) -> f64 {
        if day >= self.change.0 { self.change.1 } else { 0.0 }
    }

    fn stray(&mut self) -> f64 {
        let times = if self.dice.chance(self.ranges.strays) { 3.0 } else { 1.0 };
        self.dice.normal(self.jitter * times)
    }

    fn run(&mut self, start: f64, minutes: f64, items: f64) {
        let volume = self.dice.factor(self.unevenness);
        self.subject.onsets.push(start);
        for _ in 0..(items * volume).ceil() as usize {
            self.times.push(start + self.dice.even((0.0, minutes * volume)));
        }
    }

    /// Random arrivals on weekdays, with a lull at lunch and a level for each weekday.
    fn office(&mut self) {
        let (opens, length) = (self.ranges.office_opens, self.ranges.office_minutes);
        let (opens, length) = (self.dice.even(opens), self.dice.even(length));
        let per_hour = self.dice.scale(self.ranges.office_per_hour);
        let lunch_level = self.dice.even((0.0, 1.0));
        let levels = [(); 7].map(|()| self.dice.factor(0.2));
        for day in 0..DAYS {
            let opens = opens + self.shift(day);
            self.subject.hours[day] = (opens, opens + length);
            if !self.subject.works_on(day) {
                continue;
            }
            let opens = day as f64 * DAY + opens;
            let (mut at, closes) = (opens + self.stray(), opens + length + self.stray());
            let lunch = opens + length / 2.0 + self.stray();
            let gap = 60.0 / (per_hour * levels[day % 7] * self.dice.factor(self.unevenness));
            self.subject.onsets.push(self.dice.even((opens, opens + length - 120.0)));
            while at < closes {
                if (at - lunch).abs() > 25.0 || self.dice.chance(lunch_level) {
                    self.times.push(at);
                }
                at += self.dice.exponential(gap);
            }
        }
    }

    fn hourly(&mut self) {
        let minute = self.dice.even((0.0, 60.0));
        let minutes = self.dice.scale(self.ranges.run_minutes) / 6.0;
        let items = self.dice.scale(self.ranges.run_items) / 6.0;
        for hour in 0..DAYS * 24 {
            let minute = (minute + self.shift(hour / 24)).rem_euclid(60.0) + self.stray() / 4.0;
            self.run(hour as f64 * 60.0 + minute, minutes, items);
        }
    }

    /// One run on each working day, or on one weekday only.
    fn daily(&mut self, starts: (f64, f64), weekday: Option<usize>) {
        let start = self.dice.even(starts) + 30.0;
        let minutes = self.dice.scale(self.ranges.run_minutes);
        let items = self.dice.scale(self.ranges.run_items);
        // A run stays on its own day.
        if start + self.change.1 < 30.0 {
            self.change.1 = -self.change.1;
        }
        for day in 0..DAYS {
            if self.subject.works_on(day) && weekday.is_none_or(|weekday| day % 7 == weekday) {
                let start = day as f64 * DAY + start + self.shift(day) + self.stray();
                self.run(start, minutes, items);
            }
        }
    }

    /// Bursts of very uneven size at random moments, more of them by day than by night.
    fn bursty(&mut self) {
        let gap = self.dice.scale(self.ranges.burst_gap);
        let items = self.dice.scale(self.ranges.burst_items);
        let swing = self.dice.even((0.0, 0.6));
        let mut at = 0.0;
        while at < DAYS as f64 * DAY {
            let phase = (at - self.shift((at / DAY) as usize)) / DAY * std::f64::consts::TAU;
            if self.dice.chance((1.0 - swing * phase.cos()) / 2.0) {
                let items = items * self.dice.factor(0.8);
                self.run(at, 4.0, items);
            }
            at += self.dice.exponential(gap / 2.0);
        }
    }

    /// Some days fail more and take longer than others.
    fn finish(self) -> Subject {
        let Self { dice, ranges, mut subject, mut times, .. } = self;
        times.retain(|at| (0.0..DAYS as f64 * DAY).contains(at));
        times.sort_by(f64::total_cmp);
        let (share, spread) = (dice.scale(ranges.failure_share), dice.even(ranges.work_spread));
        let seconds = dice.scale((1.0, 120.0));
        let days = [(); DAYS].map(|()| (share * dice.factor(0.3), seconds * dice.factor(0.1)));
        let attempt = |at: f64| {
            let (share, seconds) = days[(at / DAY) as usize];
            Attempt { at, has_failed: dice.chance(share), seconds: seconds * dice.factor(spread) }
        };
        subject.attempts = times.into_iter().map(attempt).collect();
        subject
    }
}
