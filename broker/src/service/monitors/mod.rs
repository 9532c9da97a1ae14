//! Monitors as people save and see them.

mod check;
mod downtime;
mod fixed;
mod learned;
mod round;

use std::sync::Arc;

use botq_protocol::admin::{
    DeleteMonitor, Event, EventType, GetMonitor, ListMonitors, Monitor, MonitorDefinition,
    MonitorDetail, MonitorKind, MonitorList, MonitorState, Operation, Raised, Role, SaveMonitor,
};
use botq_protocol::{Code, Refusal, Time, limits};
use botq_store::{Chronicle, Write};
use learned::Learned;
pub use learned::work_between;
pub use round::Watches;
use serde::{Deserialize, Serialize};

use super::{Call, Caller, Perform, Service, check_name};

const MONITORS_PER_PAGE: usize = 200;

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredMonitor {
    name: String,
    definition: MonitorDefinition,
    saved: Time,
    saved_by: String,
    /// When it began to watch its present subject.
    began: Time,
    /// Nothing before this counts against the subject. It moves on at each recovery, since a crash
    /// can lose the sign of life that ended the outage.
    since: Time,
    raised: Option<Raised>,
    learned: Option<Learned>,
}

impl StoredMonitor {
    fn raise(&mut self, code: &str, message: String, now: Time) -> Write {
        let event = self.event(EventType::MonitorRaised, code, &message, now);
        self.raised = Some(Raised { since: now, code: code.into(), message });
        Chronicle::Events.append(&event)
    }

    fn clear(&mut self, message: &str, now: Time) -> Option<Write> {
        let raised = self.raised.take()?;
        self.since = now;
        let event = self.event(EventType::MonitorCleared, &raised.code, message, now);
        Some(Chronicle::Events.append(&event.with("seconds", now.since(raised.since).as_seconds())))
    }

    fn event(&self, kind: EventType, code: &str, message: &str, now: Time) -> Event {
        let MonitorDefinition { bot, queue, kind: monitor_kind, .. } = &self.definition;
        let mut event = Event { queue: queue.clone(), ..Event::new(kind, &self.name, now) };
        event.details.extend(bot.as_deref().map(|bot| ("bot".into(), bot.into())));
        event.with("kind", monitor_kind.to_string()).with("code", code).with("message", message)
    }
}

/// Whether both watch the same thing in the same way, so that one's state holds for the other.
fn is_same_watch(one: &MonitorDefinition, other: &MonitorDefinition) -> bool {
    (one.kind, &one.bot, &one.queue, &one.time_zone)
        == (other.kind, &other.bot, &other.queue, &other.time_zone)
}

fn sees(caller: &Caller, monitor: &StoredMonitor) -> bool {
    caller.may(Role::Viewer, monitor.definition.queue.as_deref())
}

/// A bot can work on any queue, so watching one is for the admins of the whole broker.
fn check_may_change(caller: &Caller, monitor: &MonitorDefinition) -> Result<(), Refusal> {
    let queue = monitor.queue.as_deref().filter(|_| monitor.bot.is_none());
    if caller.may(Role::Admin, queue) {
        return Ok(());
    }
    let place = if queue.is_some() { "its queue" } else { "the whole broker, as it watches a bot" };
    Err(Refusal::new(Code::Forbidden, format!("this monitor needs the role admin on {place}")))
}

impl Service {
    fn monitor_for(&self, caller: &Caller, name: &str) -> Result<Arc<StoredMonitor>, Refusal> {
        self.monitors.get(name).filter(|monitor| sees(caller, monitor)).ok_or_else(|| {
            let hint = "`botq admin monitor list` shows them";
            Refusal::new(Code::NotFound, format!("there is no monitor \"{name:.256}\"; {hint}"))
        })
    }

    fn describe_monitor(&self, stored: &StoredMonitor) -> Monitor {
        let StoredMonitor { definition, raised, learned, .. } = stored;
        let learning_left = learned.as_ref().and_then(Learned::learning_left);
        let queue = definition.queue.as_ref().filter(|_| definition.bot.is_none());
        let state = match raised {
            Some(_) => MonitorState::Raised,
            None if queue.is_some_and(|name| self.directory.find(name).is_none()) => {
                MonitorState::NoQueue
            }
            None if learning_left.is_some() => MonitorState::Learning,
            None => MonitorState::Ok,
        };
        Monitor {
            name: stored.name.clone(),
            monitor: definition.clone(),
            saved: stored.saved,
            saved_by: stored.saved_by.clone(),
            state,
            raised: raised.clone(),
            learning_left,
            learned_until: learned.as_ref().map(|learned| learned.until),
        }
    }

