//! One look at every monitor. A change of state and its event share a commit.

use std::sync::Arc;

use botq_protocol::admin::{MonitorDefinition, MonitorKind};
use botq_protocol::{Refusal, Time};
use futures_util::future::join_all;
use hashbrown::HashMap;
use jiff::tz::TimeZone;

use super::StoredMonitor;
use super::downtime::{DOWNTIME, Downtime};
use super::learned::{Learned, Meter};
use crate::actors::commit;
use crate::service::Service;
use crate::service::calendars::Calendar;
use crate::service::views::time_zone;

/// Bounds a commit, and the time for which the thread is kept from other work.
const MONITORS_PER_STEP: usize = 32;

/// What the monitors remember between rounds, and may lose.
#[derive(Default)]
pub struct Watches {
    downtime: Option<Downtime>,
    by_name: HashMap<String, Watch>,
}

#[derive(Default)]
struct Watch {
    began: Time,
    attended: Option<Time>,
    meter: Meter,
}

pub enum Verdict {
    /// With a code.
    Raise(&'static str, String),
    Clear(String),
}

pub struct Look<'a> {
    pub service: &'a Service,
    pub monitor: &'a StoredMonitor,
    pub calendar: Option<Arc<Calendar>>,
    pub downtime: &'a Downtime,
    pub now: Time,
}

impl Look<'_> {
    pub fn is_holiday(&self, time: Time) -> bool {
        self.calendar.as_ref().is_some_and(|calendar| calendar.is_holiday(time))
    }

    /// The verdict on a queue that has been deleted.
    pub fn without_queue(&self) -> Option<Verdict> {
        self.monitor.raised.as_ref().map(|_| Verdict::Clear("its queue is gone".into()))
    }

    async fn judge(&self, watch: &mut Watch) -> (Option<Learned>, Option<Verdict>) {
        let MonitorDefinition { kind, queue, .. } = &self.monitor.definition;
        let queue = queue.as_ref().and_then(|name| self.service.directory.find(name));
        let verdict = match (kind, &queue) {
            (MonitorKind::DeadMansSwitch, _) => self.dead_mans_switch(),
            (MonitorKind::Schedule, _) => self.schedule(),
            (MonitorKind::Backlog, Some(queue)) => self.backlog(queue, &mut watch.attended).await,
            (MonitorKind::Backlog, None) => self.without_queue(),
            (MonitorKind::Learned, _) => {
                let (learned, verdict) = self.learn(queue.as_ref(), &mut watch.meter).await.unzip();
                return (learned, verdict.flatten());
            }
        };
        (None, verdict)
    }
}

impl Service {
    fn calendar_for(&self, monitor: &MonitorDefinition) -> Option<Arc<Calendar>> {
        match &monitor.calendar {
            Some(name) => self.working_hours(name),
            None => self.calendar_of(monitor.bot.as_ref()?),
        }
    }

    pub(super) fn zone_of(&self, monitor: &MonitorDefinition) -> TimeZone {
        let own = monitor.time_zone.as_ref().and_then(|name| time_zone(name).ok());
        let calendars = || Some(self.calendar_for(monitor)?.zone().clone());
        own.or_else(calendars).unwrap_or_else(TimeZone::system)
    }

    pub async fn look_at_monitors(&self, watches: &mut Watches) -> Result<(), Refusal> {
        let mut before = std::mem::take(&mut watches.by_name);
        if self.monitors.len() == 0 {
            return Ok(());
        }
        if watches.downtime.is_none() {
            watches.downtime = DOWNTIME.get(&*self.store.disk(), "broker")?;
        }
        let downtime = watches.downtime.get_or_insert_default();
        let now = Time::now();
        if let Some(write) = downtime.look(now) {
            commit(self.store.committer(), vec![write]).await?;
        }
        let (downtime, mut next) = (&*downtime, Some(None::<String>));
        while let Some(cursor) = next {
            let mut turn = self.monitors.turn().await;
            let (page, cursor) = self.monitors.page(cursor.as_deref(), MONITORS_PER_STEP);
            next = cursor.map(Some);
            let looks = page.iter().map(|monitor| {
                let watch = before.remove(&monitor.name).filter(|it| it.began == monitor.began);
                let mut watch = watch.unwrap_or(Watch { began: monitor.began, ..Watch::default() });
                let calendar = self.calendar_for(&monitor.definition);
                let look = Look { service: self, monitor, calendar, downtime, now };
                async move { (look.judge(&mut watch).await, watch) }
            });
            for (monitor, ((learned, verdict), watch)) in page.iter().zip(join_all(looks).await) {
                watches.by_name.insert(monitor.name.clone(), watch);
                if learned.is_none() && verdict.is_none() {
                    continue;
                }
                let mut monitor = StoredMonitor::clone(monitor);
                monitor.learned = learned.or(monitor.learned);
                turn.writes.extend(verdict.and_then(|verdict| match verdict {
                    Verdict::Raise(code, message) => Some(monitor.raise(code, message, now)),
                    Verdict::Clear(message) => monitor.clear(&message, now),
                }));
                turn.put(&monitor.name.clone(), monitor);
            }
            if turn.writes.is_empty() {
                tokio::task::yield_now().await;
            } else {
                turn.commit().await?;
            }
        }
        Ok(())
    }
}
