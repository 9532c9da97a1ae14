use botq_protocol::{FailureKind, NewItem, Priority, Span, State, limits};
use botq_tests::{Broker, eventually};
use serde_json::json;

use crate::{add, admin, broker_with_items, broker_with_jobs, item, worker};

async fn drain(broker: &Broker, script: &str) {
    worker(broker, "--drain", script).wait().await.succeeded();
}

async fn result(broker: &Broker, id: u64) -> Option<Vec<u8>> {
    let item = item(broker, id).await;
    assert_eq!(item.state, State::Completed, "{:?}", item.last_failure);
    item.result_bytes().unwrap().map(Vec::from)
}

async fn failure(broker: &Broker, id: u64) -> (FailureKind, String) {
    let item = item(broker, id).await;
    assert_eq!(item.state, State::Failed);
    item.last_failure.map(|failure| (failure.kind, failure.reason)).unwrap()
}

async fn file_appears(broker: &Broker, name: &str) {
    eventually("the program writes its file", async || broker.home().read(name).ends_with('\n'))
        .await;
}

/// Whether the process whose id is in the file `name` runs, and is no mere zombie.
fn is_alive(broker: &Broker, name: &str) -> bool {
    let id = broker.home().read(name);
    let ps = std::process::Command::new("ps").args(["-o", "state=", "-p", id.trim()]).output();
    !matches!(ps.unwrap().stdout.trim_ascii(), [] | [b'Z', ..])
}