    /// The name of a monitor that has this calendar.
    pub(super) fn monitor_with_calendar(&self, calendar: &str) -> Option<String> {
        let mut monitors = self.monitors.all().into_iter();
        let found = monitors.find(|it| it.definition.calendar.as_deref() == Some(calendar));
        found.map(|monitor| monitor.name.clone())
    }
}

impl Perform<SaveMonitor> for Service {
    async fn perform(&self, call: Call<'_>, save: SaveMonitor) -> Result<Monitor, Refusal> {
        let SaveMonitor { name, monitor: definition, dry_run } = save;
        check_name("monitor", &name)?;
        check::settings(&definition)?;
        if let Some(queue) = &definition.queue {
            self.queue_for(call.caller, (SaveMonitor::NAME, Role::Admin), queue)?;
        }
        check_may_change(call.caller, &definition)?;
        let mut turn = self.monitors.turn().await;
        let calendar = definition.calendar.as_ref();
        calendar.map(|name| self.bots.calendars.require(name)).transpose()?;
        let before = self.monitors.get(&name);
        let count = self.monitors.len() + usize::from(before.is_none());
        Refusal::check_limit("the number of monitors", count, limits::MONITORS)?;

        let (now, saved_by) = (Time::now(), call.caller.name().into());
        let is_learned = definition.kind == MonitorKind::Learned;
        let learned = is_learned.then(|| Learned::new(&self.zone_of(&definition), now));
        let mut stored = StoredMonitor {
            name,
            definition,
            saved: now,
            saved_by,
            began: now,
            since: now,
            raised: None,
            learned,
        };
        if let Some(mut before) = before.map(Arc::unwrap_or_clone) {
            if !sees(call.caller, &before) {
                let message = format!("the name {:?} is taken; choose another", stored.name);
                return Err(Refusal::new(Code::Conflict, message));
            }
            check_may_change(call.caller, &before.definition)?;
            if is_same_watch(&before.definition, &stored.definition) {
                // The ticks of a new schedule were not owed while the old one held.
                let is_moved = before.definition.schedule != stored.definition.schedule;
                let since = if is_moved { now } else { before.since };
                let StoredMonitor { began, raised, learned, .. } = before;
                stored = StoredMonitor { began, since, raised, learned, ..stored };
            } else {
                turn.writes.extend(before.clear("it now watches something else", now));
            }
        }
        let monitor = self.describe_monitor(&stored);
        if !dry_run {
            turn.put(&monitor.name, stored);
            turn.commit().await?;
        }
        Ok(monitor)
    }
}

impl Perform<GetMonitor> for Service {
    async fn perform(&self, call: Call<'_>, get: GetMonitor) -> Result<MonitorDetail, Refusal> {
        let stored = self.monitor_for(call.caller, &get.name)?;
        let series = stored.learned.as_ref().map(|it| it.series(&self.zone_of(&stored.definition)));
        let series = series.unwrap_or_default();
        Ok(MonitorDetail { summary: self.describe_monitor(&stored), series })
    }
}

impl Perform<ListMonitors> for Service {
    async fn perform(&self, call: Call<'_>, list: ListMonitors) -> Result<MonitorList, Refusal> {
        if let Some(queue) = &list.queue {
            self.queue_for(call.caller, (ListMonitors::NAME, Role::Viewer), queue)?;
        }
        let (rest, _) = self.monitors.page(list.cursor.as_deref(), usize::MAX);
        let mut rest = rest.iter().filter(|monitor| {
            (list.queue.is_none() || list.queue == monitor.definition.queue)
                && sees(call.caller, monitor)
        });
        let page = rest.by_ref().take(MONITORS_PER_PAGE);
        let monitors: Vec<_> = page.map(|monitor| self.describe_monitor(monitor)).collect();
        let next = rest.next().and(monitors.last()).map(|last| last.name.clone());
        Ok(MonitorList { monitors, next })
    }
}

impl Perform<DeleteMonitor> for Service {
    async fn perform(&self, call: Call<'_>, delete: DeleteMonitor) -> Result<Monitor, Refusal> {
        let mut turn = self.monitors.turn().await;
        let mut stored = Arc::unwrap_or_clone(self.monitor_for(call.caller, &delete.name)?);
        check_may_change(call.caller, &stored.definition)?;
        let monitor = self.describe_monitor(&stored);
        if !delete.dry_run {
            turn.delete(&stored.name);
            turn.writes.extend(stored.clear("the monitor was deleted", Time::now()));
            turn.commit().await?;
        }
        Ok(monitor)
    }
}
