//! Every operation, once: who is calling, whether they may, and which queues it concerns.
//! The binary protocol and HTTP only translate to and from this.

mod access;
mod actions;
mod alerts;
mod audit;
mod backup;
mod batches;
mod bots;
mod calendars;
mod cluster;
mod cursor;
mod disk;
mod events;
mod export;
mod figures;
mod import;
mod item_info;
mod items;
mod lead;
mod listing;
mod lists;
mod lock;
mod logs;
mod monitors;
mod nodes;
mod outbox;
mod overseer;
mod queues;
mod receipts;
mod ring;
mod rules;
mod runs;
mod shelf;
mod shipping;
mod sources;
mod statistics;
mod status;
mod views;
mod walk;
mod work;

use std::sync::Arc;

use access::Fields;
pub use access::{Access, Caller, OwnerTokens};
use actix::Addr;
pub use alerts::link_to;
use botq_engine::{Fault, RequestId};
use botq_protocol::admin::{DateOrder, Operation, Reach, ReportNode, View};
use botq_protocol::{Code, Refusal, Span, Time, limits};
use botq_store::{Budget, Charge, Disk, Reader, Store, catalog};
pub use bots::check_bot_name;
pub use cluster::cluster_status;
pub use figures::{BrokerFigures, Figures, QueueFigures};
pub use logs::LogOptions;
pub use monitors::Watches;
pub use outbox::Setback;
pub use queues::check_name;
pub use rules::subscribe_stored_rules;
use shelf::Shelf;
pub use shipping::Destination;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::Options;
use crate::actors::{Directory, Registry, from_committer, stopping};
use crate::door::Door;

/// For requests that are being received or are not yet answered, over all connections.
const REQUEST_BYTES: usize = 128 * 1024 * 1024;
/// For replies that are not yet sent, over all connections.
const REPLY_BYTES: usize = 128 * 1024 * 1024;

pub struct Service {
    store: Arc<Store>,
    access: Arc<Access>,
    registry: Addr<Registry>,
    directory: Arc<Directory>,
    started: Time,
    console_url: String,
    backups: Arc<backup::Backups>,
    logs: logs::Logs,
    shipping: Option<shipping::Shipping>,
    replies: Budget,
    /// Limits the threads that read snapshots, so that they leave the bots their cores.
    readers: Arc<Semaphore>,
    /// Turns for the walks that take more than a step.
    long_walks: Semaphore,
    date_order: Option<DateOrder>,
    views: Shelf<View>,
    monitors: Shelf<monitors::StoredMonitor>,
    sources: sources::Sources,
    bots: bots::Bots,
    runs: runs::Runs,
    nodes: nodes::Nodes,
    patience: crate::Patience,
    outbox: outbox::Outbox,
    rules: rules::Rules,
    alerts: ring::Ring<botq_protocol::admin::Alert>,
    /// Changes after each commit that has events.
    pub new_events: watch::Receiver<()>,
    /// The (queue, import) of each file that waits to be checked or loaded.
    imports: import::Backlog<(u32, u32)>,
    pub downloads: export::Downloads,
    pub requests: Budget,
    pub door: Door,
    /// Absent on a single node, as is the lease.
    pub cluster: Option<botq_cluster::Cluster>,
    lease: Option<Arc<botq_cluster::Lease>>,
    pub stop: CancellationToken,
}

/// What comes with a request besides its fields.
pub struct Envelope {
    pub request: RequestId,
    /// Since its first sending, if it is a resend.
    pub age: Option<Span>,
    /// Ends its wait for work.
    pub stop_waiting: Option<CancellationToken>,
    /// The memory that it takes. It is given up before any wait for work.
    pub charge: Option<Charge>,
}

impl Envelope {
    fn check_age(&self) -> Result<(), Refusal> {
        if self.age > Some(limits::RESEND_AGE) {
            let message = format!(
                "this request was first sent more than {} ago, too long to tell whether it took effect",
                limits::RESEND_AGE
            );
            return Err(Refusal::new(Code::ResendTooOld, message));
        }
        Ok(())
    }
}

/// Who asks for an operation, and what makes a resend of it recognisable.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub caller: &'a Caller,
    pub request: RequestId,
}

/// Implemented by [`Service`] for each row of the table of operations.
pub trait Perform<O: Operation> {
    /// The caller's role has been checked.
    fn perform(
        &self,
        call: Call<'_>,
        operation: O,
    ) -> impl Future<Output = Result<O::Reply, Refusal>> + Send;
}

