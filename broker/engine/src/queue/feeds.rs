//! Making, starting, stopping and deleting the sources that feed a queue.

use std::sync::Arc;

use botq_protocol::admin::{
    Event, EventType, PassedOver, RecordCounts, SourceDefinition, SourceError, SourceStart,
};
use botq_protocol::{Code, Refusal};

use super::Queue;
use crate::feed::Passed;
use crate::{
    Answer, Error, Feed, Item, Now, Originals, Part, Records, RequestId, Run, Seek, Sheet, Sieve,
    TopicIdentity,
};

/// By slot.
#[derive(Default)]
pub(super) struct Feeds(pub Vec<Slot>);

pub(super) struct Slot {
    pub feed: Feed,
    pub passed: Passed,
    pub is_changed: bool,
}

impl Feeds {
    fn named(&mut self, name: &str) -> Option<&mut Slot> {
        self.0.iter_mut().find(|slot| *slot.feed.name == *name)
    }

    pub fn place_of(&self, name: &str) -> Result<usize, Refusal> {
        let is_it = |slot: &Slot| *slot.feed.name == *name && slot.feed.run != Run::Deleted;
        self.0.iter().position(is_it).ok_or_else(|| no_source(name))
    }

    /// For its reader, unless that has been outdated.
    pub fn of_reader(&self, name: &str, epoch: u64) -> Result<usize, Refusal> {
        let place = self.place_of(name).ok().filter(|&place| self.0[place].feed.epoch == epoch);
        place.ok_or_else(|| Refusal::new(Code::WrongState, "the source has changed"))
    }

    /// Applies `change`, which is `add` or `remove`, to the counts of the item's source.
    #[inline]
    pub fn count(&mut self, item: &Item, change: fn(&mut Originals, Option<Originals>)) {
        if item.has_failed
            && let Some(slot) = item.record().and_then(|record| self.named(&record.source))
        {
            change(&mut slot.feed.originals, Originals::of(item));
            slot.is_changed = true;
        }
    }

    #[inline]
    pub fn save(&mut self, records: &mut impl Records) {
        for (number, slot) in (0..).zip(&mut self.0).filter(|(_, slot)| slot.is_changed) {
            records.put_sheet(&Sheet::Feed(number, slot.feed.clone().into()));
            slot.passed.save(number, records);
            slot.is_changed = false;
        }
    }

    /// Slots come in order. One that a salvage has lost is free: if the later ones moved up, their
    /// old sheets would stay behind, with outdated cursors.
    pub fn restore(&mut self, slot: u32, feed: Feed) {
        while self.0.len() < slot as usize {
            let (name, definition, cursors, originals) = Default::default();
            let (run, rest) = (Run::Deleted, feed.clone());
            let feed = Feed { name, definition, cursors, originals, run, ..rest };
            self.0.push(Slot { feed, passed: Passed::default(), is_changed: false });
        }
        self.0.push(Slot { feed, passed: Passed::default(), is_changed: false });
    }

    pub fn restore_passed(&mut self, slot: u32, place: u8, block: Vec<PassedOver>) {
        if let Some(slot) = self.0.get_mut(slot as usize) {
            *slot.passed.block(place.into()) = block;
        }
    }
}

pub fn no_source(name: &str) -> Refusal {
    let hint = "`botq admin source list` shows them";
    Refusal::new(Code::NotFound, format!("there is no source \"{name:.256}\"; {hint}"))
}

impl Feed {
    /// One that has read nothing yet.
    pub fn new(name: &str, definition: SourceDefinition, by: &str, now: Now) -> Self {
        Self {
            name: name.into(),
            seek: Some(Seek::To(definition.start.clone())),
            definition,
            run: Run::Active,
            epoch: 0,
            changed: now.wall,
            changed_by: by.into(),
            cursors: Vec::new(),
            topic: TopicIdentity::default(),
            records: RecordCounts::default(),
            originals: Originals::default(),
        }
    }
}

impl<R: Records> Queue<R> {
    pub fn feed(&self, name: &str) -> Result<&Feed, Refusal> {
        Ok(&self.feeds.0[self.feeds.place_of(name)?].feed)
    }

    /// Newest first, with their numbers: those below `before`.
    pub fn passed_over(
        &self,
        name: &str,
        before: u64,
    ) -> Result<impl Iterator<Item = (u64, PassedOver)>, Refusal> {
        let Slot { feed, passed, .. } = &self.feeds.0[self.feeds.place_of(name)?];
        Ok(passed.latest(feed.records.passed_over, before))
    }

    pub fn save_feed(
        &mut self,
        name: &str,
        definition: SourceDefinition,
        by: &str,
        now: Now,
    ) -> Result<(), Refusal> {
        Sieve::new(&definition)?;
        let Ok(place) = self.feeds.place_of(name) else {
            self.make_feed(Feed::new(name, definition, by, now), now);
            return Ok(());
        };
        if self.feeds.0[place].feed.definition != definition {
            let feed = self.change_feed(place, by, now);
            if feed.cursors.is_empty() && feed.definition.start != definition.start {
                feed.seek = Some(Seek::To(definition.start.clone()));
            }
            feed.definition = definition;
        }
        Ok(())
    }

