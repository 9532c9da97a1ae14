//! Makes and deletes queues, one at a time.

use std::sync::Arc;

use actix::prelude::*;
use botq_engine::{Fault, Profile, Progress, Queue};
use botq_protocol::admin::{DeleteQueue, QueueInfo};
use botq_protocol::{Refusal, Settings, limits};
use botq_store::catalog::{self, Purge};
use botq_store::{Budget, QueueStore, Store, StoredQueue, recover_queues};

use super::scheduler::Scheduler;
use super::{Directory, QueueHandle, commit, stopping};
use crate::clock;

/// For the pages of all queues together.
const CACHE_BYTES: usize = 64 * 1024 * 1024;

pub struct Registry {
    store: Arc<Store>,
    directory: Arc<Directory>,
    arbiters: Vec<ArbiterHandle>,
    scheduler: Addr<Scheduler>,
    cache: Budget,
    last_number: u32,
}

/// Answered with the queue of this name, which is made with these settings if there is none.
pub struct Create {
    pub name: String,
    pub settings: Settings,
    pub by: String,
}

/// With the name of whoever asks.
pub struct Delete(pub DeleteQueue, pub String);

impl Message for Create {
    type Result = Result<QueueHandle, Refusal>;
}

impl Message for Delete {
    type Result = Result<QueueInfo, Refusal>;
}

impl Actor for Registry {
    type Context = Context<Self>;
}

impl Registry {
    /// Starts an actor for each stored queue.
    pub fn recover(
        store: Arc<Store>,
        arbiters: Vec<ArbiterHandle>,
        directory: &Arc<Directory>,
    ) -> Result<Addr<Self>, Fault> {
        let disk = store.disk();
        let registry = Self {
            directory: directory.clone(),
            arbiters,
            scheduler: Scheduler::default().start(),
            cache: Budget::new(CACHE_BYTES),
            last_number: catalog::last_queue(&*disk)?,
            store,
        };
        for queue in recover_queues(&disk, &registry.cache, clock::now(), rand::random)? {
            directory.insert(registry.spawn(queue));
        }
        for unfinished in catalog::unfinished_purges(&*disk)? {
            actix::spawn(purge(registry.store.clone(), unfinished));
        }
        Ok(registry.start())
    }

    fn spawn(&self, queue: StoredQueue) -> QueueHandle {
        let arbiter = &self.arbiters[queue.number() as usize % self.arbiters.len()];
        let (committer, scheduler) = (self.store.committer().clone(), self.scheduler.clone());
        QueueHandle::spawn(queue, arbiter, committer, scheduler, &self.directory)
    }
}

impl Handler<Create> for Registry {
    type Result = Result<QueueHandle, Refusal>;

    /// Does not wait for the disk: the queue's every reply waits for its first commit.
    fn handle(
        &mut self,
        Create { name, settings, by }: Create,
        _: &mut Context<Self>,
    ) -> Self::Result {
        if let Some(queue) = self.directory.find(&name) {
            return Ok(queue);
        }
        Refusal::check_limit("the number of queues", self.directory.count() + 1, limits::QUEUES)?;
        Refusal::check_limit("the number of queues ever made", self.last_number, u32::MAX - 2)?;
        self.last_number += 1;
        let number = self.last_number;
        // Commits keep their order, so the number is taken before the queue exists.
        self.store.committer().commit(vec![catalog::put_last_queue(number)], drop);
        let records =
            QueueStore::new(self.store.disk(), number, Progress::default(), self.cache.clone());
        let profile = Profile::new(name, settings, by, clock::now().wall);
        let queue = self.spawn(Queue::create(number, profile, records, rand::random()));
        self.directory.insert(queue.clone());
        Ok(queue)
    }
}

impl Handler<Delete> for Registry {
    /// Atomic, so that the name is not given out again before the deletion is on disk.
    type Result = AtomicResponse<Self, Result<QueueInfo, Refusal>>;

    fn handle(&mut self, Delete(delete, by): Delete, _: &mut Context<Self>) -> Self::Result {
        let (directory, store) = (self.directory.clone(), self.store.clone());
        let deletion = async move {
            let queue = directory.get(&delete.queue)?;
            let dry_run = delete.dry_run;
            let info = queue.ask(move |actor, now| Ok(actor.delete(&delete, by, now)?)).await?;
            if !dry_run {
                directory.remove(&queue);
                actix::spawn(purge(store, Purge::new(queue.number())));
            }
            Ok(info)
        };
        AtomicResponse::new(Box::pin(deletion.into_actor(self)))
    }
}

/// If this is cut short, the next start goes on with it.
async fn purge(store: Arc<Store>, purge: Purge) -> Result<(), Refusal> {
    let mut rest = Some(purge);
    while let Some(purge) = rest {
        let disk = store.disk();
        let step = tokio::task::spawn_blocking(move || purge.step(&*disk))
            .await
            .map_err(|_| stopping())?;
        let writes;
        (writes, rest) = step.inspect_err(|fault| store.committer().fail(fault.clone()))?;
        commit(store.committer(), writes).await?;
    }
    Ok(())
}
