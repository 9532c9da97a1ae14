//! From one Kafka broker into the queue. Fetching, decoding and committing overlap.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use botq_engine::{Consignment, RawRecord};
use botq_kafka::{Address, Error, Fetched, Link, OffsetAt, Record, Records};
use botq_protocol::admin::{HeldBack, SourceFault};
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::reader::{Halt, LOOK_EVERY, Reader};
use crate::actors::{Awaited, stopping};

/// What one command takes in. The queue's bots wait behind it.
const STEP_RECORDS: usize = 2048;
const STEP_BYTES: usize = 1024 * 1024;
/// Steps that may be on their way to disk together.
const STEPS_IN_FLIGHT: usize = 4;
const FIRST_WAIT: Duration = Duration::from_millis(2);
const LONGEST_WAIT: Duration = Duration::from_millis(200);

type Step = Vec<Consignment>;

impl Reader {
    pub async fn lane(
        self: &Arc<Self>,
        address: &Address,
        partitions: &[u32],
    ) -> Result<Infallible, Halt> {
        let link = self.cluster.connect(address).await?;
        let (steps, decoded) = mpsc::channel(STEPS_IN_FLIGHT);
        let reading = async {
            // What was read before an error is still taken in.
            let (fetching, taking) =
                (self.fetch(address, &link, partitions, steps), self.take(address, decoded));
            let (Err(halt), taken) = tokio::join!(fetching, taking);
            taken.and(Err(halt))
        };
        tokio::select! {
            outcome = reading => outcome,
            outcome = self.watch_ends(&link, partitions) => outcome,
        }
    }

    /// Keeps the lag true while the lane is held back, and fetches nothing.
    async fn watch_ends(&self, link: &Link, partitions: &[u32]) -> Result<Infallible, Halt> {
        loop {
            let ends = link.offsets(&self.feed.definition.topic, partitions, OffsetAt::End).await?;
            self.live.note_ends(partitions.iter().copied().zip(ends));
            sleep(LOOK_EVERY).await;
        }
    }

    async fn fetch(
        self: &Arc<Self>,
        address: &Address,
        link: &Link,
        partitions: &[u32],
        steps: mpsc::Sender<Step>,
    ) -> Result<Infallible, Halt> {
        // An earlier lane's last commands come before this question, so the cursors stay as it finds them.
        let stored = self.current().await?.cursors;
        let cursors = partitions.iter().filter_map(|&it| Some((it, *stored.get(it as usize)?)));
        let (mut cursors, mut turn) = (BTreeMap::from_iter(cursors), 0);
        loop {
            let mut offsets = Vec::from_iter(cursors.clone());
            turn = (turn + 1) % offsets.len().max(1);
            offsets.rotate_left(turn);
            let (mut unread, mut trouble) = (Vec::new(), None);
            let fetched = link.fetch(&self.feed.definition.topic, &offsets).await?;
            self.live.lock().unanswered.remove(address);
            for Fetched { partition, end, records } in fetched {
                match records {
                    Ok(records) => {
                        self.live.note_ends([(partition, end)]);
                        unread.extend((!records.is_empty()).then_some((partition, records)));
                    }
                    Err(error) => trouble = Some((partition, error)),
                }
            }
            while !unread.is_empty() {
                let reader = self.clone();
                let decoding =
                    tokio::task::spawn_blocking(move || (reader.decode(&mut unread), unread));
                let ((step, error), rest) = decoding.await.map_err(|_| stopping())?;
                (unread, trouble) = (rest, error.or(trouble));
                cursors.extend(step.iter().map(|it| (it.partition, it.next)));
                steps.send(step).await.map_err(|_| stopping())?;
            }
            if let Some((partition, error)) = trouble {
                return Err(self.explain(link, partition, cursors[&partition], error).await?);
            }
        }
    }

