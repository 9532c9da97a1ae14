//! Making, listing, switching and deleting sources, and who may.

use botq_client::Client;
use botq_protocol::Code;
use botq_protocol::admin::*;
use serde_json::json;

use crate::caller::Caller;
use crate::scene::Scene;

#[tokio::test]
async fn apply_makes_changes_and_prunes_sources_and_a_change_keeps_the_offsets() {
    let mut scene = Scene::start().await;
    scene.produce_values(&["1"]);
    let file =
        "[queues.q]\n[queues.r]\n[sources.s]\nconnection = 'main'\ntopic = 't'\nqueue = 'r'\n";
    let apply = async |scene: &Scene, file: &str| {
        scene.broker.home().write("all.toml", file);
        scene.run("apply all.toml --yes --prune").await
    };
    assert!(apply(&scene, file).await.succeeded().stdout.contains("create source s"));
    scene.caught_up("s", 1).await;
    assert!(apply(&scene, file).await.succeeded().stdout.contains("nothing to change"));
    let changed =
        apply(&scene, &format!("{file}filter = 'data!=2'\nstart = 'latest'")).await.succeeded();
    assert!(changed.stdout.contains(r#"filter: none -> "data!=2""#), "{changed:?}");
    scene.produce_values(&["2", "3"]);
    assert_eq!(scene.caught_up("s", 2).await.records.passed_over, 1);
    for (wrong, says) in [
        (file.replace("'t'", "'u'"), "cannot change"),
        (file.replace("'t'", "'t,u'"), "cannot name a Kafka topic"),
        (file.replace("main", "mian"), "the broker has main"),
        (format!("{file}start = 'newest'"), "no place to start"),
        (format!("{file}max_waiting = 0"), "at least 1"),
        (format!("{file}filter = 'city=Graz'"), "term 1"),
        (format!("{file}filter = 'key==a'"), "one `=`"),
        (format!("{file}filter = 'key=\"a\"'"), "without quotes"),
        (format!("{file}filter = 'data.a=1'\nformat = 'text'"), "only the format json"),
    ] {
        let run = apply(&scene, &wrong).await;
        assert!(!run.status.success() && run.stderr.contains(says), "{run:?}");
    }
    apply(&scene, "[queues.q]\n[queues.r]").await.succeeded();
    assert!(scene.run("source list --json").await.json_lines().is_empty());
    assert_eq!(scene.broker.queue("r").await.counts.pending, 2);
}

#[tokio::test]
async fn http_lists_switches_and_measures_sources_and_a_resent_move_counts_once() {
    let mut scene = Scene::start().await;
    scene.produce_values(&["1", "{"]);
    let http = Caller::new(&scene.broker).token(scene.broker.admin_token());
    for name in ["a", "b"] {
        let source = json!({"source": {"connection": "main", "topic": "t", "queue": "q"}});
        assert_eq!(
            http.send(&format!("PUT /v1/sources/{name}"), source.to_string()).await.status,
            200
        );
        scene.caught_up(name, 2).await;
    }
    assert_eq!(http.post("/v1/sources/b/stop", json!({})).await["status"], "inactive");
    scene.produce_values(&["3"]);
    scene.caught_up("a", 3).await;
    for (query, names) in
        [("status=inactive", "b"), ("connection=main", "ab"), ("connection=x", "")]
    {
        let list: SourceList =
            serde_json::from_value(http.get(&format!("/v1/sources?{query}")).await).unwrap();
        assert_eq!(list.sources.into_iter().map(|it| it.name).collect::<String>(), names);
    }
    let metrics = http.send("GET /metrics", "").await.body;
    for (metric, source, value) in [
        ("lag", "a", 0),
        ("active", "b", 0),
        ("records_added_total", "b", 2),
        ("unresolved_items", "a", 1),
    ] {
        let line = format!("botq_source_{metric}{{source=\"{source}\",queue=\"q\"}} {value}\n");
        assert!(metrics.contains(&line), "{line} in {metrics}");
    }

    let again = http.with("Idempotency-Key: replay");
    again.post("/v1/sources/b/start", json!({"from": "earliest"})).await;
    scene.caught_up("b", 5).await;
    http.post("/v1/sources/b/stop", json!({})).await;
    assert_eq!(
        again.post("/v1/sources/b/start", json!({"from": "earliest"})).await["status"],
        "inactive"
    );
}

#[tokio::test]
async fn a_source_is_seen_and_switched_by_the_roles_on_its_queue_and_goes_with_it() {
    let scene = Scene::start().await;
    scene.broker.create_queue("other", json!({})).await;
    scene.save("s", json!({})).await;
    let name = || String::from("s");
    let (hidden, forbidden) = (Some(Code::NotFound), Some(Code::Forbidden));
    for (grant, listed, wanted) in [
        ("admin:queue=other", 0, [hidden; 4]),
        ("editor:queue=q", 1, [None, None, forbidden, forbidden]),
        ("admin:queue=q", 1, [None; 4]),
    ] {
        let command =
            format!("token create {} --grant {grant} --json", grant.replace([':', '='], "-"));
        let token =
            scene.run(&command).await.succeeded().json()["token"].as_str().unwrap().to_owned();
        let client = Client::connect(scene.broker.config(Role::Admin).token(token)).await.unwrap();
        let outcomes = [
            client.call(GetSource { name: name() }).await,
            client.call(StopSource { name: name() }).await,
            client.call(StartSource { name: name(), from: None, skip_lost: true }).await,
            client.call(DeleteSource { name: name(), dry_run: true }).await,
        ];
        assert_eq!(outcomes.map(|it| it.err().and_then(|why| why.code())), wanted, "{grant}");
        let list = client.call(ListSources::default()).await.unwrap();
        assert_eq!((list.sources.len(), list.connections.len()), (listed, 0));
    }
    scene.run("queue delete q --yes").await.succeeded();
    scene.broker.create_queue("q", json!({})).await;
    scene.run("source show s").await.failed(4, "there is no source");
    scene.save("s", json!({"queue": "other"})).await;
    scene.caught_up("s", 0).await;
}

#[tokio::test]
async fn a_restored_backup_goes_on_from_its_own_offsets() {
    let mut scene = Scene::start().await;
    scene.produce_values(&["1", "2"]);
    scene.save("s", json!({"filter": "data!=2"})).await;
    scene.caught_up("s", 1).await;
    scene.run("backup all.botq").await.succeeded();
    scene.produce_values(&["3"]);
    scene.caught_up("s", 2).await;
    let restored = scene.broker.home().path().join("restored");
    for command in ["restore all.botq", "verify", "compact"] {
        scene.run(&format!("{command} --data restored")).await.succeeded();
    }
    let config = scene.files.path().join("botq.toml");
    let setup = botq_tests::Setup::default().data(restored).argument("--config").argument(config);
    let broker = setup.start().await;
    let scene = Scene { admin: broker.admin().await, broker, ..scene };
    assert_eq!(scene.caught_up("s", 2).await.records.passed_over, 1);
    assert_eq!(scene.values("s").await, ["1", "3"]);
}
