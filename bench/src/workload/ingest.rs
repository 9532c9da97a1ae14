//! A source reads a full topic of librdkafka's mock cluster into a queue, timed from its making until
//! its last record is on disk. Two consumers that store nothing read the same topic first.

use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use botq_kafka::{Address, Cluster};
use botq_protocol::admin::{GetSource, PutQueue, SaveSource, SourceDefinition};
use botq_protocol::{Action, Lock};
use hdrhistogram::Histogram;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::{BATCH, Job};
use crate::driver::{Botq, Driver};
use crate::report::Figures;

const TOPIC: &str = "bench";
const VALUE_BYTES: u64 = 256;
/// The mock keeps only the last 5 MB of a partition.
const RECORDS_PER_PARTITION: u64 = 16_000;
const ENDED: &str = "the mock cluster has ended; does the `python3` on PATH have confluent-kafka?";

struct Mock(Child);

impl Mock {
    fn start() -> Result<Self> {
        let mut command = Command::new("python3");
        command.args(["-P", "-c", include_str!("../../../tests/kafka/cluster.py"), "1"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        Ok(Self(command.spawn().context("cannot start `python3`")?))
    }

    async fn answer(&mut self) -> Result<Value> {
        let output = BufReader::new(self.0.stdout.as_mut().context(ENDED)?);
        Ok(output.lines().next_line().await?.context(ENDED)?.parse()?)
    }

    async fn call(&mut self, call: Value) -> Result<Value> {
        self.0.stdin.as_mut().context(ENDED)?.write_all(format!("{call}\n").as_bytes()).await?;
        self.answer().await
    }
}

pub async fn measure(mut job: Job<'_, '_>) -> Result<Figures> {
    let (total, queue) = (job.items_or(1_000_000), job.queue);
    let server =
        job.server.take().context("`ingest` configures its broker, so it needs `compare`")?;
    let (partitions, mut mock) = (total.div_ceil(RECORDS_PER_PARTITION), Mock::start()?);
    let broker = mock.answer().await?;
    mock.call(json!(["create", TOPIC, partitions])).await?;
    mock.call(json!(["fill", TOPIC, partitions, [0, total], VALUE_BYTES, {}])).await?;
    let plain =
        mock.call(json!(["consume", TOPIC, partitions, total])).await?.as_f64().context(ENDED)?;
    let bare = read_bare(broker.as_str().context(ENDED)?, partitions as u32, total).await?;

    let address = server.restart_with(&format!("[kafka.mock]\nbrokers = {broker}\n")).await?;
    let botq = Botq::connect(&address, 1).await?.remove(0);
    botq.client().call(PutQueue { queue: queue.into(), ..Default::default() }).await?;
    let (connection, topic, queue) = ("mock".into(), TOPIC.into(), queue.to_owned());
    let source =
        SourceDefinition { connection, topic, queue, max_waiting: total, ..Default::default() };
    let (start, mut latencies) = (Instant::now(), Histogram::<u64>::new(3)?);
    let mut source =
        botq.client().call(SaveSource { name: TOPIC.into(), source, dry_run: false }).await?;
    while source.records.added < total {
        ensure!(source.error.is_none() && source.retrying.is_none(), "it stopped: {source:?}");
        tokio::time::sleep(Duration::from_millis(10)).await;
        let asked = Instant::now();
        source = botq.client().call(GetSource { name: TOPIC.into() }).await?;
        latencies.record(asked.elapsed().as_micros() as u64)?;
    }
    let seconds = start.elapsed().as_secs_f64();

    let mut figures = Figures::new(total, seconds, &latencies);
    figures.set("plain_consumer_per_second", total as f64 / plain);
    figures.set("ratio_to_plain_consumer", plain / seconds);
    figures.set("bare_reader_per_second", total as f64 / bare);
    figures.set("peak_memory_mb", server.usage().map(|usage| usage.peak_memory_mb));
    drain(&botq, job.queue, total).await?;
    Ok(figures)
}

/// The seconds that the source's own fetching and unpacking take, with nothing after them.
async fn read_bare(broker: &str, partitions: u32, mut left: u64) -> Result<f64> {
    let (host, port) = broker.split_once(':').context(ENDED)?;
    let brokers = vec![Address { host: host.into(), port: port.parse()? }];
    let (start, cluster) = (Instant::now(), Cluster { brokers, tls: None, sasl: None });
    let link = cluster.connect_to_any(0).await?;
    let mut offsets = Vec::from_iter((0..partitions).map(|partition| (partition, 0)));
    while left > 0 {
        for fetched in link.fetch(TOPIC, &offsets).await? {
            let mut records = fetched.records?;
            while records.read()?.is_some() {
                left = left.saturating_sub(1);
            }
            offsets[fetched.partition as usize].1 = records.next_offset();
        }
    }
    Ok(start.elapsed().as_secs_f64())
}

/// Fails unless each record comes out once.
async fn drain(botq: &Botq, queue: &str, total: u64) -> Result<()> {
    let mut seen = vec![false; total as usize];
    while let taken @ [_, ..] = &botq.take(Lock::new(queue).max(BATCH as u32)).await?[..] {
        for item in taken {
            let number = serde_json::from_slice::<Value>(&item.body)?["n"].as_u64();
            let seen = number.and_then(|number| seen.get_mut(number as usize));
            let seen =
                seen.filter(|_| item.body.len() as u64 == VALUE_BYTES).context("wrong body")?;
            ensure!(!std::mem::replace(seen, true), "double: item {} repeats a record", item.id);
        }
        botq.act(taken.iter().map(|item| (item.handle, Action::complete())).collect()).await?;
    }
    ensure!(!seen.contains(&false), "loss: not every record came out");
    Ok(())
}
