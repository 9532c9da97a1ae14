//! The service's figures in the text format that Prometheus reads.

use std::fmt;

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use botq_protocol::admin::{ClusterStatus, MemberInfo, MemberRole, Source, SourceStatus, Totals};
use botq_protocol::{Refusal, State};
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, text};
use prometheus_client::metrics::MetricType::{Counter, Gauge};
use prometheus_client::registry::Registry;

use super::incoming::Incoming;
use super::reply::{Refused, Reply};
use super::without_blocking;
use crate::service::{BrokerFigures, Figures, QueueFigures};

pub const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// About what one queue adds to the text.
const QUEUE_BYTES: usize = 1024;

type Reading<T, V> = (&'static str, &'static str, fn(&T) -> V);

const QUEUE_GAUGES: [Reading<QueueFigures, f64>; 4] = [
    ("oldest_pending_seconds", "How long the oldest pending item has been ready.", |queue| {
        queue.oldest_pending.as_seconds()
    }),
    ("waiting_locks", "Locks that wait for work.", |queue| queue.waiting_locks as f64),
    ("paused", "1 while the queue is paused.", |queue| queue.paused.into()),
    ("stopped", "1 while an emergency stop holds.", |queue| queue.stopped.into()),
];

const QUEUE_COUNTERS: [Reading<Totals, f64>; 6] = [
    ("items_added", "Items added.", |totals| totals.added as f64),
    ("items_completed", "Items completed by bots.", |totals| totals.completed as f64),
    ("items_failed", "Items failed with no retry left.", |totals| totals.failed as f64),
    ("failures", "Failed attempts, and failures by hand.", |totals| totals.failures as f64),
    ("locks", "Locks that have ended.", |totals| totals.locks as f64),
    ("worked_seconds", "How long those locks lasted.", |totals| totals.worked.as_seconds()),
];

const SOURCE_GAUGES: [Reading<Source, Option<u64>>; 7] = [
    ("source_active", "1 while the source is active.", |source| {
        Some((source.status == SourceStatus::Active).into())
    }),
    ("source_error", "1 while an error has stopped it.", |source| {
        Some(source.error.is_some().into())
    }),
    ("source_retrying", "1 while it cannot read from Kafka.", |source| {
        Some(source.retrying.is_some().into())
    }),
    ("source_held_back", "1 while a full queue or low disk holds it back.", |source| {
        Some(source.held_back.is_some().into())
    }),
    ("source_lag", "Offsets that it has yet to read.", |source| source.lag),
    ("source_unresolved_items", "Its items that are failed now.", |source| {
        Some(source.items.unresolved)
    }),
    ("source_reprocessed_items", "Its kept items that have been reprocessed.", |source| {
        Some(source.items.reprocessed)
    }),
];

const SOURCE_COUNTERS: [Reading<Source, u64>; 4] = [
    ("source_records_added", "Records that became items.", |source| source.records.added),
    ("source_records_rejected", "Those that became failed items.", |source| {
        source.records.rejected
    }),
    ("source_records_passed_over", "Records that its filter kept out.", |source| {
        source.records.passed_over
    }),
    ("source_offsets_lost", "Deleted offsets that it was told to skip.", |source| {
        source.records.lost
    }),
];

const BROKER_GAUGES: [Reading<BrokerFigures, u64>; 6] = [
    ("writable", "0 after a storage fault, or below the disk's reserve.", |broker| {
        broker.writable.into()
    }),
    ("start_time_seconds", "When the broker started, since 1970.", |broker| {
        broker.started.0.unsigned_abs() / 1000
    }),
    ("connections", "Open connections on both ports.", |broker| broker.connections),
    ("disk_used_bytes", "The store's size.", |broker| broker.disk_bytes),
    ("disk_free_bytes", "Free room on the store's disk.", |broker| broker.space.free),
    ("disk_reserve_bytes", "The free room below which adds are refused.", |broker| {
        broker.space.reserve
    }),
];

const CLUSTER_GAUGES: [Reading<ClusterStatus, u64>; 2] = [
    ("cluster_term", "Grows with each election.", |cluster| cluster.term),
    ("cluster_spare_voters", "Nodes that can fail before the majority is lost.", |cluster| {
        cluster.spare_voters() as u64
    }),
];

const MEMBER_GAUGES: [Reading<MemberInfo, Option<u64>>; 4] = [
    ("cluster_leader", "1 for the node that leads.", |member| {
        Some((member.role == MemberRole::Leader).into())
    }),
    ("cluster_reachable", "1 while the leader hears from it.", |member| {
        member.reachable.map(Into::into)
    }),
    ("cluster_lag_entries", "Log entries that it is behind the leader.", |member| member.lag),
    ("cluster_spare_bytes", "Its free disk above the reserve.", |member| {
        Some(member.report.as_ref()?.spare_bytes)
    }),
];

