//! One reader for each active source. It keeps a lane to each broker that leads some partitions, and
//! decides which trouble is waited out and which stops the source.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use botq_engine::{Feed, Run, Sieve};
use botq_kafka::{Address, Cluster, Error, Link, Topic};
use botq_protocol::admin::{Event, EventType, SourceError, SourceFault};
use botq_protocol::{Refusal, Time};
use botq_store::Chronicle;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, timeout};

use super::feed_in;
use super::live::Live;
use crate::actors::{QueueHandle, commit};
use crate::cli::text::escape;
use crate::service::Service;

/// How often it looks for new partitions and leaders, and for a topic that was made anew.
pub const LOOK_EVERY: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Fewer failures in a row are the routine of a leader that moves.
const FAILURES_OF_AN_OUTAGE: u32 = 4;
/// A broker that has just started may not know a topic yet. One that was never seen is likely a slip.
const KNOWN_TOPIC_GRACE: Duration = Duration::from_secs(30);
const NEW_TOPIC_GRACE: Duration = Duration::from_secs(3);

pub struct Reader {
    pub service: Arc<Service>,
    pub queue: QueueHandle,
    /// As it was when the reader began.
    pub feed: Feed,
    pub cluster: Cluster,
    pub sieve: Sieve,
    pub live: Live,
}

pub enum Halt {
    Kafka(Error),
    Fault(SourceFault, String),
    /// The source or its queue has changed or gone, or the store has failed.
    Refused(Refusal),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Kafka(error)
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// The lanes under way, each with the partitions that it reads.
#[derive(Default)]
struct Lanes {
    tasks: JoinSet<(Address, Result<Infallible, Halt>)>,
    running: BTreeSet<Address>,
    plan: BTreeMap<Address, Vec<u32>>,
}

impl Service {
    /// Keeps a reader running for each active source, until the broker stops.
    pub async fn run_sources(self: Arc<Self>) {
        let mut tasks = JoinSet::new();
        let mut readers: BTreeMap<(u32, Arc<str>, u64), AbortHandle> = BTreeMap::new();
        let keeping = async {
            while let Ok(feeds) = self.feeds(None, |_| true).await {
                self.sources.live.retain(|name| feeds.iter().any(|(_, feed)| *feed.name == *name));
                let mut outdated = std::mem::take(&mut readers);
                for (queue, feed) in feeds.into_iter().filter(|(_, feed)| feed.run == Run::Active) {
                    let key = (queue.number(), feed.name.clone(), feed.epoch);
                    let start = || tasks.spawn_local(self.clone().read_source(queue, feed));
                    readers.insert(key.clone(), outdated.remove(&key).unwrap_or_else(start));
                }
                outdated.values().for_each(AbortHandle::abort);
                while tasks.try_join_next().is_some() {}
                self.sources.changed.notified().await;
            }
        };
        self.stop.run_until_cancelled(keeping).await;
        tasks.shutdown().await;
    }

    async fn read_source(self: Arc<Self>, queue: QueueHandle, feed: Feed) {
        let (name, epoch, live) =
            (feed.name.clone(), feed.epoch, self.sources.live.renew(&feed.name));
        let cluster = self.sources.connection(&feed.definition.connection).cloned();
        let error = match (cluster, Sieve::new(&feed.definition)) {
            (Ok(cluster), Ok(sieve)) => {
                let reader =
                    Reader { service: self, queue: queue.clone(), feed, cluster, sieve, live };
                Arc::new(reader).run().await
            }
            // The queue's viewers read this, and the refusal names the other connections.
            (Err(_), _) => {
                let name = feed.definition.connection;
                let message = format!(
                    "the broker's configuration file has no table [kafka.{name}]; add it, and restart the broker"
                );
                Some((SourceFault::UnknownConnection, message))
            }
            (_, Err(why)) => Some((SourceFault::Unsupported, why.message)),
        };
        let Some((code, message)) = error else { return };
        let error = SourceError { code, message };
        // A refusal means that somebody has changed the source since, which outdates the error.
        let _ =
            queue.ask(move |actor, now| Ok(actor.queue.fail_feed(&name, epoch, error, now)?)).await;
    }
}

impl Reader {
    /// Ends with what stops the source, or with nothing once this reader is outdated.
    async fn run(self: Arc<Self>) -> Option<(SourceFault, String)> {
        let (mut link, mut lanes) = (None, Lanes::default());
        let (mut failures, mut unknown_since, mut is_told) = (0, None, false);
        loop {
            let error = match self.round(&mut link, &mut lanes, failures).await {
                // A broker that hangs takes longer than a round to fail again.
                Ok(()) if !self.live.lock().unanswered.is_empty() => continue,
                Ok(()) => {
                    if std::mem::take(&mut is_told) {
                        tracing::info!("source {} reaches Kafka again", self.feed.name);
                    }
                    (failures, unknown_since, self.live.lock().retrying) = (0, None, None);
                    continue;
                }
                Err(Halt::Refused(why)) => {
                    self.current().await.ok()?;
                    Error::Passing(why.message)
                }
                Err(Halt::Fault(code, message)) => return Some((code, message)),
                Err(Halt::Kafka(error)) => error,
            };
            let is_new = self.feed.cursors.is_empty() && lanes.plan.is_empty();
            let grace = if is_new { NEW_TOPIC_GRACE } else { KNOWN_TOPIC_GRACE };
            unknown_since =
                (error == Error::UnknownTopic).then(|| unknown_since.unwrap_or_else(Instant::now));
            let is_in_grace = unknown_since.is_some_and(|since| since.elapsed() < grace);
            if let Some(fault) = self.fault_of(&error).filter(|_| !is_in_grace) {
                return Some(fault);
            }
            failures = failures.saturating_add(1);
            self.live.lock().retrying = Some(error.to_string());
            if failures >= FAILURES_OF_AN_OUTAGE && !is_in_grace && !is_told {
                self.tell_of_outage(&error).await.ok()?;
                is_told = true;
            }
            let pause = (FIRST_PAUSE * (1 << failures.min(10))).min(LONGEST_PAUSE);
            sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
        }
    }

