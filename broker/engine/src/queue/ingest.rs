//! Taking in a source's records. Its cursors move in the same command, and so in the same commit.

use std::sync::Arc;

use botq_protocol::admin::{PassedOver, SkipReason, Verb};
use botq_protocol::{Code, Failure, FailureKind, NewItem, Refusal};

use super::Queue;
use crate::feed::Objection;
use crate::order::Skipped;
use crate::{
    Act, Change, Consignment, Decoded, Error, Fault, Now, Origin, Particulars, Place, Provenance,
    Records, Sieve, TopicIdentity,
};

impl<R: Records> Queue<R> {
    /// Sets the cursors, and takes any move that was asked for as done. `lost` offsets were skipped.
    pub fn position_feed(
        &mut self,
        (name, epoch): (&str, u64),
        topic: TopicIdentity,
        cursors: Vec<u64>,
        lost: u64,
    ) -> Result<(), Refusal> {
        let place = self.feeds.of_reader(name, epoch)?;
        let slot = &mut self.feeds.0[place];
        (slot.feed.topic, slot.feed.cursors, slot.feed.seek) = (topic, cursors, None);
        slot.feed.records.lost += lost;
        slot.is_changed = true;
        Ok(())
    }

    /// Gives back what `max_waiting` leaves no room for. A consignment that does not begin at its
    /// partition's cursor is refused, so no record can come twice or be left out.
    pub fn ingest(
        &mut self,
        (name, epoch): (&str, u64),
        mut consignment: Consignment,
        now: Now,
    ) -> Result<Option<Consignment>, Error> {
        let (place, partition) = (self.feeds.of_reader(name, epoch)?, consignment.partition);
        let feed = &self.feeds.0[place].feed;
        if feed.cursors.get(partition as usize) != Some(&consignment.from) {
            return Err(Refusal::new(Code::WrongState, "the source is at another offset").into());
        }
        self.check_ids(consignment.records.len())?;
        let (counts, by) = (self.counts(), Arc::from(format!("source {name}")));
        let mut room = feed.definition.max_waiting.saturating_sub(counts.pending + counts.deferred);
        let (source, topic) = (feed.name.clone(), Arc::<str>::from(&*feed.definition.topic));
        let (mut tally, mut records) = (feed.records, consignment.records.into_iter());
        while let Some((offset, decoded)) = records.as_slice().first()
            && (room > 0 || !matches!(decoded, Decoded::Fit(_)))
        {
            let offset = *offset;
            let (item, rejection) = match records.next().map(|(_, decoded)| decoded) {
                Some(Decoded::Fit(item)) => {
                    let misfit = self.check_data(&item.data).err();
                    (item, misfit.map(|why| (why.message, Default::default())))
                }
                Some(Decoded::Unfit(item, reason, lacks)) => (item, Some((reason, lacks))),
                Some(Decoded::PassedOver(term)) => {
                    let passed = PassedOver { partition, offset, at: now.wall, term };
                    self.feeds.0[place].passed.push(tally.passed_over, passed);
                    tally.passed_over += 1;
                    continue;
                }
                None => break,
            };
            let (reason, rejection) = rejection.unzip();
            let (source, topic) = (source.clone(), topic.clone());
            let record = Some(Provenance { source, topic, partition, offset, rejection }.into());
            let (id, origin) = (self.progress.last_id + 1, Origin { record, ..Origin::default() });
            self.insert_from(id, item, (Some(&by), None), Some(origin.into()), now)?;
            tally.added += 1;
            tally.rejected += u64::from(reason.is_some());
            match reason {
                Some(reason) => self.reject(id, reason, &by, now)?,
                None => room -= 1,
            }
        }
        consignment.records = records.collect();
        let next = consignment.records.first().map_or(consignment.next, |(offset, _)| *offset);
        let slot = &mut self.feeds.0[place];
        slot.is_changed |= next != consignment.from;
        (slot.feed.cursors[partition as usize], slot.feed.records) = (next, tally);
        Ok((!consignment.records.is_empty()).then_some(Consignment { from: next, ..consignment }))
    }

    fn reject(&mut self, id: u64, reason: String, by: &Arc<str>, now: Now) -> Result<(), Fault> {
        let mut act = Act::new(Verb::Fail, by, &None, now.wall);
        act.to = Some(Place::Failed);
        act.failure = Some(Failure { kind: FailureKind::Business, reason });
        // No bot ever had it before it, so the queue has not drained.
        self.is_concluding = true;
        let applied = self.apply(id, Change::Acted(act), now);
        self.is_concluding = false;
        applied
    }

    /// Why `item`, a new run of the item `id`, does not get past that one's source, if it has one.
    pub(super) fn source_obstacle(
        &mut self,
        id: u64,
        item: &NewItem,
        given: &Particulars,
    ) -> Result<Option<Skipped>, Fault> {
        let old = self.records.indexed_item(id)?;
        let Some(record) = old.record().cloned() else { return Ok(None) };
        let lacks = record.rejection.unwrap_or_default();
        let missing = [
            ("key", lacks.key && given.key.is_none() && old.key.is_none()),
            ("data", lacks.data && given.data.is_none() && old.body == old.original_body),
            ("headers", lacks.headers && given.headers.is_none()),
        ];
        let skip = |message| Ok(Some(Skipped(SkipReason::Invalid, message)));
        if let Some((part, _)) = missing.into_iter().find(|(_, is_missing)| *is_missing) {
            return skip(format!("the record was too large to keep whole; give the {part} anew"));
        }
        let sieve = self.feed(&record.source).and_then(|feed| Sieve::new(&feed.definition));
        match sieve.ok().and_then(|sieve| sieve.judge(item).err()) {
            None => Ok(None),
            Some(Objection::Undecodable(why)) => skip(why),
            Some(Objection::Term(number)) => skip(format!(
                "the filter of source {:?} passes it over, by its term {number}",
                record.source
            )),
        }
    }
}
