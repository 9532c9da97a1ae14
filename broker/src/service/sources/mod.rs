//! Sources as people save, switch and see them. Each is stored in its queue; the shelf only says which.

mod check;
mod lane;
mod live;
mod position;
mod reader;
mod show;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Context;
use botq_engine::{Error, Feed, Now, Seek, no_source};
use botq_kafka::Cluster;
use botq_protocol::admin::{
    DeleteSource, Operation, Role, SaveSource, Source, StartSource, StopSource,
};
use botq_protocol::{Code, Refusal, limits};
use botq_store::{Store, StoredQueue};
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex, Notify};

use super::{Call, Caller, Perform, Service, Shelf, check_name};
use crate::Options;
use crate::actors::QueueHandle;

pub struct Sources {
    connections: BTreeMap<String, Cluster>,
    /// An entry is written before its source, and deleted after it. One without a source means nothing.
    homes: Shelf<Home>,
    /// Held while a name is given or taken away.
    naming: Mutex<()>,
    changed: Arc<Notify>,
    live: live::Board,
}

#[derive(Serialize, Deserialize)]
struct Home {
    name: String,
    queue: u32,
}

impl Sources {
    pub fn open(store: &Store, options: &Options) -> anyhow::Result<Self> {
        let mut connections = BTreeMap::new();
        for (name, options) in &options.kafka {
            check_name("connection", name)?;
            let cluster = options.cluster().with_context(|| format!("[kafka.{name}]"))?;
            connections.insert(name.clone(), cluster);
        }
        let (naming, changed, live) = Default::default();
        Ok(Self { connections, homes: Shelf::open("source", store)?, naming, changed, live })
    }

    fn connection(&self, name: &str) -> Result<&Cluster, Refusal> {
        self.connections.get(name).ok_or_else(|| {
            let names = Vec::from_iter(self.connections.keys().map(String::as_str)).join(", ");
            let has = if names.is_empty() { "none" } else { &names };
            let message = format!(
                "there is no connection \"{name:.128}\" (the broker has {has}); add a table \
                 [kafka.NAME] to the file of `botq serve --config`, and restart the broker"
            );
            Refusal::new(Code::NotFound, message)
        })
    }
}

async fn feed_in(queue: &QueueHandle, name: &str) -> Result<Option<Feed>, Refusal> {
    let name = name.to_owned();
    match queue.ask(move |actor, _| Ok(actor.queue.feed(&name).ok().cloned())).await {
        Err(why) if why.code == Code::UnknownQueue => Ok(None),
        found => found,
    }
}

impl Service {
    fn home_of(&self, name: &str) -> Option<QueueHandle> {
        self.directory.by_number(self.sources.homes.get(name)?.queue)
    }

    /// The source's queue, for a caller who has `role` on it.
    fn source_for(&self, caller: &Caller, role: Role, name: &str) -> Result<QueueHandle, Refusal> {
        let is_seen = |queue: &QueueHandle| caller.may(Role::Viewer, Some(queue.name()));
        let queue = self.home_of(name).filter(is_seen).ok_or_else(|| no_source(name))?;
        if !caller.may(role, Some(queue.name())) {
            let message = format!("this needs the role {role} on the queue of the source");
            return Err(Refusal::new(Code::Forbidden, message));
        }
        Ok(queue)
    }

    /// Replies with the source as `change` leaves it.
    async fn change_source<F>(
        &self,
        queue: &QueueHandle,
        name: String,
        change: F,
    ) -> Result<Source, Refusal>
    where
        F: FnOnce(&mut StoredQueue, &str, Now) -> Result<(), Error> + Send + 'static,
    {
        let changed = self.sources.changed.clone();
        let changing = queue.ask(move |actor, now| {
            change(&mut actor.queue, &name, now)?;
            // Here, so that the readers follow even if the caller has gone.
            changed.notify_one();
            Ok(actor.queue.feed(&name)?.clone())
        });
        Ok(self.describe_source(changing.await?, true))
    }

