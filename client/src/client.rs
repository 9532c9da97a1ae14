//! The calls that users make.

use botq_protocol::admin::Operation;
use botq_protocol::{
    Action, Add, Added, AdminCall, Attachments, Completion, Failure, Lock, Locked, NewItem,
    Receipt, Refusal, Reply, Request, Settle, Settled, Span, Token, Update, When,
};

use crate::connection::Connection;
use crate::{Config, Error, Outcome, Result, Worker};

/// A connection to a broker. Clones share it, and calls made together travel together.
///
/// Calls that overlap in time may take effect in any order. Dropping a call's future withdraws it
/// if it has not been sent, and otherwise leaves it to take effect; items that a dropped
/// [`lock`](Self::lock) was granted are released.
#[derive(Debug, Clone)]
pub struct Client {
    connection: Connection,
}

impl Client {
    /// Connects and signs in. The connection lives on the current tokio runtime.
    pub async fn connect(config: Config) -> Result<Self> {
        Ok(Self { connection: Connection::open(config).await? })
    }

    /// Connects as [`Config::from_env`] says.
    pub async fn from_env() -> Result<Self> {
        Self::connect(Config::from_env()?).await
    }

    /// Adds one item. The answer is `Added` or `Duplicate`; a conflict or a bad item is an error.
    pub async fn add(&self, queue: impl Into<String>, item: NewItem) -> Result<Added> {
        // Partial, so that it can share a request with other callers' items.
        let added = only(self.add_partial(queue, vec![item]).await?)?;
        added.refusal().map_or(Ok(added), |refusal| Err(refusal.into()))
    }

    /// Adds all of `items`, or none if one is bad.
    pub async fn add_many(
        &self,
        queue: impl Into<String>,
        items: Vec<NewItem>,
    ) -> Result<Vec<Added>> {
        self.add_items(Add { queue: queue.into(), items, partial: false, batch: None }).await
    }

    /// Adds the good items, and says what is wrong with each of the others.
    pub async fn add_partial(
        &self,
        queue: impl Into<String>,
        items: Vec<NewItem>,
    ) -> Result<Vec<Added>> {
        self.add_items(Add { queue: queue.into(), items, partial: true, batch: None }).await
    }

    /// As [`add_many`](Self::add_many), into a batch that is [open](crate::admin::OpenBatch).
    pub async fn add_to_batch(
        &self,
        queue: impl Into<String>,
        batch: u32,
        items: Vec<NewItem>,
    ) -> Result<Vec<Added>> {
        self.add_items(Add { queue: queue.into(), items, partial: false, batch: Some(batch) }).await
    }

    /// The general form of the other adds.
    pub async fn add_items(&self, add: Add) -> Result<Vec<Added>> {
        let count = add.items.len();
        match self.connection.send(Request::Add(add)).await?.await? {
            Reply::Added(added) if added.len() == count => Ok(added),
            _ => Err(Error::unexpected_reply()),
        }
    }

    /// Locks items, or says why there are none. It is safe to drop, as in a `select!`.
    pub async fn lock(&self, lock: Lock) -> Result<Locked> {
        locked(self.connection.send(Request::Lock(lock)).await?.await?)
    }

    /// As [`lock`](Self::lock), but the wait ends early once `stop` finishes. Items that were
    /// granted in that same moment are returned, and are the caller's to settle.
    pub async fn lock_until(&self, lock: Lock, stop: impl Future<Output = ()>) -> Result<Locked> {
        let mut answer = self.connection.send(Request::Lock(lock)).await?;
        tokio::select! {
            biased;
            reply = &mut answer => return locked(reply?),
            () = stop => answer.stop_waiting(),
        }
        locked(answer.await?)
    }

    /// Acts on any number of locks, and can lock the next items in the same round trip.
    pub async fn settle(&self, settle: Settle) -> Result<Settled> {
        let count = settle.items.len();
        match self.connection.send(Request::Settle(settle)).await?.await? {
            Reply::Settled(settled) if settled.items.len() == count => Ok(settled),
            _ => Err(Error::unexpected_reply()),
        }
    }

    /// Completes an item as `ok`, with no result.
    pub async fn complete(&self, token: Token) -> Result<Receipt> {
        self.act(token, Action::complete()).await
    }

