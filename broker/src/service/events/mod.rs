//! Listing and following events.

mod emit;
mod upkeep;

use std::ops::Range;
use std::sync::Arc;

use botq_engine::{Fault, Needle};
use botq_protocol::admin::{Event, EventPage, EventType, Filter, ListEvents, Role};
use botq_protocol::{Refusal, limits};
use botq_store::{Chronicle, Disk};
use serde_json::Value;
use tokio::time::Instant;

use super::ring::parse_cursor;
use super::{Call, Caller, Perform, Service};

const USUAL_PER_PAGE: u32 = 100;
const MOST_PER_PAGE: u32 = 1000;
/// A step holds a reader's turn, so it is short.
const EVENTS_PER_STEP: u64 = 1000;
const STEPS_PER_PAGE: usize = 100;
/// A page ends early once the texts of its events come to this.
const PAGE_BYTES: usize = 4 * 1024 * 1024;

/// Goes through a stretch of a chronicle from either end.
pub struct Search {
    chronicle: Chronicle,
    /// Those still to be looked at.
    pub ids: Range<u64>,
    newest_first: bool,
    /// The ids that were kept at the last step.
    pub kept: Range<u64>,
}

impl Search {
    /// From beyond the id `cursor`.
    pub fn new(chronicle: Chronicle, cursor: Option<u64>, newest_first: bool) -> Self {
        let ids = match newest_first {
            true => 1..cursor.unwrap_or(u64::MAX),
            false => cursor.unwrap_or(0).saturating_add(1)..u64::MAX,
        };
        Self { chronicle, ids, newest_first, kept: 0..0 }
    }

    /// The next few events that are `wanted`, if this step finds any.
    pub async fn step<F>(&mut self, service: &Service, wanted: F) -> Result<Vec<Event>, Refusal>
    where
        F: Fn(&Event) -> bool + Send + 'static,
    {
        let (chronicle, ids, newest_first) = (self.chronicle, self.ids.clone(), self.newest_first);
        let read = move |disk: Arc<dyn Disk>| {
            let kept = chronicle.kept(&*disk)?;
            let (start, end) = (ids.start.max(kept.start), ids.end.min(kept.end));
            let count = end.saturating_sub(start).min(EVENTS_PER_STEP);
            let (now, rest) = match newest_first {
                true => (end - count..end, start..end - count),
                false => (start..start + count, start + count..end),
            };
            let events =
                chronicle.read(&*disk, now).filter(|row| row.as_ref().map_or(true, &wanted));
            Ok::<_, Fault>((events.collect::<Result<Vec<_>, _>>()?, rest, kept))
        };
        let mut events;
        (events, self.ids, self.kept) = service.read(read).await?;
        if newest_first {
            events.reverse();
        }
        Ok(events)
    }

    /// The cursor from which another search would go on, unless this one is at its end.
    pub fn next(&self) -> Option<String> {
        let cursor = if self.newest_first { self.ids.end } else { self.ids.start - 1 };
        (!self.ids.is_empty()).then(|| cursor.to_string())
    }
}

struct Criteria {
    list: ListEvents,
    kinds: Option<Vec<EventType>>,
    text: Option<Needle>,
    times: Range<i64>,
}

impl Criteria {
    fn admits(&self, event: &Event) -> bool {
        let ListEvents { queue, actor, subject, .. } = &self.list;
        let has_text = |needle: &Needle| {
            texts(event).any(|text| needle.is_in_data(text.as_bytes(), &mut Vec::new()))
        };
        self.kinds.as_ref().is_none_or(|kinds| kinds.contains(&event.kind))
            && (queue.is_none() || event.queue == *queue)
            && actor.as_ref().is_none_or(|actor| event.actor == *actor)
            && subject.as_ref().is_none_or(|subject| event.subject == *subject)
            && self.times.contains(&event.time.0)
            && self.text.as_ref().is_none_or(has_text)
    }
}

fn texts(event: &Event) -> impl Iterator<Item = String> {
    let details = event.details.values().map(plain);
    [event.actor.clone(), event.subject.clone()].into_iter().chain(details)
}

/// Text without its quotes, nothing for `null`, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn may_see(caller: &Caller, event: &Event) -> bool {
    use EventType::{AdminCall, ResetAsked, SignIn, SignInFailed, SignOut};
    let is_access = matches!(event.kind, SignIn | SignInFailed | SignOut | ResetAsked | AdminCall);
    // A run's error and counts can tell of any of its queues.
    let of_run = event.details.get("queues").filter(|_| event.kind.is_about_run());
    let mut of_run = of_run.and_then(Value::as_array).into_iter().flatten();
    caller.may(if is_access { Role::Admin } else { Role::Viewer }, event.queue.as_deref())
        && of_run.all(|queue| caller.sees(&plain(queue)))
}