    /// Takes one step's worth from `unread`, or up to an error in a partition.
    fn decode(&self, unread: &mut Vec<(u32, Records)>) -> (Step, Option<(u32, Error)>) {
        let (mut step, mut count, mut bytes, mut error) = (Step::new(), 0, 0, None);
        let is_full = |count, bytes| count >= STEP_RECORDS || bytes >= STEP_BYTES;
        while let Some((partition, mut source)) = unread.pop_if(|_| !is_full(count, bytes)) {
            let (from, mut records) = (source.next_offset(), Vec::new());
            let is_done = loop {
                let Record { offset, key, value, headers } = match source.read() {
                    Ok(Some(record)) => record,
                    end => {
                        error = end.err().map(|error| (partition, error)).or(error);
                        break true;
                    }
                };
                let parts = headers.iter().flat_map(|(name, value)| [Some(name), value.as_ref()]);
                let parts = parts.chain([key.as_ref(), value.as_ref()]).flatten();
                (count, bytes) = (count + 1, bytes + parts.map(|it| 8 + it.len()).sum::<usize>());
                let record = RawRecord { partition, offset, key, value, headers };
                records.push((offset, self.sieve.decode(record)));
                if is_full(count, bytes) {
                    break false;
                }
            };
            step.push(Consignment { partition, from, next: source.next_offset(), records });
            unread.extend((!is_done).then_some((partition, source)));
        }
        (step, error)
    }

    async fn take(&self, address: &Address, mut decoded: mpsc::Receiver<Step>) -> Result<(), Halt> {
        let mut in_flight = std::collections::VecDeque::new();
        while let Some(mut step) = decoded.recv().await {
            let mut wait = FIRST_WAIT;
            while !step.is_empty() {
                let mut held = HeldBack::LowDisk;
                if self.service.check_disk().is_ok() {
                    let (left, stored) = self.ingest(step);
                    let Ok(left) = left.await else { return Ok(stored.await?) };
                    in_flight.push_back(stored);
                    if let Some(oldest) =
                        (in_flight.len() > STEPS_IN_FLIGHT).then(|| in_flight.pop_front()).flatten()
                    {
                        oldest.await?;
                    }
                    (step, held) = (left, HeldBack::QueueFull);
                }
                if !step.is_empty() {
                    self.live.lock().held_back.insert(address.clone(), held);
                    sleep(wait).await;
                    wait = (wait * 2).min(LONGEST_WAIT);
                }
            }
            self.live.lock().held_back.remove(address);
        }
        Ok(())
    }

    /// Gives what the queue had no room for as soon as that is known, and then word that the rest is on disk.
    fn ingest(&self, step: Step) -> (oneshot::Receiver<Step>, Awaited<()>) {
        let (name, epoch, (tell, left)) =
            (self.feed.name.clone(), self.feed.epoch, oneshot::channel());
        let stored = self.queue.ask(move |actor, now| {
            let mut left = Step::new();
            for consignment in step {
                left.extend(actor.queue.ingest((&name, epoch), consignment, now)?);
            }
            // Nobody listens if the lane has ended.
            let _ = tell.send(left);
            Ok(())
        });
        (left, stored)
    }

    /// What an error of one partition at `offset` means for the source.
    async fn explain(
        &self,
        link: &Link,
        partition: u32,
        offset: u64,
        error: Error,
    ) -> Result<Halt, Error> {
        let start = self.start_command();
        let (code, message) = match error {
            Error::Unreadable { why, after } => {
                let after = after.map_or("OFFSET".into(), |after| after.to_string());
                let advice =
                    format!("to go on without the batch, run `{start} --from {partition}:{after}`");
                (
                    SourceFault::Unreadable,
                    format!("partition {partition}, offset {offset}: {why}; {advice}"),
                )
            }
            Error::OutOfRange => {
                let (topic, only) = (&self.feed.definition.topic, [partition]);
                let first = link.offsets(topic, &only, OffsetAt::Earliest).await?[0];
                let end = link.offsets(topic, &only, OffsetAt::End).await?[0];
                let message = if offset < first {
                    format!(
                        "Kafka has deleted the offsets {offset} to {} of partition {partition} \
                         before they were read; to go on without them, run `{start} --skip-lost`",
                        first - 1
                    )
                } else if offset > end {
                    format!(
                        "partition {partition} ends at offset {end}, before the next one to read, \
                         {offset}: Kafka has lost records, or the topic was made anew; say where \
                         to go on, as in `{start} --from {partition}:{end}` or `--from earliest`"
                    )
                } else {
                    return Err(Error::OutOfRange);
                };
                (SourceFault::OffsetLost, message)
            }
            other => return Err(other),
        };
        Ok(Halt::Fault(code, message))
    }
}
