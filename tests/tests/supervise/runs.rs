//! Runs that bots start and end themselves.

use botq_client::Failed;
use botq_protocol::admin::{
    EndRun, GetItem, GetRun, ListRuns, LogLevel, NewLogLine, ReadRunLog, RequestRuns, Role,
    RunCounts, RunState, StartRun, StopRun,
};
use botq_protocol::{Code, Completion, CompletionKind, EmptyReason, Failure, Lock, Span, limits};
use botq_tests::eventually;
use serde_json::json;

use crate::fleet::{Fleet, assert_details, refused};

#[tokio::test]
async fn the_broker_counts_across_a_crash_and_held_items_are_lost_at_the_end() {
    let mut fleet = Fleet::start("").await;
    fleet.json("queue update jobs --set stop_on_lost_locks=1").await;
    fleet.add(6).await;
    let ada = fleet.bot("ada").await;
    let run = ada.start_run(None).await.unwrap();
    let items = ada.lock(run.lock("jobs").max(5)).await.unwrap().items;
    let outside = ada.lock(Lock::new("jobs")).await.unwrap().items[0].token;
    ada.complete(items[0].token).await.unwrap();
    let warning = Completion { kind: CompletionKind::Warning, ..Completion::default() };
    ada.complete_with(items[1].token, warning).await.unwrap();
    fleet.broker.restart().await;
    for item in [&items[0], &items[2]] {
        ada.complete(item.token).await.unwrap();
    }
    ada.fail(items[3].token, Failure::default()).await.unwrap();
    let counts = RunCounts { ok: 2, warning: 1, failed: 1, lost: 0, held: 1 };
    assert_eq!(fleet.run(run.id()).await.counts, counts);

    for _sending in 0..2 {
        assert_eq!(
            run.fail("no disk").await.unwrap().counts,
            RunCounts { lost: 1, held: 0, ..counts }
        );
    }
    refused(ada.complete(items[4].token).await, Code::LockLost, "lost");
    refused(ada.lock(run.lock("jobs")).await, Code::WrongState, "is over");
    ada.complete(outside).await.unwrap();
    fleet.event("queue_stopped", 1).await;
    assert_details(&fleet.event("run_started", 1).await, json!({"bot": "ada"}));
    let details = json!({"bot": "ada", "result": "failure", "error": "no disk", "ok": 2, "warning": 1, "failed": 1});
    assert_details(&fleet.event("run_ended", 1).await, details);
}

#[tokio::test]
async fn each_attempt_leads_to_its_place_in_the_log() {
    let fleet = Fleet::start("").await;
    fleet.add(3).await;
    let script = "sleep 0.02; echo working on $BOTQ_ID in $BOTQ_RUN >&2";
    fleet
        .broker
        .run(["work", "jobs", "--run", "--drain", "--", "sh", "-c", script])
        .await
        .succeeded();
    let item = fleet.admin.call(GetItem { queue: "jobs".into(), id: 3 }).await.unwrap();
    let attempt = item.history.last().unwrap();
    let read = ReadRunLog { run: attempt.run.unwrap(), since: Some(attempt.at), cursor: None };
    let lines = fleet.admin.call(read).await.unwrap().lines;
    let texts: Vec<_> = lines.iter().map(|line| &*line.text).collect();
    // The item before can have logged in the millisecond in which this one was locked.
    assert!(
        texts.len() <= 4 && texts.ends_with(&["item 3: working on 3 in 1", "item 3: completed"]),
        "{texts:?}"
    );
    assert_eq!(fleet.command("run log 1 --follow --json").await.succeeded().json_lines().len(), 6);
    assert_eq!(fleet.json("run show 1").await["counts"]["ok"], 3);
}

