//! Adders and workers that go on, resending, while the broker is crashed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use botq_client::Client;
use botq_protocol::{Code, Span};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;
use tokio::task::JoinSet;

use crate::{Broker, Ledger, eventually};

const SMALL_ITEM: usize = 100;
const LARGE_ITEM: usize = 100_000;
/// More than a memtable. Three of these rounds fill a journal.
const HEAVY_ROUND_BYTES: u64 = 22 * 1024 * 1024;
/// The first three rounds are heavy, and then these.
const HEAVY_EVERY: u64 = 8;
/// In between, items wait through several crashes.
const AUDIT_EVERY: u64 = 10;

/// The number in the environment variable `name`, or else `usual`.
pub fn count(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().expect("a whole number"))
}

/// Follows `BOTQ_SEED`.
pub fn seeded() -> StdRng {
    StdRng::seed_from_u64(count("BOTQ_SEED", 1))
}

/// Three adders and three workers, each on a connection of its own.
pub struct Load {
    ledger: Arc<Ledger>,
    item_bytes: Arc<AtomicUsize>,
    is_stopping: Arc<AtomicBool>,
    tasks: JoinSet<()>,
}

impl Load {
    pub async fn start(broker: &Broker, ledger: &Arc<Ledger>) -> Self {
        Self::with(async || broker.client().await, ledger).await
    }

    pub async fn with(connect: impl AsyncFn() -> Client, ledger: &Arc<Ledger>) -> Self {
        let item_bytes = Arc::new(AtomicUsize::new(SMALL_ITEM));
        let mut load = Self {
            ledger: ledger.clone(),
            item_bytes,
            is_stopping: Arc::default(),
            tasks: JoinSet::new(),
        };
        // The adders outrun the workers, so that there is a backlog to lose.
        for (is_adder, size) in
            [(true, 1), (true, 3), (true, 12), (false, 1), (false, 2), (false, 8)]
        {
            let (client, ledger) = (connect().await, ledger.clone());
            let (item_bytes, is_stopping) = (load.item_bytes.clone(), load.is_stopping.clone());
            load.tasks.spawn(async move {
                while !is_stopping.load(Relaxed) {
                    let outcome: Result<(), Code> = match is_adder {
                        true => ledger.add(&client, size.into(), item_bytes.load(Relaxed)).await,
                        false => ledger.work(&client, size, Span(20)).await.map(drop),
                    };
                    if outcome.is_err() {
                        tokio::time::sleep(Duration::from_millis(20)).await;
                    }
                }
            });
        }
        load
    }

    async fn until(&mut self, is_enough: impl Fn(&Ledger) -> bool) {
        eventually("the broker writes on", async || {
            self.tasks.try_join_next().transpose().expect("every reply fits the ledger");
            is_enough(&self.ledger)
        })
        .await;
    }

    /// Waits for so many more acknowledgements.
    pub async fn run_for(&mut self, replies: u64) {
        let goal = self.ledger.replies() + replies;
        self.until(|ledger| ledger.replies() >= goal).await;
    }

    /// Changes to large items, and waits for so many more bytes of them.
    pub async fn run_heavily_for(&mut self, bytes: u64) {
        self.item_bytes.store(LARGE_ITEM, Relaxed);
        let goal = self.ledger.bytes() + bytes;
        self.until(|ledger| ledger.bytes() >= goal).await;
    }

    /// Waits for the answer to every call under way.
    pub async fn stop(self) {
        self.is_stopping.store(true, Relaxed);
        self.tasks.join_all().await;
    }
}

/// Calls `crash` under load so many times. Each time the broker must start by itself, write on, and
/// have all that it acknowledged. `crash` must leave it dead.
pub async fn survive(broker: &mut Broker, crashes: u64, mut crash: impl FnMut(&mut Broker)) {
    broker.create_queue(Ledger::QUEUE, json!({})).await;
    let (ledger, mut random) = (Arc::new(Ledger::default()), seeded());
    let mut load = Load::start(broker, &ledger).await;
    for round in 1..=crashes {
        load.run_for(random.random_range(10..100)).await;
        if round <= 3 || round % HEAVY_EVERY == 0 {
            load.run_heavily_for(HEAVY_ROUND_BYTES).await;
        }
        crash(broker);
        load.item_bytes.store(SMALL_ITEM, Relaxed);
        broker.restart().await;
        if round % AUDIT_EVERY == 0 && round < crashes {
            load.stop().await;
            ledger.audit(broker).await;
            load = Load::start(broker, &ledger).await;
        }
    }
    load.run_for(10).await;
    load.stop().await;
    ledger.audit(broker).await;

    let counts = broker.queue(Ledger::QUEUE).await.counts;
    broker.kill();
    let data = broker.data().to_string_lossy();
    let recount = broker.run(["admin", "verify", &data, "--json"]).await.succeeded().json();
    assert_eq!(recount["counts"], json!(counts));
    let torn = broker.log().matches("trimming an unfinished commit").count();
    let (replies, items, megabytes) =
        (ledger.replies(), ledger.items(), ledger.bytes() / 1_000_000);
    println!(
        "{crashes} crashes, {torn} torn commits; {replies} replies, {items} items, {megabytes} MB"
    );
}
