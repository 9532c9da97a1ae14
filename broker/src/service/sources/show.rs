//! Listing sources, and what they have passed over.

use botq_engine::{Feed, Run, no_source, parse_offsets};
use botq_protocol::Refusal;
use botq_protocol::admin::{
    GetSource, ListPassedOver, ListSources, Operation, PassedOverList, Role, SaveSource, Source,
    SourceList, SourcePartition,
};
use futures_util::future::try_join_all;

use super::feed_in;
use crate::actors::QueueHandle;
use crate::service::ring::parse_cursor;
use crate::service::{Call, Caller, Perform, Service};

const PER_PAGE: usize = 200;

impl Service {
    pub(super) fn describe_source(&self, feed: Feed, in_full: bool) -> Source {
        let seen = self.sources.live.seen(&feed);
        let partition = |(partition, &next): (u32, &u64)| {
            let lag = seen.ends.get(&partition).map(|(end, _)| end.saturating_sub(next));
            SourcePartition { partition, next, lag: lag.filter(|_| feed.seek.is_none()) }
        };
        let partitions: Vec<_> = (0..).zip(&feed.cursors).map(partition).collect();
        let lags = partitions.iter().map(|partition| partition.lag);
        let lag = lags.reduce(|sum, lag| Some(sum?.saturating_add(lag?))).flatten();
        let is_active = feed.run == Run::Active;
        Source {
            name: feed.name.to_string(),
            status: feed.status(),
            source: feed.definition,
            changed: feed.changed,
            changed_by: feed.changed_by,
            error: if let Run::Failed(error) = feed.run { Some(error) } else { None },
            retrying: seen.retrying.filter(|_| is_active),
            held_back: seen.held_back.into_values().max().filter(|_| is_active),
            lag,
            lag_seen: lag.and(seen.ends.values().map(|(_, at)| *at).min()),
            records: feed.records,
            items: feed.originals.counts(),
            partitions: if in_full { partitions } else { Vec::new() },
        }
    }

    /// With their queues, by name after `cursor`: those whose queues pass `test`.
    pub(super) async fn feeds(
        &self,
        cursor: Option<&str>,
        test: impl Fn(&QueueHandle) -> bool,
    ) -> Result<Vec<(QueueHandle, Feed)>, Refusal> {
        let (homes, _) = self.sources.homes.page(cursor, usize::MAX);
        let mut asked = Vec::new();
        for home in homes {
            let Some(queue) = self.directory.by_number(home.queue).filter(&test) else { continue };
            asked.push(async move {
                feed_in(&queue, &home.name).await.map(|feed| feed.map(|feed| (queue, feed)))
            });
        }
        Ok(try_join_all(asked).await?.into_iter().flatten().collect())
    }

    pub(in crate::service) async fn sources_seen_by(
        &self,
        caller: &Caller,
        cursor: Option<&str>,
    ) -> Result<Vec<Source>, Refusal> {
        let feeds =
            self.feeds(cursor, |queue| caller.may(Role::Viewer, Some(queue.name()))).await?;
        Ok(feeds.into_iter().map(|(_, feed)| self.describe_source(feed, false)).collect())
    }
}

impl Perform<ListSources> for Service {
    async fn perform(&self, call: Call<'_>, list: ListSources) -> Result<SourceList, Refusal> {
        if let Some(queue) = &list.queue {
            self.queue_for(call.caller, (ListSources::NAME, Role::Viewer), queue)?;
        }
        let mut sources = self.sources_seen_by(call.caller, list.cursor.as_deref()).await?;
        sources.retain(|it| {
            list.queue.as_ref().is_none_or(|queue| *queue == it.source.queue)
                && list.connection.as_ref().is_none_or(|name| *name == it.source.connection)
                && list.status.is_none_or(|status| status == it.status)
        });
        let next = sources.get(PER_PAGE).map(|_| sources[PER_PAGE - 1].name.clone());
        sources.truncate(PER_PAGE);
        let may_save = call.caller.may(SaveSource::ROLE, None);
        let connections = self.sources.connections.keys().filter(|_| may_save).cloned().collect();
        Ok(SourceList { sources, next, connections })
    }
}

impl Perform<GetSource> for Service {
    async fn perform(&self, call: Call<'_>, get: GetSource) -> Result<Source, Refusal> {
        let queue = self.source_for(call.caller, Role::Viewer, &get.name)?;
        let feed = feed_in(&queue, &get.name).await?.ok_or_else(|| no_source(&get.name))?;
        Ok(self.describe_source(feed, true))
    }
}

impl Perform<ListPassedOver> for Service {
    async fn perform(
        &self,
        call: Call<'_>,
        list: ListPassedOver,
    ) -> Result<PassedOverList, Refusal> {
        let ListPassedOver { name, partition, offset, cursor } = list;
        let queue = self.source_for(call.caller, Role::Viewer, &name)?;
        let offsets = offset.as_deref().map(parse_offsets).transpose()?;
        let before = parse_cursor(cursor.as_deref())?.unwrap_or(u64::MAX);
        let listing = queue.ask(move |actor, _| {
            let mut found = actor.queue.passed_over(&name, before)?.filter(|(_, record)| {
                partition.is_none_or(|partition| partition == record.partition)
                    && offsets.as_ref().is_none_or(|it| it.contains(&record.offset.cast_signed()))
            });
            let (numbers, records): (Vec<_>, _) = found.by_ref().take(PER_PAGE).unzip();
            let next = found.next().and(numbers.last()).map(u64::to_string);
            Ok(PassedOverList { records, next })
        });
        listing.await
    }
}
