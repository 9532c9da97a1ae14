//! botq, through its public client.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use botq_client::{Client, Config};
use botq_protocol::admin::{Filter, GetStatus, ListItems, PutQueue, Role, StartImport};
use botq_protocol::{
    Action, Added, Failure, Lock, NewItem, Priority, Settle, Span, State, Token, limits,
};
use bytes::Bytes;

use super::{Address, Driver, Taken};
use crate::items::{self, Items, Outcome, Style};

pub const RARE_TAG: &str = "rare";
const REGIONS: [&str; 4] = ["region:north", "region:east", "region:south", "region:west"];
const KINDS: [&str; 3] = ["invoice", "order", "claim"];
/// Short, so that failed and deferred items return within the measurement.
const SETBACK: Span = Span::millis(50);

pub struct Botq(Client);

impl Botq {
    pub fn client(&self) -> &Client {
        &self.0
    }

    pub async fn take(&self, lock: Lock) -> Result<Vec<Taken<Token>>> {
        let items = self.0.lock(lock).await?.items.into_iter();
        Ok(items.map(|item| Taken { id: item.id, body: item.data, handle: item.token }).collect())
    }

    pub async fn act(&self, items: Vec<(Token, Action)>) -> Result<()> {
        let receipts = self.0.settle(Settle { items, next: None }).await?.items;
        Ok(receipts.into_iter().try_for_each(|receipt| receipt.map(drop))?)
    }

    /// Gives the number of items added.
    pub async fn import(&self, queue: &str, file: std::fs::File) -> Result<u64> {
        let start =
            StartImport { queue: queue.into(), name: "bench.csv".into(), ..Default::default() };
        Ok(self.0.import(start, tokio::fs::File::from_std(file)).await?.rows.added)
    }

    pub async fn waiting_locks(&self) -> Result<u64> {
        Ok(self.0.call(GetStatus {}).await?.waiting_locks)
    }

    /// Completes what an interrupted run left pending, but refuses a queue that holds real work.
    async fn clear_leftovers(&self, queue: &str) -> Result<()> {
        let refusal = || format!("the queue {queue:?} holds real work; give another --queue");
        for state in [State::Pending, State::Deferred, State::Locked] {
            let filter = Filter::default().with("state", state.to_string())?;
            let list = ListItems { queue: queue.into(), filter, ..Default::default() };
            for item in self.0.call(list).await?.items {
                ensure!(items::is_made_here(&item.data_bytes()?), refusal());
            }
        }
        loop {
            let taken = self.take(Lock::new(queue).max(limits::ITEMS_PER_CALL as u32)).await?;
            if taken.is_empty() {
                return Ok(());
            }
            let ours = taken.iter().all(|item| items::is_made_here(&item.body));
            let action = if ours { Action::complete() } else { Action::Release };
            self.act(taken.iter().map(|item| (item.handle, action.clone())).collect()).await?;
            ensure!(ours, refusal());
        }
    }
}

impl Driver for Botq {
    type Handle = Token;

    const TAKES_SETBACKS: bool = true;

    async fn connect(address: &Address, tasks: usize) -> Result<Vec<Self>> {
        let config = match address {
            Address::Environment => Config::from_env_as(Role::Admin)?,
            Address::Local { port, token } => {
                Config::new(format!("botq://127.0.0.1:{port}")).token(token)
            }
        };
        let client = Client::connect(config.outage_patience(Duration::from_secs(30))).await?;
        Ok(std::iter::repeat_n(client, tasks).map(Self).collect())
    }

    async fn create(&mut self, queue: &str, items: &Items) -> Result<()> {
        let mut put = PutQueue { queue: queue.into(), ..PutQueue::default() };
        let found = self.0.call(put.clone()).await?;
        ensure!(!found.paused, "the queue {queue:?} is paused; resume it, or give another --queue");
        if found.counts.open() > 0 {
            self.clear_leftovers(queue).await?;
        }
        if items.style == Style::Mixed {
            put.settings.insert("backoff".into(), SETBACK.to_string().into());
            self.0.call(put).await?;
        }
        Ok(())
    }

    async fn add(&mut self, queue: &str, items: &Items, numbers: &[u64]) -> Result<Vec<u64>> {
        // One allocation holds all the bodies.
        let mut bodies = Vec::with_capacity(numbers.iter().map(|&one| items.length(one)).sum());
        numbers.iter().for_each(|&number| items.write_body(number, &mut bodies));
        let mut bodies = Bytes::from(bodies);
        let mut make =
            |&number: &u64| new_item(items, number, bodies.split_to(items.length(number)));
        let answers = match numbers {
            [only] => vec![self.0.add(queue, make(only)).await?],
            many => self.0.add_many(queue, many.iter().map(make).collect()).await?,
        };
        let id = |answer| match answer {
            Added::Added(id) => Ok(id),
            other => bail!("a new item was answered with {other:?}"),
        };
        answers.into_iter().map(id).collect()
    }

    async fn lock(&mut self, queue: &str, max: usize, wait: Duration) -> Result<Vec<Taken<Token>>> {
        self.take(Lock::new(queue).max(max as u32).wait(wait)).await
    }

    async fn settle(&mut self, _: &str, locks: Vec<(Token, Outcome)>) -> Result<()> {
        let action = |outcome| match outcome {
            Outcome::Complete => Action::complete(),
            Outcome::Fail => {
                Action::Fail(Failure { reason: "planned".into(), ..Failure::default() })
            }
            Outcome::Defer => Action::Defer(SETBACK.into()),
        };
        self.act(locks.into_iter().map(|(token, outcome)| (token, action(outcome))).collect()).await
    }
}

fn new_item(items: &Items, number: u64, body: Bytes) -> NewItem {
    let item = NewItem::new(body);
    let pick = |choices: usize| items.dice(number) as usize % choices;
    let region = || REGIONS[pick(REGIONS.len())];
    let keyed =
        |item: NewItem| item.key(items.key(number)).tag(region()).tag(KINDS[pick(KINDS.len())]);
    match items.style {
        Style::Plain => item,
        Style::Keyed => keyed(item),
        Style::Grouped { .. } => keyed(item).group(items.key(items.group(number).unwrap_or(0))),
        Style::Mixed => item.priority(Priority::ALL[pick(Priority::ALL.len())]),
        Style::Tagged { .. } if items.is_rare(number) => item.tag(region()).tag(RARE_TAG),
        Style::Tagged { .. } => item.tag(region()),
    }
}