    /// Says that the source is in `queue`, and forgets those whose queues have gone.
    async fn make_home(&self, name: &str, queue: u32, dry_run: bool) -> Result<(), Refusal> {
        let mut turn = self.sources.homes.turn().await;
        let mut count = 1;
        for home in self.sources.homes.all().iter().filter(|home| home.name != name) {
            match self.directory.by_number(home.queue) {
                Some(_) => count += 1,
                None => turn.delete(&home.name),
            }
        }
        Refusal::check_limit("the number of sources", count, limits::SOURCES)?;
        turn.put(name, Home { name: name.into(), queue });
        if dry_run { Ok(()) } else { turn.commit().await }
    }
}

impl Perform<SaveSource> for Service {
    async fn perform(&self, call: Call<'_>, save: SaveSource) -> Result<Source, Refusal> {
        let SaveSource { name, source, dry_run } = save;
        check_name("source", &name)?;
        check::definition(&source)?;
        self.sources.connection(&source.connection)?;
        let _naming = self.sources.naming.lock().await;
        let before = match self.home_of(&name) {
            Some(home) => feed_in(&home, &name).await?,
            None => None,
        };
        before.as_ref().map_or(Ok(()), |before| check::change(&before.definition, &source))?;
        let queue = self.queue_for(call.caller, (SaveSource::NAME, Role::Admin), &source.queue)?;
        if before.is_none() {
            self.make_home(&name, queue.number(), dry_run).await?;
        }
        let by = call.caller.name().to_owned();
        if dry_run {
            let new = || Feed::new(&name, source.clone(), &by, crate::clock::now());
            let feed = Feed { definition: source.clone(), ..before.unwrap_or_else(new) };
            return Ok(self.describe_source(feed, true));
        }
        let saving = self.change_source(&queue, name, move |queue, name, now| {
            Ok(queue.save_feed(name, source, &by, now)?)
        });
        saving.await
    }
}

impl Perform<StartSource> for Service {
    async fn perform(&self, call: Call<'_>, start: StartSource) -> Result<Source, Refusal> {
        let seek = match (start.from, start.skip_lost) {
            (Some(_), true) => {
                return Err(Refusal::invalid("give `from` or `skip_lost`, not both"));
            }
            (from, skip_lost) => from.map(Seek::To).or(skip_lost.then_some(Seek::PastLost)),
        };
        let role = if seek.is_some() { Role::Admin } else { StartSource::ROLE };
        let queue = self.source_for(call.caller, role, &start.name)?;
        let (request, by) = (call.request, call.caller.name().to_owned());
        let starting = self.change_source(&queue, start.name, move |queue, name, now| {
            queue.start_feed(request, name, seek, &by, now)
        });
        starting.await
    }
}

impl Perform<StopSource> for Service {
    async fn perform(&self, call: Call<'_>, stop: StopSource) -> Result<Source, Refusal> {
        let queue = self.source_for(call.caller, StopSource::ROLE, &stop.name)?;
        let (request, by) = (call.request, call.caller.name().to_owned());
        let stopping = self.change_source(&queue, stop.name, move |queue, name, now| {
            queue.stop_feed(request, name, &by, now)
        });
        stopping.await
    }
}

impl Perform<DeleteSource> for Service {
    async fn perform(&self, call: Call<'_>, delete: DeleteSource) -> Result<Source, Refusal> {
        let DeleteSource { name, dry_run } = delete;
        let _naming = self.sources.naming.lock().await;
        let queue = self.source_for(call.caller, DeleteSource::ROLE, &name)?;
        let feed = feed_in(&queue, &name).await?.ok_or_else(|| no_source(&name))?;
        let (own_name, source) = (feed.name.clone(), self.describe_source(feed, true));
        if !dry_run {
            let (by, changed) = (call.caller.name().to_owned(), self.sources.changed.clone());
            let deleting = queue.ask(move |actor, now| {
                changed.notify_one();
                Ok(actor.queue.delete_feed(&own_name, &by, now)?)
            });
            deleting.await?;
            let mut turn = self.sources.homes.turn().await;
            turn.delete(&name);
            turn.commit().await?;
        }
        Ok(source)
    }
}
