//! Schedules. A tick is an event, written in the commit that records it as the rule's last.

use std::collections::HashMap;
use std::time::Duration;

use botq_protocol::admin::{Event, EventType, Missed};
use botq_protocol::{Refusal, Span, Time};
use botq_store::{Chronicle, Documents};

use crate::actors::commit;
use crate::cron::Schedule;
use crate::service::Service;

pub const LAST_TICKS: Documents<Time> = Documents::new("tick");
/// Of one schedule after one downtime; the latest count.
const MOST_MADE_UP: usize = 1000;
/// A tick that is later was missed although the broker ran: its machine slept, or its clock leapt.
const GRACE: Span = Span::minutes(1);
/// Timers do not follow the wall clock when it is set.
const LONGEST_SLEEP: Span = Span::seconds(10);

/// Each rule's next tick, and the `since` of the rule for which that was worked out.
pub type Ticks = HashMap<String, (Time, Option<Time>)>;

pub fn tick_event(rule: &str, tick: Time, is_missed: bool, now: Time) -> Event {
    Event::new(EventType::Schedule, rule, now)
        .with("tick", tick.to_string())
        .with("missed", is_missed)
}

/// The ticks from `first` to `now` that count, oldest first. Those before `awake` were missed.
fn due(schedule: &Schedule, policy: Missed, first: Time, awake: Time, now: Time) -> Vec<Time> {
    let mut ticks = schedule.back_from(now).take_while(|&tick| tick >= first).peekable();
    let mut due: Vec<_> = std::iter::from_fn(|| ticks.next_if(|&tick| tick >= awake)).collect();
    due.extend(ticks.take(match policy {
        Missed::Skip => 0,
        Missed::Once => 1,
        Missed::All => MOST_MADE_UP,
    }));
    due.reverse();
    due
}

impl Service {
    /// Writes the ticks that are due, and tells how long it is until the next.
    pub async fn tick_schedules(&self) -> Result<Duration, Refusal> {
        let mut reader = self.reader().await;
        let (book, now) = (reader.book.clone(), Time::now());
        reader.ticks.retain(|name, _| book.by_name.contains_key(name));
        let awake = self.started.max(Time(now.0.saturating_sub_unsigned(GRACE.0)));
        let (mut writes, mut wake) = (Vec::new(), now + LONGEST_SLEEP);
        for (name, rule) in &book.by_name {
            let Some(schedule) = &rule.schedule else { continue };
            let since = rule.stored.since.1;
            let mut next = match reader.ticks.get(name) {
                Some(&(known_since, next)) if known_since == since => next,
                _ => {
                    let last = LAST_TICKS.get(&*self.store.disk(), name)?;
                    schedule.next_after(last.unwrap_or(since).max(since))
                }
            };
            if let Some(first) = next.filter(|&first| first <= now) {
                let ticks = due(schedule, rule.stored.definition.missed, first, awake, now);
                let events =
                    ticks.into_iter().map(|tick| tick_event(name, tick, tick < awake, now));
                writes.extend(events.map(|event| Chronicle::Events.append(&event)));
                writes.push(LAST_TICKS.put(name, &now));
                next = schedule.next_after(now);
            }
            reader.ticks.insert(name.clone(), (since, next));
            wake = next.map_or(wake, |next| next.min(wake));
        }
        if !writes.is_empty() {
            commit(self.store.committer(), writes).await?;
        }
        Ok(wake.since(Time::now()).into())
    }
}
