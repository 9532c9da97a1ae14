//! The filter language: texts are parsed once into [`Criteria`], which then judge items.

mod bounds;
mod days;
mod needle;
mod source;
#[cfg(test)]
mod tests;
mod trail;
mod worked;

use std::ops::Range;
use std::str::FromStr;

use botq_protocol::admin::Filter;
use botq_protocol::{
    CompletionKind, FailureKind, Priority, Refusal, ReviewKind, State, Time, json, limits,
};

pub use bounds::{parse_bounds, parse_offsets};
pub use days::Calendar;
pub use needle::Needle;
use source::Source;
pub use trail::Trail;

use crate::{Item, TagFilter};

/// Tests that must all hold, grouped by what they read, so that the dearer parts can stay unread.
#[derive(Debug, Clone, Default)]
pub struct Criteria {
    states: Option<Vec<State>>,
    /// Ascending.
    ids: Option<Vec<u64>>,
    batches: Option<Vec<u32>>,
    of_item: Vec<ItemTest>,
    of_trail: Vec<TrailTest>,
    texts: Vec<Needle>,
    /// Each with the path of a field of the data.
    fields: Vec<(String, Needle)>,
}

#[derive(Debug, Clone)]
enum ItemTest {
    Key(String),
    KeyContains(Needle),
    Priority(Vec<Priority>),
    Status(Needle),
    Tags(TagFilter),
    Deferred(Range<i64>),
    /// Each id with its queue, if that is named.
    Parent(Vec<(Option<String>, u64)>),
    Step(Vec<String>),
    Group(String),
    Source(String),
    Topic(String),
    Partition(Vec<u32>),
    Offset(Range<i64>),
    Due(Range<i64>),
    Expires(Range<i64>),
    Late(bool),
    Reprocessed(bool),
}

#[derive(Debug, Clone)]
enum TrailTest {
    Kind(Vec<&'static str>),
    Reason(Needle),
    Attempt(Range<i64>),
    Bot(Needle),
    Worked(Range<i64>),
    Added(Range<i64>),
    Started(Range<i64>),
    Finished(Range<i64>),
}

impl Criteria {
    /// Adds the tests of `filter`. Its view, time zone and date order are the caller's to resolve.
    pub fn add(&mut self, filter: &Filter, calendar: &Calendar) -> Result<(), Refusal> {
        filter.given().try_for_each(|(name, text)| self.add_one(&Source { name, text }, calendar))
    }

    fn add_one(&mut self, source: &Source, calendar: &Calendar) -> Result<(), Refusal> {
        let Source { name, text } = *source;
        let size = Refusal::check_limit("its size in bytes", text.len(), limits::TEXT_BYTES);
        size.map_err(|why| why.at(name))?;
        // More likely a variable that was never set than a wish to select everything.
        if text.is_empty() {
            return Err(Refusal::invalid("it is empty; give a value, or leave it out").at(name));
        }
        let needle = || Needle::new(text);
        let days = || calendar.range(source);
        match name {
            "state" => narrow(&mut self.states, source.list(State::from_str)?),
            "id" => narrow(&mut self.ids, source.list(bounds::whole)?),
            "batch" => narrow(&mut self.batches, source.list(bounds::whole)?),
            "key" => self.of_item.push(ItemTest::Key(text.into())),
            "key-contains" => self.of_item.push(ItemTest::KeyContains(needle())),
            "priority" => self.of_item.push(ItemTest::Priority(source.list(Priority::from_str)?)),
            "status" => self.of_item.push(ItemTest::Status(needle())),
            "tags" => self.of_item.push(ItemTest::Tags(tags(source)?)),
            "deferred" => self.of_item.push(ItemTest::Deferred(days()?)),
            "parent" => self.of_item.push(ItemTest::Parent(source.list(parent)?)),
            "step" => self.of_item.push(ItemTest::Step(source.list(step)?)),
            "group" => self.of_item.push(ItemTest::Group(text.into())),
            "source" => self.of_item.push(ItemTest::Source(text.trim().into())),
            "topic" => self.of_item.push(ItemTest::Topic(text.trim().into())),
            "partition" => self.of_item.push(ItemTest::Partition(source.list(bounds::whole)?)),
            "offset" => self.of_item.push(ItemTest::Offset(parse_offsets(text)?)),
            "due" => self.of_item.push(ItemTest::Due(days()?)),
            "expires" => self.of_item.push(ItemTest::Expires(days()?)),
            "late" => self.of_item.push(ItemTest::Late(flag(source)?)),
            "reprocessed" => self.of_item.push(ItemTest::Reprocessed(flag(source)?)),
            "kind" => self.of_trail.push(TrailTest::Kind(source.list(kind)?)),
            "reason" => self.of_trail.push(TrailTest::Reason(needle())),
            "attempt" => self.of_trail.push(TrailTest::Attempt(bounds::counts(source)?)),
            "bot" => self.of_trail.push(TrailTest::Bot(needle())),
            "worked" => self.of_trail.push(TrailTest::Worked(worked::seconds(source)?)),
            "added" => self.of_trail.push(TrailTest::Added(days()?)),
            "started" => self.of_trail.push(TrailTest::Started(days()?)),
            "finished" => self.of_trail.push(TrailTest::Finished(days()?)),
            "text" => self.texts.push(needle()),
            "data-has" => self.fields.extend(fields(source)?),
            "view" => {}
            _ => return Err(Refusal::invalid("this broker cannot apply it").at(name)),
        }
        Ok(())
    }