impl Service {
    fn event_criteria(&self, list: ListEvents) -> Result<Criteria, Refusal> {
        let ListEvents { kind, queue, actor, subject, text, time, .. } = &list;
        let given = [kind, queue, actor, subject, text, time];
        for (name, text) in ["type", "queue", "actor", "subject", "text", "time"].iter().zip(given)
        {
            let Some(size) = text.as_ref().map(String::len) else { continue };
            if size == 0 {
                return Err(Refusal::invalid("it is empty; give a value, or leave it out").at(name));
            }
            Refusal::check_limit(
                &format!("the size of {name} in bytes"),
                size,
                limits::TEXT_BYTES,
            )?;
        }
        let kinds = kind.as_ref().map(|kinds| kinds.split(',').map(str::parse).collect());
        let calendar = self.calendar(&Filter::default(), list.time_zone.as_deref())?;
        let times = time.as_ref().map(|time| calendar.times("time", time)).transpose()?;
        Ok(Criteria {
            kinds: kinds.transpose().map_err(|why: Refusal| why.at("type"))?,
            text: text.as_deref().map(Needle::new),
            times: times.unwrap_or(i64::MIN..i64::MAX),
            list,
        })
    }

    /// One page of either chronicle, of the events that are `visible` at the time of reading.
    pub(super) async fn list_chronicle(
        &self,
        chronicle: Chronicle,
        list: ListEvents,
        visible: impl Fn(&Event) -> bool,
    ) -> Result<EventPage, Refusal> {
        let (wait, limit) = (list.wait.unwrap_or_default(), list.limit.unwrap_or(USUAL_PER_PAGE));
        Refusal::check_limit("the wait", wait, limits::WAIT)?;
        Refusal::check_limit("limit", limit, MOST_PER_PAGE)?;
        if limit == 0 || list.newest_first && list.wait.is_some() {
            return Err(Refusal::invalid(match limit {
                0 => "limit must be above zero",
                _ => "only a list that is oldest first can wait; leave out newest_first",
            }));
        }
        let (cursor, newest_first) = (parse_cursor(list.cursor.as_deref())?, list.newest_first);
        let criteria = Arc::new(self.event_criteria(list)?);
        let mut search = Search::new(chronicle, cursor, newest_first);
        let (deadline, mut news) = (Instant::now() + wait.into(), self.new_events.clone());
        loop {
            news.mark_unchanged();
            let (events, next) =
                self.fill_page(&mut search, &criteria, limit as usize, &visible).await?;
            let more = tokio::time::timeout_at(deadline, news.changed());
            let must_wait = events.is_empty() && next.is_none() && Instant::now() < deadline;
            if !must_wait || !matches!(self.stop.run_until_cancelled(more).await, Some(Ok(Ok(()))))
            {
                let (oldest, latest) = (search.kept.start, search.kept.end - 1);
                let missed =
                    cursor.filter(|_| !newest_first).map(|id| (oldest - 1).saturating_sub(id));
                return Ok(EventPage { events, next, latest, missed: missed.unwrap_or(0) });
            }
            search.ids.end = u64::MAX;
        }
    }

    async fn fill_page(
        &self,
        search: &mut Search,
        criteria: &Arc<Criteria>,
        limit: usize,
        visible: &impl Fn(&Event) -> bool,
    ) -> Result<(Vec<Event>, Option<String>), Refusal> {
        let (mut events, mut bytes) = (Vec::<Event>::new(), 0);
        for _ in 0..STEPS_PER_PAGE {
            let criteria = criteria.clone();
            let found = search.step(self, move |event| criteria.admits(event)).await?;
            for event in found.into_iter().filter(visible) {
                if events.len() == limit || bytes >= PAGE_BYTES {
                    let next = events.last().map(|last| last.id.to_string());
                    return Ok((events, next));
                }
                bytes += texts(&event).map(|text| text.len()).sum::<usize>();
                events.push(event);
            }
            if search.ids.is_empty() || events.len() == limit {
                break;
            }
        }
        Ok((events, search.next()))
    }
}

impl Perform<ListEvents> for Service {
    async fn perform(&self, call: Call<'_>, list: ListEvents) -> Result<EventPage, Refusal> {
        self.list_chronicle(Chronicle::Events, list, |event| may_see(call.caller, event)).await
    }
}
