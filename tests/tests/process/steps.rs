//! Steps, and the ways back into them.

use botq_client::*;
use serde_json::{Value, json};

use crate::scene::*;
use crate::{assert_shows, bad};

async fn three_steps() -> Scene {
    let scene = Scene::with(json!({"steps": ["read", "check", "pay"], "backoff": "0s"})).await;
    scene.add(plain()).await;
    scene
}

#[tokio::test]
async fn a_handler_steers_items_through_steps_with_earlier_results_at_hand() {
    let scene = three_steps().await;
    scene.fill(plain(), 4).await;
    let worker = scene.bot.worker(QUEUE).drain(true).shutdown(std::future::pending());
    let summary = worker.run(async |item| match (item.step().unwrap(), item.id) {
        ("read", id) => Outcome::json(&(id * 10)),
        ("check", 2) => Ok(Outcome::finish("nothing to pay")),
        ("check", 3) => Ok(Outcome::manual("illegible")),
        ("check", 4) => Ok(Outcome::return_until(LONG, "too early")),
        ("check", 5) => Ok(Outcome::from(()).follow_up("nowhere", plain())),
        ("check", _) => Ok(().into()),
        _ => Outcome::json(&(item.result_of::<u64>("read")? + 1)),
    });
    let expected = Summary {
        completed: 8,
        review: 1,
        deferred: 1,
        retried: 2,
        failed: 1,
        ..Summary::default()
    };
    assert_eq!(summary.await, Ok(expected));
    assert_eq!(scene.item(1).await.result.unwrap().get(), "11");
    let standings = [
        "completed ok pay",
        "completed ok check",
        "review manual check",
        "cancelled check",
        "failed system check",
        "deferred check",
    ];
    for (id, standing) in (1..).zip(standings) {
        assert_eq!(scene.standing(id).await, standing);
    }
    assert!(scene.item(5).await.last_failure.unwrap().reason.contains("follow_ups[0]"));
    assert_eq!(scene.listed("--step pay").await, [1]);
}

#[tokio::test]
async fn each_step_has_its_own_priority_lease_and_attempts() {
    let second = json!({"name": "b", "priority": "high", "lease": "5d", "attempts": 1});
    let scene = Scene::with(json!({"steps": ["a", second], "backoff": "0s"})).await;
    scene.add(plain()).await;
    scene.work(Failed::system("once")).await;
    let first = scene.take().await;
    scene.add(plain()).await;
    assert_eq!(scene.reason(lock().step("b")).await, Some(EmptyReason::NoMatch));
    refused(scene.bot.lock(lock().step("c")).await, Code::Invalid, "its steps are a, b");
    assert_eq!((first.attempt, scene.end(&first, ()).await), (2, State::Pending));

    let again = scene.bot.lock(lock()).await.unwrap().items.remove(0);
    assert_eq!((again.id, again.attempt, again.priority), (1, 1, Priority::High));
    assert!(again.lease_ends > Time::now() + Span::days(4));
    assert_eq!(scene.end(&again, Failed::system("once")).await, State::Failed);
    scene.cli("queue update work --set steps=b,a").await.failed(5, "cannot be renamed");
}

#[tokio::test]
async fn four_eyes_never_go_to_the_bot_of_the_step_before() {
    let mut scene = Scene::with(json!({"steps": ["a", {"name": "b", "four_eyes": true}]})).await;
    scene.add(plain().key("k").tag("t")).await;
    scene.work(()).await;
    scene.broker.restart().await;
    for narrowed in [lock(), lock().id(1), lock().key("k"), lock().tags("t"), lock().step("b")] {
        assert_eq!(scene.ids(narrowed).await, [0; 0]);
    }
    assert_eq!(scene.bot_named("other").await.lock(lock()).await.unwrap().items.len(), 1);
}

#[tokio::test]
async fn what_is_not_repeatable_waits_for_a_person_however_it_was_cut_short() {
    let scene = Scene::with(json!({"repeatable": false})).await;
    scene.fill(plain(), 4).await;
    scene.work(Failed::system("hung up")).await;
    scene.take().await;
    scene.ok("item unlock work 2").await;
    scene.take_for(BRIEF).await;
    assert_eq!(scene.work(bad()).await, State::Failed);
    scene.until_state(3, State::Review).await;
    assert_eq!(scene.listed("--kind interrupted").await, [1, 2, 3]);
    assert_eq!(scene.reason(lock()).await, Some(EmptyReason::Empty));
    scene.ok("item retry work 2").await;
    assert_eq!(scene.take().await.id, 2);
}

#[tokio::test]
async fn a_failed_step_is_retried_passed_by_hand_or_started_over() {
    let scene = three_steps().await;
    scene.work(Outcome::result("7").report("seen", "yes").report("kept", "yes")).await;
    scene.work(bad()).await;
    scene.ok("item retry work 1").await;
    assert_eq!(scene.standing(1).await, "pending check");
    scene.work(bad()).await;
    assert_eq!(scene.ok("item pass work 1 --result 8").await, "passed 1 item: 1\n");
    let shown = scene.ok("item show work 1").await;
    for words in ["step pay", "read test-bot ok 7", "by hand 8", "seen yes", "attempt 1 at check"] {
        assert_shows(&shown, words);
    }
    scene.work(bad()).await;
    scene.ok("item retry work 1 --from first --reset-report seen").await;
    let context = scene.take().await.context.unwrap();
    assert_eq!((context.step.unwrap(), context.earlier), ("read".into(), vec![]));
    assert_eq!(Vec::from_iter(context.reports.iter().map(|report| &report.name)), ["kept"]);
}

#[tokio::test]
async fn programs_work_chosen_steps_and_find_the_earlier_results() {
    let scene = three_steps().await;
    let work = async |steps, script| {
        let line = ["work", QUEUE, "--drain", "--step", steps, "--", "sh", "-c", script];
        scene.broker.run(line).await.succeeded()
    };
    work("read,check", r#"echo "\"$BOTQ_STEP\"""#).await;
    assert_eq!(scene.standing(1).await, "pending pay");
    work("pay", r#"echo "$BOTQ_EARLIER""#).await;
    let earlier: Value = serde_json::from_str(scene.item(1).await.result.unwrap().get()).unwrap();
    assert_eq!(
        [&earlier[0]["result"], &earlier[1]["step"], &earlier[1]["result"]],
        ["read", "check", "check"]
    );
}

#[tokio::test]
async fn steps_and_a_schema_are_applied_from_a_file() {
    let scene = Scene::new().await;
    let file = r#"[queues.work]
steps = ["read", { name = "pay", repeatable = false }]
sample = "5%"
schema = { type = "object", required = ["sum"] }
"#;
    scene.broker.home().write("botq.toml", file);
    scene.ok("apply botq.toml --yes").await;
    let settings = scene.info().await.settings;
    assert_eq!(
        settings.steps,
        [Step::new("read"), Step { repeatable: Some(false), ..Step::new("pay") }]
    );
    assert_eq!(settings.schema, Some(json!({"type": "object", "required": ["sum"]})));
    assert!(!scene.ok("apply botq.toml --dry-run").await.contains("update queue"));
    scene.broker.home().write("botq.toml", file.replace("repeatable", "repeat"));
    scene.cli("apply botq.toml --yes").await.failed(3, "unknown field `repeat`");
}