    pub fn allows_state(&self, state: State) -> bool {
        self.states.as_ref().is_none_or(|states| states.contains(&state))
    }

    /// Whether the state alone decides.
    pub fn is_by_state(&self) -> bool {
        let Self { states: _, ids, batches, of_item, of_trail, texts, fields } = self;
        (ids.is_none() && batches.is_none())
            && (of_item.is_empty() && of_trail.is_empty() && texts.is_empty() && fields.is_empty())
    }

    /// The only ids that can match, ascending, if there are such.
    pub fn ids(&self) -> Option<&[u64]> {
        self.ids.as_deref()
    }

    /// The only batches that can match, ascending, if there are such.
    pub fn batches(&self) -> Option<&[u32]> {
        self.batches.as_deref()
    }

    /// The only key that can match, if there is one.
    pub fn key(&self) -> Option<&str> {
        self.of_item.iter().find_map(|test| match test {
            ItemTest::Key(key) => Some(key.as_str()),
            _ => None,
        })
    }

    /// The first of three parts. `scratch` spares an allocation for each text that is searched.
    pub fn admits_item(&self, id: u64, item: &Item, now: Time, scratch: &mut Vec<u8>) -> bool {
        let is_in_batch =
            |batches: &[u32]| item.batch.is_some_and(|own| batches.binary_search(&own).is_ok());
        self.allows_state(item.state_at(now))
            && self.ids().is_none_or(|ids| ids.binary_search(&id).is_ok())
            && self.batches().is_none_or(is_in_batch)
            && self.of_item.iter().all(|test| match test {
                ItemTest::Key(key) => item.key.as_ref() == Some(key),
                ItemTest::KeyContains(part) => part.is_in(item.key.as_deref(), scratch),
                ItemTest::Priority(priorities) => priorities.contains(&item.priority),
                ItemTest::Status(part) => part.is_in(item.notes().status.as_deref(), scratch),
                ItemTest::Tags(terms) => terms.matches(&item.tags),
                ItemTest::Parent(parents) => item.flow().parent.as_ref().is_some_and(|own| {
                    let is_in = |queue: &String| **queue == *own.queue;
                    parents
                        .iter()
                        .any(|(queue, id)| *id == own.id && queue.as_ref().is_none_or(is_in))
                }),
                ItemTest::Step(steps) => {
                    item.step().is_some_and(|own| steps.iter().any(|it| **it == **own))
                }
                ItemTest::Group(group) => item.notes().group.as_deref() == Some(group.as_str()),
                ItemTest::Source(name) => item.record().is_some_and(|it| *it.source == **name),
                ItemTest::Topic(name) => item.record().is_some_and(|it| *it.topic == **name),
                ItemTest::Partition(all) => {
                    item.record().is_some_and(|it| all.contains(&it.partition))
                }
                ItemTest::Offset(range) => {
                    item.record().is_some_and(|it| range.contains(&it.offset.cast_signed()))
                }
                ItemTest::Due(range) => is_within(item.flow().due, range),
                ItemTest::Expires(range) => is_within(item.flow().expires, range),
                ItemTest::Late(wanted) => item.flow().is_late == *wanted,
                ItemTest::Reprocessed(wanted) => item.flow().is_reprocessed == *wanted,
                ItemTest::Deferred(range) => {
                    is_within(item.place.due().filter(|_| item.hold.is_none()), range)
                }
            })
    }

