//! Every workload, briefly, against a real broker.

use std::env::consts::EXE_SUFFIX;
use std::path::Path;
use std::process::Output;

use botq::{Broker, Options};
use botq_client::admin::{Counts, GetQueue, GetStatus, ListMonitors, ListRules, PutQueue, Role};
use botq_client::{Client, Config, Lock, NewItem};
use serde_json::Value;
use tempfile::TempDir;
use tokio::process::Command;

const BENCH: &str = env!("CARGO_BIN_EXE_botq-bench");

struct Fixture {
    broker: Broker,
    client: Client,
    _data: TempDir,
}

impl Fixture {
    /// A broker with an empty queue `q`.
    async fn start() -> Self {
        let data = TempDir::new().expect("a folder");
        let broker = Broker::start(Options::new(data.path())).await.expect("a broker");
        let config = Config::new(format!("botq://{}", broker.address()));
        let client = Client::connect(config.token(broker.token(Role::Admin))).await;
        let client = client.expect("a connection");
        client.call(PutQueue { queue: "q".into(), ..Default::default() }).await.expect("a queue");
        Self { broker, client, _data: data }
    }

    async fn run(&self, arguments: &str) -> Output {
        let mut command = Command::new(BENCH);
        command.args("run --json --seconds 0.2 --queue q".split(' ')).args(arguments.split(' '));
        command.env("BOTQ_URL", format!("botq://{}", self.broker.address()));
        command.env("BOTQ_TOKEN", self.broker.token(Role::Admin));
        command.output().await.expect("the load generator")
    }

    async fn counts(&self) -> Counts {
        self.client.call(GetQueue { queue: "q".into() }).await.expect("the queue").counts
    }
}

fn compare(arguments: &str, scratch: &TempDir) -> Command {
    let botq = Path::new(BENCH).with_file_name(format!("examples/botq-to-compare{EXE_SUFFIX}"));
    let mut command = Command::new(BENCH);
    command.args(["compare", "--json"]).args(arguments.split(' '));
    command.arg("--botq").arg(botq).arg("--scratch").arg(scratch.path());
    command
}

/// The JSON lines of a successful run, which are one for each of `workloads`.
fn rows(output: &Output, workloads: &str) -> Vec<Value> {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let rows = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let rows: Vec<Value> = rows.collect::<Result<_, _>>().expect("JSON");
    let names: Vec<_> = rows.iter().filter_map(|row| row["workload"].as_str()).collect();
    assert_eq!(names.join(","), workloads);
    for row in &rows {
        assert_eq!(row["system"], "botq");
        for figure in ["items", "items_per_second", "p50_us", "p99_us"] {
            assert!(row[figure].is_number(), "{figure} in {row}");
        }
    }
    rows
}

#[tokio::test]
async fn the_items_reported_are_those_that_the_broker_completed() {
    let fixture = Fixture::start().await;
    // `keyed` comes twice, to show that its keys do not clash with those already kept.
    let workloads = "batch,keyed,keyed,fleet,shared,solo,paced,backlog";
    let output = fixture.run(&format!("--workload {workloads} --items 3000 --rate 500")).await;
    let completed = rows(&output, workloads).iter().filter_map(|row| row["items"].as_u64()).sum();
    assert_eq!(fixture.counts().await, Counts { completed, ..Counts::default() });
}

#[tokio::test]
async fn groups_come_out_in_order_and_are_set_beside_keyed() {
    let fixture = Fixture::start().await;
    let output = fixture.run("--workload grouped --items 3000").await;
    let row = &rows(&output, "grouped")[0];
    assert!(row["groups"] == 300 && row["ratio_to_keyed"].is_number(), "{row}");
    assert_eq!(fixture.counts().await, Counts { completed: 3000, ..Counts::default() });
}

#[tokio::test]
async fn an_import_is_measured_and_then_drained() {
    let fixture = Fixture::start().await;
    let output = fixture.run("--workload import,import --items 3000").await;
    assert_eq!(rows(&output, "import,import")[1]["items"], 3000);
    let queue = fixture.client.call(GetQueue { queue: "q-import-1".into() }).await.unwrap();
    assert_eq!(queue.counts, Counts { completed: 6000, ..Counts::default() });
}