impl Service {
    pub fn new(
        store: Arc<Store>,
        access: Arc<Access>,
        registry: Addr<Registry>,
        directory: Arc<Directory>,
        options: &Options,
        door: Door,
        stop: CancellationToken,
    ) -> anyhow::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let (tell, new_events) = watch::channel(());
        store.on_event(move || tell.send_replace(()));
        audit::recover(&store)?;
        let shipping = options.shipping.as_ref().map(|it| shipping::Shipping::open(&store, it));
        Ok(Self {
            views: Shelf::open("view", &store)?,
            monitors: Shelf::open("monitor", &store)?,
            sources: sources::Sources::open(&store, options)?,
            rules: rules::Rules::open(&store)?,
            alerts: alerts::open(&*store.disk())?,
            outbox: outbox::Outbox::open(&*store.disk(), options)?,
            bots: bots::Bots::open(&store)?,
            runs: runs::Runs::open(&store)?,
            nodes: nodes::Nodes::open(&store)?,
            patience: options.patience,
            new_events,
            access,
            registry,
            directory,
            started: Time::now(),
            console_url: options.console_url(),
            backups: Arc::default(),
            logs: logs::Logs::open(&store, options)?,
            shipping: shipping.transpose()?,
            replies: Budget::new(REPLY_BYTES),
            readers: Arc::new(Semaphore::new(cores.div_ceil(2))),
            long_walks: Semaphore::new(cores.div_ceil(2)),
            date_order: options.date_order,
            imports: Default::default(),
            downloads: Default::default(),
            requests: Budget::new(REQUEST_BYTES),
            door,
            cluster: None,
            lease: None,
            stop,
            store,
        })
    }

    /// Why the broker takes no writes, if it does not.
    pub fn fault(&self) -> Option<&Fault> {
        self.store.committer().fault()
    }

    pub async fn call<O: Operation>(
        &self,
        caller: &Caller,
        envelope: Envelope,
        operation: O,
    ) -> Result<O::Reply, Refusal>
    where
        Self: Perform<O>,
    {
        let changes = caller.changes();
        let fields = Fields::of(&operation)?;
        let check = || self.authorize::<O>(caller, &fields);
        let allowed = check();
        // An agent, which calls nothing else, is not a bot.
        if allowed.is_ok() && O::NAME != ReportNode::NAME && O::reach() != Reach::Own {
            self.hear_if_bot(caller);
        }
        let draft = self.audit::<O>(caller, &fields, allowed.is_err());
        let may_relabel = allowed.is_ok() && fields.0.contains_key("labels");
        let performing = async {
            let lifted = allowed?;
            envelope.check_age()?;
            let caller = lifted.as_ref().unwrap_or(caller);
            self.perform(Call { caller, request: envelope.request }, operation).await
        };
        // A reading may be waiting for news, and unlike a change can be cut short.
        let outcome = tokio::select! {
            biased;
            outcome = performing => outcome,
            refusal = changes.until(|| check().err()), if O::METHOD == "GET" => Err(refusal),
        };
        if may_relabel && O::reach() == Reach::Queue {
            self.access.recheck().await?;
        }
        if let Some(closing) = draft.map(|draft| draft.close(&outcome)) {
            closing.await;
        }
        outcome
    }

    /// As [`read`](Self::read), for one queue's items. If the queue was deleted since it was looked
    /// up, its rows are half removed, which must not be taken for damage.
    async fn read_queue<T, F>(&self, queue: u32, read: F) -> Result<T, Refusal>
    where
        T: Send + 'static,
        F: FnOnce(Reader) -> Result<T, Fault> + Send + 'static,
    {
        let reading = self.read(move |disk| {
            let exists = catalog::has_queue(&*disk, queue)?;
            exists.then(|| read(Reader::new(disk, queue))).transpose()
        });
        reading.await?.ok_or_else(|| Refusal::new(Code::UnknownQueue, "the queue has been deleted"))
    }

    /// Runs `read` off the actors' threads, on a snapshot that has all that was answered before.
    async fn read<T, F>(&self, read: F) -> Result<T, Refusal>
    where
        T: Send + 'static,
        F: FnOnce(Arc<dyn Disk>) -> Result<T, Fault> + Send + 'static,
    {
        let turn = self.readers.clone().acquire_owned().await.map_err(|_| stopping())?;
        let snapshot = from_committer(|done| self.store.committer().snapshot(done)).await?;
        let reading = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            read(snapshot)
        });
        let outcome = reading.await.map_err(|_| stopping())?;
        Ok(outcome.inspect_err(|fault| self.store.committer().fail(fault.clone()))?)
    }
}
