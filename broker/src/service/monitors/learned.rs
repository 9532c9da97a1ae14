//! The learned monitor: feeds its model from running totals.

use base64::prelude::{BASE64_STANDARD, Engine};
use botq_monitor::{Activity, Change, Hour, Mark, Model, SLOT_SECONDS};
use botq_protocol::admin::{MonitorHour, Totals};
use botq_protocol::{Span, Time};
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};
use serde::{Deserialize, Serialize};

use super::round::{Look, Verdict};
use crate::actors::QueueHandle;

/// The model stays packed but for a moment in each slot.
#[derive(Clone, Serialize, Deserialize)]
pub struct Learned {
    model: String,
    pub until: Time,
    seconds_to_learn: u64,
}

/// What was done since the model last took it in.
#[derive(Default)]
pub struct Meter {
    last_work: Option<Activity>,
    last_totals: Option<Totals>,
    done: Activity,
    is_excused: bool,
}

/// Deferrals and releases are not attempts, and neither are failures by hand.
pub fn work_between(before: &Totals, after: &Totals) -> Activity {
    let grown = |count: fn(&Totals) -> u64| count(after).saturating_sub(count(before));
    let failures = grown(|it| it.failures).min(grown(|it| it.locks));
    let attempts = grown(|it| it.completed).saturating_add(failures);
    Activity { attempts, failures, worked_millis: grown(|it| it.worked.0) }
}

fn local_seconds(time: Time, zone: &TimeZone) -> i64 {
    let offset =
        Timestamp::from_millisecond(time.0).map(|instant| zone.to_offset(instant).seconds());
    time.0.div_euclid(1000) + i64::from(offset.unwrap_or(0))
}

impl Learned {
    pub fn new(zone: &TimeZone, now: Time) -> Self {
        Self::pack(&Model::new(local_seconds(now, zone)), now)
    }

    fn pack(model: &Model, until: Time) -> Self {
        let seconds_to_learn = model.seconds_to_learn();
        Self { model: BASE64_STANDARD.encode(model.to_bytes()), until, seconds_to_learn }
    }

    fn unpack(&self) -> Option<Model> {
        Model::from_bytes(&BASE64_STANDARD.decode(&self.model).ok()?)
    }

    pub fn learning_left(&self) -> Option<Span> {
        (self.seconds_to_learn > 0).then(|| Span::seconds(self.seconds_to_learn))
    }

    pub fn series(&self, zone: &TimeZone) -> Vec<MonitorHour> {
        let point = |Hour { local_seconds, expected, actual, mark }| {
            let clock = Offset::UTC.to_datetime(Timestamp::from_second(local_seconds).ok()?);
            let start = zone.to_timestamp(clock).ok()?;
            // The hour that the clocks skip in spring.
            (zone.to_datetime(start) == clock).then(|| MonitorHour {
                start: Time(start.as_millisecond()),
                expected,
                actual: actual.map(|done| done.attempts),
                failures: actual.map(|done| done.failures),
                mean_seconds: actual.filter(|done| done.attempts > 0).map(Activity::mean_seconds),
                excused: mark == Mark::Excused,
                outage: mark == Mark::Outage,
            })
        };
        self.unpack().iter().flat_map(Model::plot).filter_map(point).collect()
    }
}

impl Look<'_> {
    /// Reads what the subject has done since the last look.
    async fn read(&self, queue: Option<&QueueHandle>, meter: &mut Meter) -> Option<Activity> {
        let (before, after) = match &self.monitor.definition.bot {
            Some(bot) => {
                let work = self.service.pulse(bot).map(|pulse| pulse.work()).unwrap_or_default();
                (meter.last_work.replace(work)?, work)
            }
            None => {
                let totals = queue?.ask(|actor, _| Ok(actor.queue.totals())).await.ok()?;
                return Some(work_between(&meter.last_totals.replace(totals)?, &totals));
            }
        };
        Some(Activity {
            attempts: after.attempts.saturating_sub(before.attempts),
            failures: after.failures.saturating_sub(before.failures),
            worked_millis: after.worked_millis.saturating_sub(before.worked_millis),
        })
    }

    /// Gives the model's new state when it has one, and its verdict.
    pub async fn learn(
        &self,
        queue: Option<&QueueHandle>,
        meter: &mut Meter,
    ) -> Option<(Learned, Option<Verdict>)> {
        let (definition, learned) = (&self.monitor.definition, self.monitor.learned.as_ref()?);
        if let (None, None, Some(verdict)) = (&definition.bot, queue, self.without_queue()) {
            // What was learned stays, for a queue that is made again under the name.
            let mut model = learned.unpack()?;
            model.dismiss();
            return Some((Learned::pack(&model, learned.until), Some(verdict)));
        }
        let done = self.read(queue, meter).await;
        // With no earlier reading, as after a restart, some of this slot's work is not known.
        let is_excused = done.is_none() || self.is_holiday(self.now);
        meter.done = meter.done + done.unwrap_or_default();
        meter.is_excused |= is_excused;

        let zone = self.service.zone_of(definition);
        let now = local_seconds(self.now, &zone);
        let slot = now.div_euclid(SLOT_SECONDS);
        let raised = self.monitor.raised.as_ref();
        let ends_silence = meter.done.attempts > 0 && raised.is_some_and(|it| it.code == "silence");
        let earlier = local_seconds(learned.until, &zone);
        if slot == earlier.div_euclid(SLOT_SECONDS) && !ends_silence {
            return None;
        }
        let mut model = learned.unpack().unwrap_or_else(|| {
            tracing::warn!(
                "monitor {:?} cannot read its model, and learns anew",
                self.monitor.name
            );
            Model::new(now)
        });
        // What excuses the slot that ends need not excuse the next.
        if std::mem::take(&mut meter.is_excused) {
            model.excuse();
        }
        let change = model.observe(now, std::mem::take(&mut meter.done), is_excused);
        let verdict = match (change, raised) {
            (Some(Change::Raised(cause)), _) => {
                let subject = definition.bot.as_ref().map(|bot| format!("bot {bot}: "));
                Some(Verdict::Raise(
                    cause.code(),
                    format!("{}{cause}", subject.unwrap_or_default()),
                ))
            }
            (Some(Change::Accepted), _) => Some(Verdict::Clear(
                "the new pace has lasted eight days, and counts as usual".into(),
            )),
            (_, Some(_)) if model.raised().is_none() => {
                Some(Verdict::Clear("work is going on again".into()))
            }
            _ => None,
        };
        Some((Learned::pack(&model, self.now), verdict))
    }
}
