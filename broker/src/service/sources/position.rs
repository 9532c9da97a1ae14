//! Giving each partition its cursor: at the beginning, after a move, and when partitions are added.

use botq_engine::{Feed, Seek, TopicIdentity};
use botq_kafka::{Error, OffsetAt, Topic};
use botq_protocol::admin::{SourceFault, SourceStart};

use super::reader::{Halt, Reader, by_leader, check_leaders};

impl Reader {
    /// `feed` is recent. No lane moves its cursors while it has a `seek`.
    pub async fn position(&self, feed: Feed, topic: &Topic) -> Result<(), Halt> {
        let Feed { name, epoch, seek, cursors, .. } = feed;
        let mut identity = TopicIdentity { cluster: topic.cluster_id.clone(), id: topic.id };
        let count = topic.leaders.len();
        let names_all = |start: &SourceStart| match start {
            SourceStart::Offsets(given) => (0..count as u32).all(|it| given.contains_key(&it)),
            _ => true,
        };
        let starts_afresh = matches!(&seek, Some(Seek::To(start)) if names_all(start));
        if !starts_afresh && feed.topic.contradicts(&identity) {
            let message = format!(
                "the topic {:?} is not the one that was read so far: it was made anew, or the \
                 connection leads to another cluster; to read it from its beginning, run \
                 `{} --from earliest`",
                feed.definition.topic,
                self.start_command()
            );
            return Err(Halt::Fault(SourceFault::TopicReplaced, message));
        }
        // While a cluster is upgraded, only some of its brokers tell the id.
        identity.id = identity.id.or(feed.topic.id.filter(|_| !starts_afresh));
        if !starts_afresh && count < cursors.len() {
            let why =
                format!("Kafka lists {count} of the {} partitions read so far", cursors.len());
            return Err(Error::Passing(why).into());
        }
        let (moved, lost) = match seek {
            Some(seek) => {
                self.seek(seek, cursors, topic).await.map(|(to, lost)| (Some(to), lost))?
            }
            None if count == cursors.len() && feed.topic == identity => return Ok(()),
            None => (None, 0),
        };
        let positioning = self.queue.ask(move |actor, _| {
            let mut cursors =
                moved.map_or_else(|| actor.queue.feed(&name).map(|it| it.cursors.clone()), Ok)?;
            // A new partition is read from 0, so that it is told if Kafka has deleted some of it.
            cursors.resize(count, 0);
            Ok(actor.queue.position_feed((&name, epoch), identity, cursors, lost)?)
        });
        Ok(positioning.await?)
    }

    /// The new cursors, and how many offsets were lost.
    async fn seek(
        &self,
        seek: Seek,
        old: Vec<u64>,
        topic: &Topic,
    ) -> Result<(Vec<u64>, u64), Halt> {
        let at = match seek {
            Seek::To(SourceStart::Latest) => OffsetAt::End,
            Seek::To(SourceStart::At(time)) => OffsetAt::Time(time.0.max(0).cast_unsigned()),
            _ => OffsetAt::Earliest,
        };
        check_leaders(topic)?;
        let mut cursors = vec![0; topic.leaders.len()];
        for (address, partitions) in by_leader(topic) {
            let link = self.cluster.connect(&address).await?;
            let offsets = link.offsets(&self.feed.definition.topic, &partitions, at).await?;
            partitions.iter().zip(offsets).for_each(|(&it, offset)| cursors[it as usize] = offset);
        }
        let mut lost = 0;
        match seek {
            Seek::PastLost => {
                for (cursor, old) in cursors.iter_mut().zip(old) {
                    lost += cursor.saturating_sub(old);
                    *cursor = old.max(*cursor);
                }
            }
            Seek::To(SourceStart::Offsets(given)) => {
                cursors.iter_mut().zip(old).for_each(|(cursor, old)| *cursor = old);
                for (partition, offset) in given {
                    let cursor = cursors.get_mut(partition as usize);
                    *cursor.ok_or_else(|| self.no_partition(partition, topic))? = offset;
                }
            }
            Seek::To(_) => {}
        }
        Ok((cursors, lost))
    }

    fn no_partition(&self, partition: u32, topic: &Topic) -> Halt {
        let message = format!(
            "the topic has no partition {partition}, only 0 to {}; give other offsets with \
             `{} --from PARTITION:OFFSET`",
            topic.leaders.len() - 1,
            self.start_command()
        );
        Halt::Fault(SourceFault::OffsetLost, message)
    }
}