#[tokio::test]
async fn the_workloads_of_tags_and_many_queues_leave_nothing_open() {
    let fixture = Fixture::start().await;
    let output = fixture.run("--workload mixed,tagged,idle --items 30").await;
    let rows = rows(&output, "mixed,tagged,idle");
    assert!(rows[1]["p99_ratio_to_plain"].is_number());
    assert_eq!(rows[2]["items"], 30);
    let status = fixture.client.call(GetStatus {}).await.unwrap();
    assert_eq!((status.queues, status.counts.open()), (1 + 100 + 30, 0));
    assert_eq!(rows[0]["items"], status.counts.completed - 30 - 30);
}

#[tokio::test]
async fn browse_times_an_operator_on_a_queue_that_grows() {
    let fixture = Fixture::start().await;
    let rows = rows(&fixture.run("--workload browse --items 11000").await, "browse");
    for ratio in ["list_pending", "key", "statistics", "batch_beside_search"] {
        assert!(rows[0][format!("{ratio}_ratio")].is_number(), "{ratio} in {}", rows[0]);
    }
    assert_eq!(fixture.counts().await, Counts { completed: 11_000, ..Counts::default() });
}

#[tokio::test]
async fn supervised_gives_its_ratio_and_leaves_no_rule_or_monitor() {
    let fixture = Fixture::start().await;
    let rows = rows(&fixture.run("--workload supervised").await, "supervised");
    assert!(rows[0]["ratio_to_plain"].is_number(), "{}", rows[0]);
    assert!(fixture.client.call(ListRules::default()).await.unwrap().rules.is_empty());
    assert!(fixture.client.call(ListMonitors::default()).await.unwrap().monitors.is_empty());
}

#[tokio::test]
async fn leftovers_of_an_interrupted_run_are_cleared_and_not_counted() {
    let fixture = Fixture::start().await;
    fixture.client.add("q", NewItem::new(format!("bench{}", "a".repeat(251)))).await.unwrap();
    let rows = rows(&fixture.run("--workload backlog --items 10").await, "backlog");
    assert_eq!(rows[0]["items"], 10);
    assert_eq!(fixture.counts().await, Counts { completed: 11, ..Counts::default() });
}

#[tokio::test]
async fn a_queue_with_real_work_is_left_alone() {
    let fixture = Fixture::start().await;
    fixture.client.add("q", NewItem::new("an invoice")).await.unwrap();
    let output = fixture.run("--workload batch").await;
    assert!(!output.status.success() && output.stdout.is_empty());
    assert!(String::from_utf8_lossy(&output.stderr).contains("give another --queue"));
    assert_eq!(fixture.counts().await, Counts { pending: 1, ..Counts::default() });
    assert_eq!(fixture.client.lock(Lock::new("q")).await.unwrap().items[0].attempt, 1);
}

#[tokio::test]
async fn compare_measures_the_http_api() {
    let scratch = TempDir::new().unwrap();
    let mut command = compare("--systems http --workload batch --seconds 0.2", &scratch);
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let row: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(row["system"] == "http" && row["items"].as_u64() >= Some(256), "{row}");
}

#[tokio::test]
async fn compare_sets_three_replicas_beside_one_node_and_times_a_failover() {
    let scratch = TempDir::new().unwrap();
    let line = "--systems botq,replicas --workload batch,failover --seconds 0.2 --items 3000";
    let output = compare(line, &scratch).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let rows = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let rows: Vec<Value> = rows.collect::<Result<_, _>>().unwrap();
    assert!(rows[1]["system"] == "replicas" && rows[1]["ratio_to_one_node"].is_number());
    assert!(rows[2]["failover_seconds"].is_number() && rows[2]["items"] == 3000, "{rows:?}");
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn compare_restarts_its_broker_names_missing_peers_and_cleans_up() {
    let scratch = TempDir::new().unwrap();
    let mut command = compare("--workload batch,backlog --seconds 0.2 --items 3000", &scratch);
    command.args(["--finished", "5000", "--interval", "0.1"]);
    let output = command.env("PATH", scratch.path()).output().await.unwrap();

    let rows = rows(&output, "batch,backlog");
    assert!(rows[0]["ratio_to_fresh"].is_number() && rows[0]["interval_rates"][1].is_number());
    assert!(rows[1]["restart_seconds"].is_number() && rows[1]["items"] == 3000);
    let notes = String::from_utf8_lossy(&output.stderr);
    for peer in ["redis-server", "beanstalkd", "nats-server", "postgres"] {
        assert!(notes.contains(&format!("`{peer}` was not found")), "{notes}");
    }
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}