#[tokio::test]
async fn the_exit_code_decides_the_outcome_and_drain_awaits_retries() {
    let broker = broker_with_jobs(json!({"attempts": 2, "backoff": "300ms"})).await;
    let scripts = [
        r#"echo '{"total": 1.50}'"#,
        "echo no such customer >&2; exit 65",
        "echo attempt $BOTQ_ATTEMPT broke >&2; exit 1",
        r#"[ $BOTQ_ATTEMPT = 2 ] || { echo flaky >&2; exit 1; }; echo "after $BOTQ_LAST_FAILURE""#,
        "kill -9 $$",
        "true",
    ];
    add(&broker, scripts.map(NewItem::new)).await;
    add(&broker, [NewItem::new("true").defer(Span::days(1))]).await;

    let summary = worker(&broker, "--drain --json", r#"eval "$(cat)""#).wait().await.succeeded();

    assert_eq!(["completed", "failed", "retried"].map(|name| summary.json()[name] == 3), [true; 3]);
    assert_eq!(item(&broker, 1).await.result.unwrap().get(), r#"{"total": 1.50}"#);
    assert_eq!(failure(&broker, 2).await, (FailureKind::Business, "no such customer".into()));
    assert_eq!(item(&broker, 2).await.attempt, 1);
    assert_eq!(failure(&broker, 3).await, (FailureKind::System, "attempt 2 broke".into()));
    assert_eq!(result(&broker, 4).await.unwrap(), b"after flaky\n");
    assert!(failure(&broker, 5).await.1.contains("SIGKILL"));
    assert_eq!(result(&broker, 6).await, None);
    assert_eq!(item(&broker, 7).await.state, State::Deferred);
}

#[tokio::test]
async fn the_rest_of_the_item_is_in_variables() {
    let full = NewItem::new("").key("$(a) b").tag("x;y").header("h", "1").priority(Priority::High);
    let unfit = NewItem::new("").key("a\0b").header("h", "\u{1}".repeat(60_000));
    let broker = broker_with_items([full, NewItem::new(""), unfit]).await;
    let script = r#"printf '%s|' "$BOTQ_QUEUE" "$BOTQ_ID" "${BOTQ_KEY-unset}" "$BOTQ_PRIORITY" \
        "$BOTQ_TAGS" "${BOTQ_HEADERS-unset}" ${#BOTQ_LOCK_TOKEN}"#;
    let mut command = broker.command(["work", "jobs", "--drain", "--", "sh", "-c", script]);
    let run = botq_tests::Process::run(command.env("BOTQ_KEY", "inherited")).await.succeeded();

    let expected = [
        r#"jobs|1|$(a) b|high|["x;y"]|{"h":"1"}|40|"#,
        "jobs|2|unset|normal|[]|{}|40|",
        "jobs|3|a\u{fffd}b|normal|[]|unset|40|",
    ];
    for (id, expected) in (1..).zip(expected) {
        assert_eq!(String::from_utf8(result(&broker, id).await.unwrap()).unwrap(), expected);
    }
    assert!(run.stderr.contains("BOTQ_KEY") && run.stderr.contains("BOTQ_HEADERS"), "{run:?}");
}

#[tokio::test]
async fn data_of_the_largest_size_passes_through_or_is_left_unread() {
    let data: Vec<u8> = (0..limits::DATA_BYTES).map(|index| (index % 251) as u8).collect();
    let broker = broker_with_items([NewItem::new(data.clone()), NewItem::new(data.clone())]).await;
    drain(&broker, "[ $BOTQ_ID = 2 ] || tee /dev/stderr").await;
    let list = admin(&broker, "item list jobs --state completed").await.succeeded();
    assert_eq!(list.stdout.lines().count(), 3, "{list:?}");
    assert!(result(&broker, 1).await.unwrap() == data);
    assert_eq!(result(&broker, 2).await, None);
}

#[tokio::test]
async fn too_much_stdout_is_a_failure_and_stderr_keeps_its_end() {
    let too_much = format!("head -c {} /dev/zero", limits::DATA_BYTES + 1);
    let noisy =
        r"head -c 1000000 /dev/zero | tr '\0' '\377' >&2; printf '\n\033[2Jthe end' >&2; exit 1";
    let broker = broker_with_items([NewItem::new(too_much), NewItem::new(noisy)]).await;
    let run = worker(&broker, "--drain", r#"eval "$(cat)""#).wait().await.succeeded();
    assert!(
        failure(&broker, 1).await.1.contains("8388609 bytes to stdout, above the limit of 8388608")
    );
    assert!(failure(&broker, 2).await.1.ends_with("\x1b[2Jthe end"));
    assert!(run.stderr.contains("the end") && !run.stderr.contains('\x1b'), "{run:?}");
}

#[tokio::test]
async fn a_process_left_running_does_not_hold_up_the_item() {
    let broker = broker_with_items([NewItem::new("")]).await;
    // The loop ends when the test's folder is removed.
    drain(&broker, "(while [ -d $HOME ]; do sleep 0.1; done) & echo done").await;
    assert_eq!(result(&broker, 1).await.unwrap(), b"done\n");
}

#[tokio::test]
async fn a_program_that_cannot_start_costs_no_attempt() {
    let broker = broker_with_items(["1", "2", "3"].map(NewItem::new)).await;
    broker.home().write("not-executable", "");
    for program in ["./missing", "./not-executable"] {
        broker.run(["work", "jobs", "--concurrency", "2", "--", program]).await.failed(9, program);
    }
    for id in 1..=3 {
        let item = item(&broker, id).await;
        assert_eq!((item.state, item.attempt), (State::Pending, 0));
    }
}

#[tokio::test]
async fn tags_narrow_the_work_and_programs_run_side_by_side() {
    let items = ["fast", "slow", "fast", "fast"].map(|tag| NewItem::new("").tag(tag));
    let broker = broker_with_items(items).await;
    let meet = "echo >> met; while [ $(wc -l < met) -lt 3 ]; do sleep 0.05; done";
    worker(&broker, "--drain --concurrency 3 --tags -slow", meet).wait().await.succeeded();
    assert_eq!(broker.queue("jobs").await.counts.completed, 3);
    assert_eq!(item(&broker, 2).await.state, State::Pending);
}

#[tokio::test]
async fn the_lease_is_renewed_while_the_program_runs() {
    let broker = broker_with_items([NewItem::new("")]).await;
    let script = "echo > started; until [ -e go ]; do sleep 0.05; done";
    let mut worker = worker(&broker, "--drain --lease 4s", script);
    file_appears(&broker, "started").await;
    let first_end = item(&broker, 1).await.lease_ends.unwrap();
    eventually("the first lease is over", async || botq_protocol::Time::now() > first_end).await;
    broker.home().write("go", "");
    worker.wait().await.succeeded();
    assert_eq!(item(&broker, 1).await.state, State::Completed);
}

#[tokio::test]
async fn a_lost_lock_ends_the_program_and_its_children() {
    let broker = broker_with_jobs(json!({"max_hold": "2s"})).await;
    add(&broker, [NewItem::new("")]).await;
    let mut worker =
        worker(&broker, "--lease 1s", "echo $$ > parent; sleep 200 & echo $! > child; wait");
    file_appears(&broker, "child").await;
    let both_gone = async || !is_alive(&broker, "parent") && !is_alive(&broker, "child");
    eventually("both are ended", both_gone).await;
    assert!(worker.is_running());
}

#[tokio::test]
async fn sigterm_finishes_the_running_item_and_takes_no_other() {
    let broker = broker_with_items(["1", "2"].map(NewItem::new)).await;
    let mut worker = worker(&broker, "", "echo > started; until [ -e go ]; do sleep 0.05; done");
    file_appears(&broker, "started").await;
    worker.terminate();
    eventually("it says that it stops", async || worker.stderr().contains("Stopping")).await;
    broker.home().write("go", "");
    worker.wait().await.succeeded();
    let counts = broker.queue("jobs").await.counts;
    assert_eq!((counts.completed, counts.pending), (1, 1));
}

#[tokio::test]
async fn a_second_signal_ends_the_program() {
    let broker = broker_with_items([NewItem::new("")]).await;
    let mut worker = worker(&broker, "", "sleep 200 & echo $! > child; wait");
    file_appears(&broker, "child").await;
    assert!(is_alive(&broker, "child"));
    worker.terminate();
    eventually("it says that it stops", async || worker.stderr().contains("Stopping")).await;
    worker.terminate();
    worker.wait().await.failed(1, "without waiting");
    eventually("the child is ended", async || !is_alive(&broker, "child")).await;
}

#[tokio::test]
async fn draining_a_paused_or_unknown_queue_is_an_error() {
    let broker = broker_with_items([NewItem::new("")]).await;
    admin(&broker, "queue pause jobs").await.succeeded();
    worker(&broker, "--drain", "true").wait().await.failed(5, "paused");
    broker.run(["work", "jbos", "--", "true"]).await.failed(4, "jobs");
    worker(&broker, "--lease 8d", "true").wait().await.failed(3, "7d");
}
