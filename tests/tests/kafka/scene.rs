//! A mock cluster with the topic `t`, and a broker with the queue `q` and the connection `main`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use botq_client::Client;
use botq_protocol::admin::*;
use botq_protocol::{Lock, LockedItem};
use botq_tests::{Broker, Finished, Home, Setup, csv_rows, eventually_some};
use serde_json::{Value, json};

/// One of the scripts in `tests/kafka`. Dropping it ends it.
pub struct Script {
    process: Child,
    /// Its first line.
    pub greeting: Value,
}

impl Script {
    pub fn start(name: &str, argument: Value) -> Self {
        let path = format!("{}/kafka/{name}.py", env!("CARGO_MANIFEST_DIR"));
        let mut command = Command::new("python3");
        command.args([path, argument.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut script = Self { process: command.spawn().expect("python3"), greeting: Value::Null };
        script.greeting = script.answer();
        script
    }

    fn answer(&mut self) -> Value {
        let mut line = String::new();
        BufReader::new(self.process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the script's answer; is confluent-kafka installed?")
    }

    pub fn call(&mut self, call: Value) -> Value {
        let line = format!("{call}\n");
        self.process.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
        self.answer()
    }

    pub fn addresses(&self) -> &str {
        self.greeting.as_str().unwrap()
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

pub struct Scene {
    pub broker: Broker,
    pub admin: Client,
    pub kafka: Script,
    pub files: Home,
}

impl Scene {
    /// With one Kafka broker, and one partition.
    pub async fn start() -> Self {
        Self::with(1, 1, json!({})).await
    }

    pub async fn with(brokers: u32, partitions: u32, settings: Value) -> Self {
        let (mut kafka, files) = (Script::start("cluster", json!(brokers)), Home::default());
        kafka.call(json!(["create", "t", partitions]));
        let table = format!("[kafka.main]\nbrokers = '{}'\n", kafka.addresses());
        let setup = Setup::default().argument("--config").argument(files.write("botq.toml", table));
        let broker = setup.start().await;
        broker.create_queue("q", settings).await;
        Self { admin: broker.admin().await, broker, kafka, files }
    }

    pub fn produce(&mut self, records: Value) {
        self.kafka.call(json!(["produce", "t", records, {}]));
    }

    /// Into partition 0.
    pub fn produce_values(&mut self, values: &[&str]) {
        self.produce(values.iter().map(|value| json!({"value": value})).collect());
    }

    /// Reads `t` into `q`, unless `changes` say otherwise.
    pub async fn save(&self, name: &str, changes: Value) -> Source {
        let mut source = json!({"connection": "main", "topic": "t", "queue": "q"});
        source.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let source = serde_json::from_value(source).unwrap();
        self.admin.call(SaveSource { name: name.into(), source, dry_run: false }).await.unwrap()
    }

    pub async fn source(&self, name: &str) -> Source {
        self.admin.call(GetSource { name: name.into() }).await.unwrap()
    }

    /// An error that `test` does not wait for fails the test at once.
    pub async fn until(&self, name: &str, what: &str, test: impl Fn(&Source) -> bool) -> Source {
        let look = async || {
            let source = self.source(name).await;
            assert!(
                test(&source) || source.error.is_none(),
                "while waiting for {what}: {source:#?}"
            );
            Some(source).filter(&test)
        };
        eventually_some(what, look).await
    }

    /// Waits until the source has no lag and `added` items, and no more.
    pub async fn caught_up(&self, name: &str, added: u64) -> Source {
        let is_done = |it: &Source| it.lag == Some(0) && it.records.added >= added;
        let source = self.until(name, &format!("{added} records"), is_done).await;
        assert_eq!(source.records.added, added);
        source
    }

    /// Gives the message.
    pub async fn fails(&self, name: &str, code: SourceFault) -> String {
        let source = self.until(name, "an error", |it| it.status == SourceStatus::Error).await;
        let error = source.error.unwrap();
        assert_eq!(error.code, code, "{}", error.message);
        error.message
    }

    /// `botq admin`, with arguments that hold no spaces.
    pub async fn run(&self, command: &str) -> Finished {
        self.broker.run(["admin"].into_iter().chain(command.split(' '))).await
    }

    /// The type, queue, subject, code and message of each row of the log `queue_errors`.
    pub async fn logged_errors(&self) -> Vec<[String; 5]> {
        let (log, mut text) = (ExportLog { log: "queue_errors".into(), bom: false }, Vec::new());
        self.admin.export(log, &mut text).await.unwrap();
        let columns = ["type", "queue", "subject", "code", "message"];
        let cells = |row: &Value| columns.map(|name| row[name].as_str().unwrap().to_owned());
        csv_rows(&text).iter().map(cells).collect()
    }

    pub async fn items(&self, filter: Value) -> Vec<ItemInfo> {
        let filter: Filter = serde_json::from_value(filter).unwrap();
        let (mut items, mut next) = (Vec::new(), Some(None));
        while let Some(cursor) = next {
            let (queue, filter, limit) = ("q".into(), filter.clone(), Some(10_000));
            let list = ListItems { queue, filter, limit, cursor, ..Default::default() };
            let page = self.admin.call(list).await.unwrap();
            items.extend(page.items);
            next = page.next.map(Some);
        }
        items
    }

    /// The data of a source's items.
    pub async fn values(&self, source: &str) -> Vec<String> {
        let items = self.items(json!({"source": source})).await;
        items
            .iter()
            .map(|item| String::from_utf8(item.data_bytes().unwrap().into()).unwrap())
            .collect()
    }

    /// Completes up to `most` items.
    pub async fn work(&self, most: u32) -> Vec<LockedItem> {
        let items = self.admin.lock(Lock::new("q").max(most)).await.unwrap().items;
        if !items.is_empty() {
            self.admin.complete_many(items.iter().map(|item| item.token)).await.unwrap();
        }
        items
    }
}