#[tokio::test]
async fn logs_and_files_come_back_whole_and_are_bounded() {
    let mut fleet = Fleet::start("").await;
    let run = fleet.bot("ada").await.start_run(None).await.unwrap();
    let line = |number| NewLogLine { level: LogLevel::Info, text: format!("{number:0100}") };
    run.log_many((1..=4000).map(line).collect()).await.unwrap();
    let report: Vec<u8> = (0..2 * limits::PART_BYTES + 7).map(|at| (at % 251) as u8).collect();
    run.attach("report.bin", &b"replaced"[..]).await.unwrap();
    run.attach("report.bin", &report[..]).await.unwrap();
    refused(run.attach("../report", &b""[..]).await, Code::Invalid, "is a path");
    let long = NewLogLine { level: LogLevel::Info, text: "x".repeat(limits::TEXT_BYTES) };
    refused(run.log_many(vec![long; 1024]).await, Code::LimitExceeded, "the log's size");
    fleet.broker.restart().await;

    let lines = fleet.command("run log 1 --json").await.succeeded().json_lines();
    assert!(lines.iter().map(|line| line["line"].as_u64().unwrap()).eq(1..=4000));
    fleet.json("run file 1 report.bin --output copy").await;
    assert!(std::fs::read(fleet.broker.home().path().join("copy")).unwrap() == report);
}

#[tokio::test]
async fn a_silent_run_is_lost_and_in_time_deleted_while_a_beating_one_lives() {
    let fleet = Fleet::start("--run-timeout 4s --keep-runs 1s").await;
    fleet.add(1).await;
    let ada = fleet.bot("ada").await;
    let (alive, silent) = (ada.start_run(None).await.unwrap(), ada.start_run(None).await.unwrap());
    ada.lock(silent.lock("jobs")).await.unwrap();
    silent.log(LogLevel::Info, "last words").await.unwrap();
    drop(silent);
    assert_details(&fleet.event("run_lost", 1).await, json!({"run": 2, "lost": 1}));
    assert_eq!(fleet.broker.queue("jobs").await.counts.pending, 1);
    eventually("it is deleted", async || fleet.admin.call(GetRun { run: 2 }).await.is_err()).await;
    assert_eq!(fleet.run(alive.id()).await.state, RunState::Running);
}

#[tokio::test]
async fn a_run_that_finds_nothing_removes_itself_and_one_that_worked_cannot() {
    let fleet = Fleet::start("").await;
    let ada = fleet.bot("ada").await;
    ada.worker("jobs").as_run(true).drain(true).run(async |_| Ok(())).await.unwrap();
    assert_details(&fleet.event("run_needless", 1).await, json!({"bot": "ada"}));
    assert!(fleet.admin.call(ListRuns::default()).await.unwrap().runs.is_empty());

    fleet.add(1).await;
    let run = ada.start_run(None).await.unwrap();
    ada.worker("jobs").in_run(&run).drain(true).run(async |_| Ok(())).await.unwrap();
    refused(run.needless().await, Code::WrongState, "has worked");
}

#[tokio::test]
async fn a_worker_that_is_asked_to_stop_finishes_its_item_and_takes_no_other() {
    let fleet = Fleet::start("").await;
    fleet.add(4).await;
    let ada = fleet.bot("ada").await;
    for (run, drain) in [(1, false), (2, true)] {
        let handler = async |_| {
            fleet.admin.call(StopRun { run, force: false }).await?;
            Ok::<_, Failed>(())
        };
        let summary = ada.worker("jobs").as_run(true).drain(drain).run(handler).await.unwrap();
        let info = fleet.run(run).await;
        assert_eq!((summary.completed, info.state, info.counts.ok), (1, RunState::Ended, 1));
    }
}

