//! The monitors with limits that people set: dead man's switch, schedule and backlog.

use botq_protocol::{Span, Time};

use super::round::{Look, Verdict};
use crate::actors::QueueHandle;
use crate::cli::text::{count, rough_span};
use crate::cron::Schedule;

/// A bot's clock may be ahead of the broker's.
const EARLY: Span = Span::minutes(1);
const OLDEST_PENDING: &str = "oldest_pending";

fn rough(span: Span) -> String {
    rough_span(span.0 / 1000)
}

impl Look<'_> {
    fn working_time(&self, from: Time, to: Time) -> Span {
        self.calendar.as_ref().map_or(to.since(from), |calendar| calendar.working_time(from, to))
    }

    /// The working time since `from` in which the broker was up.
    fn owed_since(&self, from: Time) -> Span {
        let gaps = self.downtime.within(from..self.now);
        let down: u64 = gaps.map(|gap| self.working_time(gap.start, gap.end).0).sum();
        Span(self.working_time(from, self.now).0.saturating_sub(down))
    }

    fn in_words(&self, span: Span) -> String {
        rough(span) + if self.calendar.is_some() { " of working time" } else { "" }
    }

    /// `is_overdue` gives a code and a complaint, from when the bot was last heard.
    fn bot_verdict(
        &self,
        is_overdue: impl FnOnce(Option<Time>) -> Option<(&'static str, String)>,
    ) -> Option<Verdict> {
        let bot = self.monitor.definition.bot.as_ref()?;
        let pulse = self.service.pulse(bot).inspect(|pulse| pulse.hear_if_waiting());
        let heard = pulse.and_then(|pulse| pulse.last_heard());
        if let Some(raised) = &self.monitor.raised {
            return (heard >= Some(raised.since))
                .then(|| Verdict::Clear(format!("bot {bot} is back")));
        }
        let (code, complaint) = is_overdue(heard)?;
        let last =
            heard.map_or("it has never been heard".into(), |at| format!("last heard at {at}"));
        Some(Verdict::Raise(code, format!("bot {bot} {complaint}; {last}")))
    }

    pub fn dead_mans_switch(&self) -> Option<Verdict> {
        let limit = self.monitor.definition.silence?;
        self.bot_verdict(|heard| {
            let silence = self.owed_since(heard.unwrap_or_default().max(self.monitor.since));
            (silence > limit)
                .then(|| ("silent", format!("has been silent for {}", self.in_words(silence))))
        })
    }

    pub fn schedule(&self) -> Option<Verdict> {
        let definition = &self.monitor.definition;
        let (cron, grace) = (definition.schedule.as_ref()?, definition.grace?);
        self.bot_verdict(|heard| {
            let schedule = Schedule::new(cron, self.service.zone_of(definition)).ok()?;
            let tick = schedule.last_until(Time(self.now.0.saturating_sub_unsigned(grace.0)))?;
            let is_owed = tick >= self.monitor.since
                && self.downtime.within(tick..tick + grace).next().is_none()
                && !self.is_holiday(tick);
            let is_missed = is_owed && heard.is_none_or(|heard| heard + grace.min(EARLY) < tick);
            is_missed
                .then(|| ("missed_schedule", format!("was not heard within {grace} of {tick}")))
        })
    }

    /// `attended` is when the queue last had a bot or nothing pending.
    pub async fn backlog(
        &self,
        queue: &QueueHandle,
        attended: &mut Option<Time>,
    ) -> Option<Verdict> {
        let sample = queue.ask(|actor, now| {
            Ok((actor.queue.counts(), actor.queue.oldest_pending(), actor.last_bot(now)))
        });
        let (counts, oldest, last_bot) = sample.await.ok()?;
        let (definition, raised) = (&self.monitor.definition, self.monitor.raised.as_ref());
        let Some(oldest) = oldest else {
            *attended = Some(self.now);
            return raised.map(|_| Verdict::Clear("no item is pending".into()));
        };
        let last_bot = if counts.locked > 0 { Some(self.now) } else { last_bot };
        *attended = last_bot.max(*attended);

        if let Some(raised) = raised {
            // Well under the limit, so that an age which hovers there does not flap.
            let age = self.working_time(oldest, self.now);
            let is_young = definition.oldest_pending.is_none_or(|limit| age.0 <= limit.0 / 5 * 4);
            let has_bot = raised.code == OLDEST_PENDING || *attended >= Some(raised.since);
            let message = format!("the oldest pending item has waited for {}", self.in_words(age));
            return (is_young && has_bot).then_some(Verdict::Clear(message));
        }
        let pending = count(counts.pending, "pending item");
        // Who was there before the broker started is not known.
        let alone = attended.unwrap_or(self.service.started).max(oldest);
        let (alone, age) = (self.owed_since(alone), self.owed_since(oldest));
        if definition.unattended.is_some_and(|limit| alone > limit) {
            let message = format!("{pending}, and no bot for {}", self.in_words(alone));
            return Some(Verdict::Raise("unattended", message));
        }
        let limit = definition.oldest_pending.filter(|&limit| age > limit)?;
        let age = self.in_words(age);
        let message =
            format!("{pending}; the oldest has waited for {age}, and the limit is {limit}");
        Some(Verdict::Raise(OLDEST_PENDING, message))
    }
}