pub async fn metrics(incoming: Incoming) -> Result<Response, Refused> {
    let (sender, ..) = incoming.read(|_, _| Ok(())).await?;
    let figures = sender.service.figures(&sender.caller).await;
    let bytes = QUEUE_BYTES * (figures.queues.len() + figures.sources.len() + 2);
    let write = move || {
        let mut registry = Registry::with_prefix("botq");
        registry.register_collector(Box::new(figures));
        let mut text = String::with_capacity(bytes);
        text::encode(&mut text, &registry).map_err(|error| Refusal::invalid(error.to_string()))?;
        Ok(Reply::of(&sender.caller, text.into()))
    };
    Ok(([(CONTENT_TYPE, MEDIA_TYPE)], without_blocking(bytes, write).await?).into_response())
}

impl Collector for Figures {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        self.broker.iter().try_for_each(|broker| encode_broker(broker, &mut encoder))?;
        let mut metric = encoder.encode_descriptor("items", "Items by state.", None, Gauge)?;
        for queue in &self.queues {
            for &state in State::ALL {
                let labels = [("queue", &*queue.name), ("state", state.into())];
                metric.encode_family(&labels)?.encode_gauge(&queue.counts[state])?;
            }
        }
        for (name, help, read) in QUEUE_GAUGES {
            let mut metric = encoder.encode_descriptor(name, help, None, Gauge)?;
            for queue in &self.queues {
                metric.encode_family(&[("queue", &*queue.name)])?.encode_gauge(&read(queue))?;
            }
        }
        for (name, help, read) in QUEUE_COUNTERS {
            let mut metric = encoder.encode_descriptor(name, help, None, Counter)?;
            for queue in &self.queues {
                metric
                    .encode_family(&[("queue", &*queue.name)])?
                    .encode_counter::<NoLabelSet, _, u64>(&read(&queue.totals), None)?;
            }
        }
        if self.sources.is_empty() { Ok(()) } else { encode_sources(&self.sources, &mut encoder) }
    }
}

fn encode_sources(sources: &[Source], encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
    fn labels(it: &Source) -> [(&str, &str); 2] {
        [("source", &it.name), ("queue", &it.source.queue)]
    }
    for (name, help, read) in SOURCE_GAUGES {
        let mut metric = encoder.encode_descriptor(name, help, None, Gauge)?;
        for (source, value) in sources.iter().filter_map(|it| Some((it, read(it)?))) {
            metric.encode_family(&labels(source))?.encode_gauge(&value)?;
        }
    }
    for (name, help, read) in SOURCE_COUNTERS {
        let mut metric = encoder.encode_descriptor(name, help, None, Counter)?;
        for source in sources {
            metric
                .encode_family(&labels(source))?
                .encode_counter::<NoLabelSet, _, u64>(&read(source), None)?;
        }
    }
    Ok(())
}

fn encode_broker(broker: &BrokerFigures, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
    for (name, help, read) in BROKER_GAUGES {
        encoder.encode_descriptor(name, help, None, Gauge)?.encode_gauge(&read(broker))?;
    }
    encoder
        .encode_descriptor("commits", "Synced writes.", None, Counter)?
        .encode_counter::<NoLabelSet, _, u64>(&broker.commits, None)?;
    let help = "How long commits have taken since the start.";
    let mut metric = encoder.encode_descriptor("commit_seconds", help, None, Gauge)?;
    let times = broker.commit_micros;
    for (percentile, micros) in [("50", times.p50), ("99", times.p99), ("100", times.max)] {
        metric
            .encode_family(&[("percentile", percentile)])?
            .encode_gauge(&(micros as f64 / 1e6))?;
    }
    broker.cluster.node.iter().try_for_each(|_| encode_cluster(&broker.cluster, encoder))
}

fn encode_cluster(cluster: &ClusterStatus, encoder: &mut DescriptorEncoder<'_>) -> fmt::Result {
    for (name, help, read) in CLUSTER_GAUGES {
        encoder.encode_descriptor(name, help, None, Gauge)?.encode_gauge(&read(cluster))?;
    }
    for (name, help, read) in MEMBER_GAUGES {
        let mut metric = encoder.encode_descriptor(name, help, None, Gauge)?;
        for member in &cluster.members {
            if let Some(value) = read(member) {
                metric.encode_family(&[("peer", &*member.peer)])?.encode_gauge(&value)?;
            }
        }
    }
    Ok(())
}