#[tokio::test]
async fn a_bot_takes_part_in_a_run_over_http() {
    let fleet = Fleet::start("").await;
    fleet.add(2).await;
    for _sending in 0..2 {
        let runs =
            fleet.http("POST /v1/bots/web/runs", "a", json!({"queue": "jobs", "count": 2})).await;
        assert_eq!(runs["runs"][1]["id"], 2);
        assert_eq!(fleet.http("POST /v1/runs", "b", json!({"run": 1})).await["state"], "running");
        fleet.http("POST /v1/runs/1/log", "c", json!({"lines": [{"text": "hello"}]})).await;
    }
    let locked = fleet.http("POST /v1/queues/jobs/lock", "d", json!({"run": 1})).await;
    let token = locked["items"][0]["token"].as_str().unwrap();
    fleet.http(&format!("POST /v1/locks/{token}/complete"), "e", json!({})).await;
    fleet.http("PUT /v1/runs/1/files/a.txt", "f", json!({"data_base64": "aGk="})).await;
    fleet.json("run stop 1").await;
    assert_eq!(fleet.http("POST /v1/runs/1/beat", "g", json!({})).await["stop"], true);
    assert_eq!(
        fleet.http("POST /v1/queues/jobs/lock", "h", json!({"run": 1})).await["reason"],
        "disabled"
    );
    let ended = fleet.http("POST /v1/runs/1/end", "i", json!({})).await;
    let figures = [&ended["counts"]["ok"], &ended["log_lines"], &ended["files"][0]["bytes"]];
    assert_eq!(figures, [1, 1, 2]);
    fleet.event("run_requested", 2).await;
}

#[tokio::test]
async fn a_request_that_no_node_takes_is_reported_once_and_can_be_withdrawn() {
    let fleet = Fleet::start("--run-wait 100ms").await;
    fleet.json("run request ada --queue jobs").await;
    let waiting = fleet.event("run_waiting", 1).await;
    assert!(waiting.details["waited_seconds"].as_f64().unwrap() >= 0.1, "{waiting:?}");
    fleet.request("bob", None, 1).await;
    assert_details(&fleet.event("run_waiting", 2).await, json!({"bot": "bob"}));
    assert_eq!(fleet.json("run stop 1").await["state"], "aborted");
    assert_details(&fleet.event("run_aborted", 1).await, json!({"bot": "ada"}));
    fleet.command("run request ada --count 1001").await.failed(3, "limit of 1000");
}

#[tokio::test]
async fn lists_page_through_runs_under_way_and_past_ones_alike() {
    let fleet = Fleet::start("").await;
    fleet.request("ada", None, 1000).await;
    fleet.request("bob", None, 150).await;
    for run in [1, 2, 150, 151, 1150] {
        fleet.admin.call(StopRun { run, force: false }).await.unwrap();
    }
    let ids = async |filter| {
        let runs =
            fleet.command(&format!("run list --json{filter}")).await.succeeded().json_lines();
        runs.iter().map(|run| run["id"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert!(ids("").await.into_iter().eq((1..=1150).rev()));
    assert_eq!(ids(" --state aborted --bot ada").await, [151, 150, 2, 1]);
}

#[tokio::test]
async fn a_run_is_closed_to_other_bots_and_hidden_outside_its_queues() {
    let fleet = Fleet::start("").await;
    fleet.broker.create_queue("payroll", json!({})).await;
    let ada = fleet.bot("ada").await;
    let run = ada.start_run(Some("jobs")).await.unwrap();
    let bob = fleet.holder(Role::Bot, None, "bob", "ada").await;
    let end = EndRun { run: 1, result: None, error: None };
    refused(bob.call(end).await, Code::Forbidden, "you are \"bob\"");
    refused(bob.lock(run.lock("jobs")).await, Code::Forbidden, "you are \"bob\"");
    refused(bob.call(StartRun { run: Some(1), queue: None }).await, Code::Forbidden, "\"bob\"");
    refused(bob.call(StopRun { run: 1, force: true }).await, Code::Forbidden, "editor");

    let editor = fleet.holder(Role::Editor, Some("jobs"), "editor", "editor").await;
    assert_eq!(editor.call(ListRuns::default()).await.unwrap().runs.len(), 1);
    let locked = ada.lock(run.lock("payroll").wait(Span::millis(1))).await.unwrap();
    assert_eq!(locked.reason, Some(EmptyReason::Empty));
    assert!(editor.call(ListRuns::default()).await.unwrap().runs.is_empty());
    refused(
        editor.call(ReadRunLog { run: 1, ..Default::default() }).await,
        Code::NotFound,
        "no run",
    );
    let anywhere = RequestRuns { bot: "ada".into(), ..Default::default() };
    refused(editor.call(anywhere).await, Code::Forbidden, "whole broker");
}