    fn make_feed(&mut self, mut feed: Feed, now: Now) {
        let event = self.event(EventType::SourceStarted, &feed.name, now.wall).by(&feed.changed_by);
        self.announce(event.with("from", feed.definition.start.to_string()));
        let slots = &mut self.feeds.0;
        let is_free = |it: &Slot| it.feed.run == Run::Deleted && it.feed.originals.is_empty();
        let own = slots.iter().position(|slot| slot.feed.name == feed.name);
        // Above every epoch that the name has had here, even in a slot that was given away since.
        feed.epoch = slots.iter().map(|slot| slot.feed.epoch + 1).max().unwrap_or(0);
        match own.or_else(|| slots.iter().position(is_free)).map(|place| &mut slots[place]) {
            Some(slot) => {
                slot.feed = Feed { originals: slot.feed.originals, ..feed };
                slot.is_changed = true;
            }
            None => slots.push(Slot { feed, passed: Passed::default(), is_changed: true }),
        }
    }

    fn change_feed(&mut self, place: usize, by: &str, now: Now) -> &mut Feed {
        let Slot { feed, is_changed, .. } = &mut self.feeds.0[place];
        (feed.changed, feed.changed_by, *is_changed) = (now.wall, by.into(), true);
        feed.epoch += 1;
        feed
    }

    /// Gives the event that tells of it.
    fn set_run(&mut self, place: usize, run: Run, by: &str, now: Now) -> Event {
        let kind = match run {
            Run::Active => EventType::SourceStarted,
            Run::Inactive | Run::Deleted => EventType::SourceStopped,
            Run::Failed(_) => EventType::SourceFailed,
        };
        let feed = self.change_feed(place, by, now);
        feed.run = run;
        let name = Arc::clone(&feed.name);
        self.event(kind, name, now.wall).by(by)
    }

    pub fn start_feed(
        &mut self,
        request: RequestId,
        name: &str,
        seek: Option<Seek>,
        by: &str,
        now: Now,
    ) -> Result<(), Error> {
        // A resend must not move it a second time, nor undo a later stop.
        if self.recall(request, Part::Switch, now)?.is_some() {
            return Ok(());
        }
        let place = self.feeds.place_of(name)?;
        let feed = &mut self.feeds.0[place].feed;
        if feed.run == Run::Active && seek.is_some() {
            let message = format!("the source {name:?} is active; stop it before you move it");
            return Err(Refusal::new(Code::WrongState, message).into());
        }
        if feed.run != Run::Active {
            let from = seek.as_ref().map(|seek| match seek {
                Seek::To(start) => start.to_string(),
                Seek::PastLost => "past_lost".into(),
            });
            feed.seek = match seek {
                // One that has no place yet has lost nothing but the offsets that it was given.
                Some(Seek::PastLost) if feed.cursors.is_empty() => match feed.seek.take() {
                    Some(Seek::To(SourceStart::Offsets(_))) | None => Some(Seek::PastLost),
                    earlier => earlier,
                },
                seek => seek.or(feed.seek.take()),
            };
            let mut event = self.set_run(place, Run::Active, by, now);
            event.details.extend(from.map(|from| ("from".into(), from.into())));
            self.announce(event);
        }
        self.keep(request, Answer::Switch, now);
        Ok(())
    }

    pub fn stop_feed(
        &mut self,
        request: RequestId,
        name: &str,
        by: &str,
        now: Now,
    ) -> Result<(), Error> {
        if self.recall(request, Part::Switch, now)?.is_none() {
            let place = self.feeds.place_of(name)?;
            if self.feeds.0[place].feed.run != Run::Inactive {
                let event = self.set_run(place, Run::Inactive, by, now);
                self.announce(event);
            }
            self.keep(request, Answer::Switch, now);
        }
        Ok(())
    }

    pub fn fail_feed(
        &mut self,
        name: &str,
        epoch: u64,
        error: SourceError,
        now: Now,
    ) -> Result<(), Refusal> {
        let place = self.feeds.of_reader(name, epoch)?;
        let event = self.set_run(place, Run::Failed(error.clone()), "botq", now);
        self.announce(event.with("code", error.code.to_string()).with("message", error.message));
        Ok(())
    }

    pub fn delete_feed(&mut self, name: &str, by: &str, now: Now) -> Result<(), Refusal> {
        let place = self.feeds.place_of(name)?;
        let event = self.set_run(place, Run::Deleted, by, now);
        self.announce(event.with("deleted", true));
        let Slot { feed, passed, .. } = &mut self.feeds.0[place];
        (feed.definition, feed.cursors) = Default::default();
        passed.clear();
        Ok(())
    }
}