    /// Whether [`admits_trail`](Self::admits_trail) needs a trail that was made with the history.
    pub fn reads_history(&self) -> bool {
        use TrailTest::{Attempt, Finished, Kind, Reason};
        self.of_trail
            .iter()
            .any(|test| !matches!(test, Kind(_) | Reason(_) | Attempt(_) | Finished(_)))
    }

    /// The second part, which can judge one attempt as well as a whole item.
    pub fn admits_trail(&self, trail: &Trail, scratch: &mut Vec<u8>) -> bool {
        self.of_trail.iter().all(|test| match test {
            TrailTest::Kind(kinds) => trail.kind.is_some_and(|kind| kinds.contains(&kind)),
            TrailTest::Reason(part) => part.is_in(trail.reason, scratch),
            TrailTest::Attempt(range) => range.contains(&trail.attempt.into()),
            TrailTest::Bot(part) => part.is_in(trail.bot, scratch),
            TrailTest::Worked(range) => range.contains(&((trail.worked.0 / 1000) as i64)),
            TrailTest::Added(range) => range.contains(&trail.added.0),
            TrailTest::Started(range) => is_within(trail.started, range),
            TrailTest::Finished(range) => is_within(trail.finished, range),
        })
    }

    /// The third part: each of these must be in the item's data or in its result.
    pub fn texts(&self) -> &[Needle] {
        &self.texts
    }

    /// Texts that are all in the data or the result of an item that matches.
    pub fn needles(&self) -> impl Iterator<Item = &Needle> {
        self.texts.iter().chain(self.fields.iter().map(|(_, part)| part))
    }

    /// Whether [`admits_data`](Self::admits_data) has anything to judge.
    pub fn reads_fields(&self) -> bool {
        !self.fields.is_empty()
    }

    pub fn admits_data(&self, data: &[u8], scratch: &mut Vec<u8>) -> bool {
        let Ok(data) = str::from_utf8(data) else { return false };
        self.fields.iter().all(|(path, part)| {
            json::field(data, path).is_some_and(|value| part.is_in_data(value.as_bytes(), scratch))
        })
    }
}

fn is_within(time: Option<Time>, range: &Range<i64>) -> bool {
    time.is_some_and(|time| range.contains(&time.0))
}

/// Keeps the choices that are in both lists.
fn narrow<T: Ord>(choices: &mut Option<Vec<T>>, mut others: Vec<T>) {
    others.sort_unstable();
    others.dedup();
    match choices {
        Some(choices) => choices.retain(|choice| others.binary_search(choice).is_ok()),
        None => *choices = Some(others),
    }
}

fn tags(source: &Source) -> Result<TagFilter, Refusal> {
    let terms: TagFilter = source.text.parse()?;
    if terms.is_empty() {
        return Err(source.refuse(source.text, "it has no terms; name a tag, or leave it out"));
    }
    Ok(terms)
}

fn fields(source: &Source) -> Result<Vec<(String, Needle)>, Refusal> {
    let field =
        |term: &str| match term.split_once('=').map(|(path, part)| (path.trim(), part.trim())) {
            Some((path, part)) if !path.is_empty() && !part.is_empty() => {
                Ok((path.into(), Needle::new(part)))
            }
            _ => Err(source.refuse(term, "write each term as FIELD=TEXT, with `;` between terms")),
        };
    source.text.split(';').map(field).collect()
}

fn parent(text: &str) -> Result<(Option<String>, u64), Refusal> {
    let (queue, id) = text.rsplit_once('/').map_or((None, text), |(queue, id)| (Some(queue), id));
    Ok((queue.map(Into::into), bounds::whole(id)?))
}

fn step(text: &str) -> Result<String, Refusal> {
    botq_protocol::check_word("step name", text).map(|()| text.into())
}

fn flag(source: &Source) -> Result<bool, Refusal> {
    match source.text.trim().to_ascii_lowercase().as_str() {
        "true" | "yes" => Ok(true),
        "false" | "no" => Ok(false),
        _ => Err(source.refuse(source.text, "give true or false")),
    }
}

fn kind(text: &str) -> Result<&'static str, Refusal> {
    fn names<T: Copy + Into<&'static str>>(all: &[T]) -> impl Iterator<Item = &'static str> {
        all.iter().map(|&kind| kind.into())
    }
    let kinds = names(CompletionKind::ALL).chain(names(FailureKind::ALL));
    let kinds: Vec<_> = kinds.chain(names(ReviewKind::ALL)).collect();
    let known = kinds.iter().copied().find(|kind| kind.eq_ignore_ascii_case(text));
    known.ok_or_else(|| Refusal::invalid(format!("{text:?} is not one of {}", kinds.join(", "))))
}
