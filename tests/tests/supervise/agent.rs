//! A real agent, with real programs. Those that wait end when the test's folder goes.

use botq_protocol::admin::{ProgramEnd, ProgramExit, ReportNode, Role, RunState};
use botq_tests::eventually;
use serde_json::json;

use crate::fleet::{Fleet, assert_details};

/// Notes its start, and ends with code 3 once the file `go` exists.
const SLEEPER: &str = r#"[bots.sleeper]
command = ['sh', '-c', 'echo $BOTQ_RUN >> started; while [ ! -e go -a -d data ]; do sleep 0.05; done; exit 3']
"#;

const CONTAINERS: &str = r#"labels = ['linux']
[containers.small]
start = ['sh', '-c', 'echo start "$1" >> containers', '-', '{container}']
stop = ['sh', '-c', 'echo stop $BOTQ_CONTAINER >> containers']
[containers.'with sap']
labels = ['sap']
start = ['sh', '-c', 'echo start "$1" >> containers', '-', '{container}']
stop = ['sh', '-c', 'echo it is stuck >&2; exit 1']
"#;

#[tokio::test]
async fn a_requested_worker_takes_part_in_its_run_and_stops_when_asked() {
    let fleet = Fleet::start("").await;
    fleet.add(3).await;
    let _agent =
        fleet.agent("one", "[bots.clerk]\ncommand = ['BOTQ', 'work', '{queue}', '--', 'true']");
    fleet.json("run request clerk --queue jobs").await;
    eventually("the items are done", async || fleet.run(1).await.counts.ok == 3).await;
    fleet.json("run stop 1").await;
    let details = json!({"bot": "clerk", "node": "one", "result": "success", "ok": 3});
    assert_details(&fleet.event("run_ended", 1).await, details);
    assert!(fleet.event("run_started", 1).await.details["waited_seconds"].is_number());
    assert_eq!(fleet.json("bot list").await["name"], "clerk");
}

#[tokio::test]
async fn each_request_starts_one_program_through_crashes_of_both_sides() {
    let mut fleet = Fleet::start("").await;
    fleet.request("sleeper", None, 3).await;
    fleet.broker.restart().await;
    let file = format!("max_runs = 2\n{SLEEPER}");
    let mut agent = fleet.agent("one", &file);
    fleet.run_in(2, RunState::Running).await;
    fleet.broker.restart().await;
    assert_eq!(fleet.run(3).await.state, RunState::Requested);
    agent.kill();
    let _agent = fleet.agent("one", &file);
    // The earlier programs still take up its room, and it can end them.
    for _report in 0..2 {
        fleet.json("node relaunch one --wait").await;
    }
    assert_eq!(fleet.run(3).await.state, RunState::Requested);
    fleet.json("run stop 1 --force").await;
    fleet.run_in(3, RunState::Running).await;
    fleet.broker.home().write("go", "");
    assert!(fleet.run_in(2, RunState::Lost).await.error.unwrap().ends_with("an unknown status"));
    let details =
        json!({"run": 3, "result": "failure", "error": "the program ended with exit status: 3"});
    assert_details(&fleet.event("run_ended", 1).await, details);
    let mut started = fleet.lines("started");
    started.sort();
    assert_eq!(started, ["1", "2", "3"]);
}

#[tokio::test]
async fn a_relaunch_reads_the_file_again_and_keeps_track_of_running_bots() {
    let fleet = Fleet::start("").await;
    let _agent = fleet.agent("one", SLEEPER);
    fleet.request("sleeper", None, 1).await;
    fleet.run_in(1, RunState::Running).await;
    fleet.configure("one", "lables = []");
    fleet.command("node relaunch one --wait").await.failed(1, "unknown field `lables`");
    fleet.configure("one", "labels = ['new']");
    assert_eq!(fleet.json("node relaunch one --wait").await["state"], "done");
    assert_eq!(fleet.json("node show one").await["offer"]["labels"], json!(["new"]));
    fleet.broker.home().write("go", "");
    assert!(fleet.run_in(1, RunState::Ended).await.error.unwrap().ends_with(": 3"));
}

#[tokio::test]
async fn what_cannot_start_is_refused_and_what_is_killed_is_lost() {
    let fleet = Fleet::start("").await;
    let bots = "[bots.missing]\ncommand = ['./missing']\n[bots.picky]\ncommand = ['true', '{queue}']\n\
                [bots.doomed]\ncommand = ['sh', '-c', 'kill -9 $$']";
    let _agent = fleet.agent("one", bots);
    fleet.event("node_online", 1).await;
    let causes = [("missing", "cannot start"), ("picky", "needs a queue"), ("other", "has no bot")];
    for (before, (bot, cause)) in causes.into_iter().enumerate() {
        fleet.json(&format!("run request {bot} --node one")).await;
        let refusal = fleet.event("run_refused", before + 1).await;
        assert!(refusal.details["error"].as_str().unwrap().contains(cause), "{refusal:?}");
    }
    fleet.request("doomed", None, 1).await;
    assert_details(&fleet.event("run_lost", 1).await, json!({"bot": "doomed"}));
}

#[tokio::test]
async fn an_aborted_run_has_its_program_ended() {
    let fleet = Fleet::start("").await;
    let _agent = fleet.agent("one", &format!("max_runs = 1\n{SLEEPER}"));
    fleet.request("sleeper", None, 2).await;
    fleet.run_in(1, RunState::Running).await;
    fleet.json("run stop 1 --force").await;
    // The node has room again only once the first program is gone.
    fleet.run_in(2, RunState::Running).await;
    assert_details(&fleet.event("run_aborted", 1).await, json!({"run": 1, "node": "one"}));
}