    /// Brings the lanes in line with the topic, and watches them for a while.
    async fn round(
        self: &Arc<Self>,
        kept_link: &mut Option<Link>,
        lanes: &mut Lanes,
        failures: u32,
    ) -> Result<(), Halt> {
        let feed = self.current().await?;
        let link = match kept_link.take() {
            Some(link) => link,
            None => {
                // The brokers that were given may be the very ones that are down.
                let mut known = self.cluster.clone();
                let leaders = lanes.plan.keys().filter(|it| !self.cluster.brokers.contains(it));
                known.brokers.extend(leaders.cloned());
                known.connect_to_any(failures as usize % known.brokers.len()).await?
            }
        };
        let topic = link.topic(&self.feed.definition.topic).await?;
        *kept_link = Some(link);
        self.position(feed, &topic).await?;
        let plan = by_leader(&topic);
        if plan != lanes.plan {
            lanes.tasks.shutdown().await;
            self.live.lock().held_back.clear();
            self.live.lock().unanswered.clear();
            (lanes.running, lanes.plan) = (BTreeSet::new(), plan);
        }
        for (address, partitions) in &lanes.plan {
            if lanes.running.insert(address.clone()) {
                self.live.lock().unanswered.insert(address.clone());
                let (reader, address, partitions) =
                    (self.clone(), address.clone(), partitions.clone());
                lanes.tasks.spawn_local(async move {
                    let outcome = reader.lane(&address, &partitions).await;
                    reader.live.lock().held_back.remove(&address);
                    (address, outcome)
                });
            }
        }
        let mut ended = timeout(LOOK_EVERY, lanes.tasks.join_next()).await.ok().flatten();
        let mut trouble = check_leaders(&topic).err();
        // All that have ended, so that each can be started anew in the next round.
        while let Some(Ok((address, Err(halt)))) = ended {
            lanes.running.remove(&address);
            match halt {
                Halt::Kafka(
                    error @ (Error::Passing(_) | Error::UnknownTopic | Error::OutOfRange),
                ) => trouble = Some(error),
                halt => return Err(halt),
            }
            ended = lanes.tasks.try_join_next();
        }
        trouble.map_or(Ok(()), |error| Err(error.into()))
    }

    /// The source as it is now, unless that outdates this reader.
    pub async fn current(&self) -> Result<Feed, Refusal> {
        let feed = feed_in(&self.queue, &self.feed.name).await?;
        feed.filter(|it| it.epoch == self.feed.epoch)
            .ok_or_else(|| botq_engine::no_source(&self.feed.name))
    }

    pub fn start_command(&self) -> String {
        let quote = if self.feed.name.contains(' ') { "\"" } else { "" };
        format!("botq admin source start {quote}{}{quote}", self.feed.name)
    }

    fn fault_of(&self, error: &Error) -> Option<(SourceFault, String)> {
        let table = &self.feed.definition.connection;
        let mend = |keys| format!("mend {keys} in [kafka.{table}], restart the broker");
        let (code, advice) = match error {
            Error::Passing(_) | Error::OutOfRange => return None,
            Error::Tls(_) => (SourceFault::TlsRefused, mend("ca_file, cert_file or brokers")),
            Error::SignIn(_) => (SourceFault::SignInRefused, mend("sasl, user or password")),
            Error::Unsupported(_) => (SourceFault::Unsupported, mend("brokers or tls")),
            Error::NotAuthorized => {
                (SourceFault::NotAuthorized, "allow it Read and Describe".into())
            }
            Error::UnknownTopic => (
                SourceFault::UnknownTopic,
                format!("make the topic {:?}", self.feed.definition.topic),
            ),
            Error::Unreadable { .. } => (SourceFault::Unreadable, "mend the topic".into()),
        };
        Some((code, format!("{error}; {advice}, and run `{}`", self.start_command())))
    }

    async fn tell_of_outage(&self, error: &Error) -> Result<(), Refusal> {
        tracing::warn!("source {} is trying again: {}", self.feed.name, escape(&error.to_string()));
        let event = Event::new(EventType::SourceUnreachable, &self.feed.name, Time::now());
        let event = event.with("code", "unreachable").with("message", error.to_string());
        let write = Chronicle::Events.append(&event.in_queue(self.queue.name()));
        commit(self.service.store.committer(), vec![write]).await
    }
}

pub fn by_leader(topic: &Topic) -> BTreeMap<Address, Vec<u32>> {
    let mut plan = BTreeMap::<_, Vec<_>>::new();
    for (partition, leader) in (0..).zip(&topic.leaders) {
        leader.iter().for_each(|leader| plan.entry(leader.clone()).or_default().push(partition));
    }
    plan
}

pub fn check_leaders(topic: &Topic) -> Result<(), Error> {
    let found = topic.leaders.iter().position(Option::is_none);
    found.map_or(Ok(()), |it| Err(Error::Passing(format!("partition {it} has no leader"))))
}
