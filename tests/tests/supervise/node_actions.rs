//! The actions that a real agent carries out.

use botq_protocol::admin::ActionState::Done;
use botq_protocol::admin::*;
use botq_protocol::limits::CHAIN_DEPTH;
use botq_tests::{Process, eventually};
use serde_json::json;

use crate::scene::{Scene, assert_states};
use crate::smtp::Mood;

const AGENT: &str = r#"
name = "desk"
interval = "50ms"
min_free_disk = "1000TiB"
min_free_memory = "1000TiB"
desktop_locked = ["test", "-e", "locked"]
bots.a.command = ["sh", "-c", "test -e healthy"]
bots.b.command = ["sh", "-c", "echo $BOTQ_RUN >> b.log"]
bots.doomed.command = ["sh", "-c", "kill -9 $$"]
[containers.one]
start = ["sh", "-c", "echo start one >> containers.log"]
stop = ["sh", "-c", "echo stop one >> containers.log"]
[containers.two]
labels = ["spare"]
start = ["sh", "-c", "echo start two >> containers.log"]
stop = ["sh", "-c", "echo stop two >> containers.log"]
"#;

pub async fn start_agent(scene: &Scene) -> Process {
    scene.broker.home().write("agent.toml", AGENT);
    let agent = scene.broker.spawn(["agent", "--config", "agent.toml"]);
    scene.wait_for("node_online", 1).await;
    agent
}

pub async fn request(scene: &Scene, bot: &str, node: Option<&str>) -> RunInfo {
    let request = RequestRuns { bot: bot.into(), node: node.map(Into::into), ..Default::default() };
    scene.admin.call(request).await.unwrap().runs.remove(0)
}

async fn with_a_fallback() -> Scene {
    let scene = Scene::start().await;
    scene.user("owner", "admin", "UTC").await;
    let rule = json!({
        "event": "run_ended",
        "conditions": {"bot": "a", "result": "failure"},
        "actions": [
            {"action": "request_run", "bot": "b", "node": "desk"},
            {"action": "email", "to": ["admins"], "subject": "run {run} of {bot} failed"},
        ],
    });
    scene.rule("fallback", rule).await;
    scene
}

/// Bot b has run once on the node, and the admin has one mail.
async fn assert_fell_back(scene: &Scene, failed: &RunInfo) {
    assert_states(&scene.settled("fallback", 2).await, &[Done, Done]);
    let of_b = ListRuns { bot: Some("b".into()), ..Default::default() };
    let runs = async || scene.admin.call(of_b.clone()).await.unwrap().runs;
    eventually("b has run", async || runs().await[0].state == RunState::Ended).await;
    let [run] = &runs().await[..] else { panic!("b was requested twice") };
    assert_eq!(scene.broker.home().read("b.log"), format!("{}\n", run.id));
    let [mail] = &scene.smtp.mails()[..] else { panic!("{:?}", scene.smtp.mails()) };
    assert_eq!(mail.to, "owner@example.com");
    assert_eq!(mail.header("Subject"), Some(&*format!("run {} of a failed", failed.id)));
    assert!(mail.body.contains(&format!("/console/runs/{}", failed.id)), "{mail:?}");
}

#[tokio::test]
async fn when_one_bot_fails_another_runs_and_the_admins_are_mailed() {
    let scene = with_a_fallback().await;
    let _agent = start_agent(&scene).await;
    let healthy = scene.broker.home().write("healthy", "");
    request(&scene, "a", None).await;
    scene.wait_for("run_ended", 1).await;
    std::fs::remove_file(healthy).unwrap();
    assert_fell_back(&scene, &request(&scene, "a", None).await).await;
}

#[tokio::test]
async fn the_same_holds_with_a_kill_between_the_event_and_its_actions() {
    let mut scene = with_a_fallback().await;
    let _agent = start_agent(&scene).await;
    // The rule's actions line up behind a long row of others and a silent server.
    scene.smtp.set(Mood::Silent);
    let ahead = vec![json!({"action": "add_item", "queue": "q"}); 16];
    for number in 0..25 {
        let rule = json!({"event": "run_ended", "conditions": {"bot": "a"}, "actions": ahead});
        scene.rule(&format!("ahead {number}"), rule).await;
    }
    let failed = request(&scene, "a", None).await;
    scene.wait_for("run_ended", 1).await;
    scene.broker.kill();
    assert!(scene.smtp.mails().is_empty());
    scene.smtp.set(Mood::Willing);
    scene.broker.restart().await;
    assert_fell_back(&scene, &failed).await;
    assert_eq!(scene.broker.queue("q").await.counts.pending, 25 * 16);
}

#[tokio::test]
async fn containers_start_and_stop_and_the_agent_relaunches() {
    let scene = Scene::start().await;
    let _agent = start_agent(&scene).await;
    let on = |event, container, action| json!({"event": event, "conditions": {"container": container}, "actions": [{"action": action}]});
    scene.rule("own stop", on("container_started", "two", "stop_container")).await;
    scene.fire("any", json!([{"action": "start_any_container", "labels": ["spare"]}])).await;
    scene.wait_for("container_stopped", 1).await;
    scene.rule("own start", on("container_stopped", "one", "start_container")).await;
    let named = |action| json!({"action": action, "container": "one"});
    scene.fire("named", json!([named("start_container"), named("stop_container")])).await;
    scene.wait_for("container_started", 3).await;
    let log = scene.broker.home().read("containers.log");
    assert_eq!(log, "start two\nstop two\nstart one\nstop one\nstart one\n");

    scene
        .rule(
            "relaunch",
            json!({"event": "desktop_locked", "actions": [{"action": "relaunch_agent"}]}),
        )
        .await;
    scene.broker.home().write("agent.toml", AGENT.replace("bots.doomed", "bots.new"));
    scene.broker.home().write("locked", "");
    eventually("the agent has read its file again", async || {
        let node = scene.admin.call(GetNode { node: "desk".into() }).await.unwrap();
        node.offer.bots.contains(&"new".into())
    })
    .await;
}

#[tokio::test]
async fn a_chain_of_runs_is_cut() {
    let scene = Scene::start().await;
    let _agent = start_agent(&scene).await;
    let again = json!([{"action": "request_run", "bot": "{bot}"}]);
    scene.rule("again", json!({"event": "run_ended", "actions": again})).await;
    request(&scene, "b", None).await;
    scene.wait_for("chain_cut", 1).await;
    assert_eq!(scene.events("run_requested").await.len(), 1 + usize::from(CHAIN_DEPTH));
}