#[tokio::test]
async fn names_stay_text_and_the_agents_token_stays_with_it() {
    let fleet = Fleet::start("").await;
    fleet.broker.create_queue("two words", json!({})).await;
    let file = r#"[bots.'a; $(b)']
command = ['sh', '-c', 'printf "%s\n" "$@" "$BOTQ_QUEUE" "${BOTQ_TOKEN-none}" > seen', '-', '{bot}', '{queue}']"#;
    fleet.broker.home().write("plain.toml", file);
    let _agent = fleet.broker.spawn(["agent", "--config", "plain.toml"]);
    fleet.request("a; $(b)", Some("two words"), 1).await;
    fleet.run_in(1, RunState::Ended).await;
    assert_eq!(fleet.lines("seen"), ["a; $(b)", "two words", "two words", "none"]);

    let mut careless = fleet.agent("two", "[bots.a]\ncommand = ['sh', '-c', 'work {queue}']");
    careless.wait().await.failed(3, "use the variable BOTQ_QUEUE");
    let mut unsplit = fleet.agent("two", "[bots.a]\ncommand = 'python bot.py'");
    unsplit.wait().await.failed(3, "write a command as a list");
    fleet.agent("", "").wait().await.failed(3, "name: \"\" cannot be a node name");
}

#[tokio::test]
async fn labels_and_switches_decide_which_requests_a_node_gets() {
    let fleet = Fleet::start("").await;
    let _agent = fleet.agent("one", "[bots.a]\ncommand = ['true']\n[bots.b]\ncommand = ['true']");
    fleet.event("node_online", 1).await;
    fleet.json("bot disable b").await;
    fleet.json("run request a --label sap").await;
    fleet.json("run request b").await;
    fleet.json("run request a").await;
    fleet.run_in(3, RunState::Ended).await;
    assert_eq!((fleet.run(1).await.node, fleet.run(2).await.node), (None, None));

    for change in
        ["node disable one", "node label one sap", "bot enable b", "node relaunch one --wait"]
    {
        fleet.json(change).await;
    }
    assert_eq!((fleet.run(1).await.node, fleet.run(2).await.node), (None, None));
    fleet.json("node enable one").await;
    fleet.event("run_ended", 3).await;
    assert_eq!(fleet.event("node_disabled", 1).await.subject, "one");
    assert_eq!(fleet.event("node_enabled", 1).await.actor, "admin");
}

#[tokio::test]
async fn containers_are_started_and_stopped_and_requests_wait_for_the_agent() {
    let mut fleet = Fleet::start("").await;
    let mut agent = fleet.agent("one", CONTAINERS);
    fleet.event("node_online", 1).await;
    fleet.json("node start-container --label sap --label linux --wait").await;
    assert_details(
        &fleet.event("container_started", 1).await,
        json!({"container": "with sap", "node": "one"}),
    );
    fleet
        .command("node start-container --label sap")
        .await
        .failed(5, "no enabled node has a fitting");
    fleet.command("node stop-container with~sap --wait").await.failed(1, "it is stuck");

    agent.kill();
    for _sending in 0..2 {
        fleet.http("POST /v1/containers/start", "once", json!({"container": "small"})).await;
        fleet.broker.restart().await;
    }
    let _agent = fleet.agent("one", CONTAINERS);
    fleet.json("node stop-container small --wait").await;
    assert_details(&fleet.event("container_stopped", 1).await, json!({"container": "small"}));
    assert_eq!(fleet.lines("containers"), ["start with sap", "start small", "stop small"]);
}

#[tokio::test]
async fn a_node_reports_its_health_and_goes_offline() {
    let fleet = Fleet::start("--node-timeout 4s").await;
    let file = "min_free_disk = '900PB'\nmin_free_memory = '900PB'\ndesktop_locked = ['test', '-e', 'locked']";
    let mut agent = fleet.agent("one", file);
    let lock = fleet.broker.home().write("locked", "");
    fleet.event("desktop_locked", 1).await;
    std::fs::remove_file(lock).unwrap();
    fleet.event("desktop_unlocked", 1).await;
    for kind in ["node_low_disk", "node_memory_limit"] {
        let details = fleet.event(kind, 1).await.details;
        let bytes = |name: &str| details[name].as_u64().unwrap();
        assert!(
            0 < bytes("free_bytes") && bytes("free_bytes") <= bytes("total_bytes"),
            "{details:?}"
        );
    }
    fleet.command("node delete one --yes").await.failed(5, "is online");
    agent.kill();
    assert_eq!(fleet.event("node_offline", 1).await.actor, "botq");

    let mut agent = fleet.agent("one", file);
    fleet.event("node_online", 2).await;
    agent.terminate();
    agent.wait().await.succeeded();
    assert_eq!(fleet.event("node_offline", 2).await.actor, "one");
    fleet.json("node delete one --yes").await;
}

#[tokio::test]
async fn a_node_whose_token_fixes_its_name_cannot_speak_for_another() {
    let fleet = Fleet::start("").await;
    let _agent = fleet.agent("one", SLEEPER);
    fleet.request("sleeper", None, 1).await;
    fleet.run_in(1, RunState::Running).await;
    let two = fleet.holder(Role::Bot, None, "two", "one").await;
    let exits = vec![ProgramExit { run: 1, end: ProgramEnd::Killed, error: None }];
    two.call(ReportNode { agent: "x".into(), exits, leaving: true, ..Default::default() })
        .await
        .unwrap();
    assert_eq!(fleet.run(1).await.state, RunState::Running);
    assert_eq!(fleet.json("node show two").await["online"], false);
    assert!(fleet.events("node_offline").await.is_empty());
}