    pub async fn complete_with(&self, token: Token, completion: Completion) -> Result<Receipt> {
        self.act(token, Action::Complete(completion)).await
    }

    /// Completes many items; each succeeds or is refused on its own.
    pub async fn complete_many(
        &self,
        tokens: impl IntoIterator<Item = Token>,
    ) -> Result<Vec<Result<Receipt, Refusal>>> {
        let items = tokens.into_iter().map(|token| (token, Action::complete())).collect();
        Ok(self.settle(Settle { items, next: None }).await?.items)
    }

    /// Fails an item. The receipt says whether and when it returns.
    pub async fn fail(&self, token: Token, failure: Failure) -> Result<Receipt> {
        self.act(token, Action::Fail(failure)).await
    }

    /// Puts an item off until a time, or for a span, without using an attempt.
    pub async fn defer(&self, token: Token, until: impl Into<When>) -> Result<Receipt> {
        self.act(token, Action::Defer(until.into())).await
    }

    /// Gives an item back, to its old place, without using an attempt.
    pub async fn release(&self, token: Token) -> Result<Receipt> {
        self.act(token, Action::Release).await
    }

    /// Starts a new lease from now; as long as the last one if `lease` is absent.
    pub async fn extend(&self, token: Token, lease: Option<Span>) -> Result<Receipt> {
        self.act(token, Action::Extend(lease)).await
    }

    /// Changes a locked item's status, data, tags or priority.
    pub async fn update(&self, token: Token, update: Update) -> Result<Receipt> {
        self.act(token, Action::Update(Box::new(update))).await
    }

    /// Begins the attempt of a [reservation](Lock::reserve). Do no work before it is answered.
    pub async fn start(&self, token: Token) -> Result<Receipt> {
        self.act(token, Action::Start).await
    }

    /// Adds reports, signals and files to the attempt, which goes on.
    pub async fn attach(&self, token: Token, attachments: Attachments) -> Result<Receipt> {
        self.act(token, Action::Attach(Box::new(attachments))).await
    }

    /// Ends a lock in any way that a worker's handler can, such as [`Outcome::ask_approval`].
    pub async fn conclude(&self, token: Token, outcome: impl Into<Outcome>) -> Result<Receipt> {
        let outcome: Outcome = outcome.into();
        self.act(token, outcome.into()).await
    }

    pub(crate) async fn act(&self, token: Token, action: Action) -> Result<Receipt> {
        let settled = self.settle(Settle { items: vec![(token, action)], next: None }).await?;
        Ok(only(settled.items)??)
    }

    /// Performs one of the operations in [`admin`](crate::admin).
    pub async fn call<O: Operation>(&self, operation: O) -> Result<O::Reply> {
        let json = serde_json::to_string(&operation)
            .map_err(|error| Refusal::invalid(error.to_string()))?;
        serde_json::from_str(&self.call_json(O::NAME, json).await?).map_err(|error| {
            Error::Unanswered(format!("the reply to {} cannot be read: {error}", O::NAME))
        })
    }

    /// As [`call`](Self::call), by the operation's name and with JSON both ways.
    pub async fn call_json(&self, name: &str, json: String) -> Result<String> {
        let request = Request::Admin(AdminCall { name: name.into(), json });
        match self.connection.send(request).await?.await? {
            Reply::Admin(json) => Ok(json),
            _ => Err(Error::unexpected_reply()),
        }
    }

    /// A loop that locks items of `queue` and hands each to a handler.
    pub fn worker(&self, queue: impl Into<String>) -> Worker {
        Worker::new(self.patient(), queue.into())
    }

    /// A clone whose calls wait for a cluster's majority as they wait out any outage, and do not fail
    /// with `no_majority` at once. Workers and runs use one.
    #[must_use]
    pub fn patient(&self) -> Self {
        Self { connection: self.connection.patient() }
    }

    /// Ends all waits, lets calls under way finish, and closes the connection for every clone.
    /// Locks outlive it. Dropping the last clone does the same in the background.
    pub async fn close(&self) {
        self.connection.close().await;
    }
}

fn only<T>(mut answers: Vec<T>) -> Result<T> {
    answers.pop().ok_or_else(Error::unexpected_reply)
}

fn locked(reply: Reply) -> Result<Locked> {
    match reply {
        Reply::Locked(locked) => Ok(locked),
        _ => Err(Error::unexpected_reply()),
    }
}
