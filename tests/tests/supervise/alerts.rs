use botq_client::{Client, Config};
use botq_protocol::admin::*;
use botq_protocol::{EmptyReason, End, FailureKind, Lock, NewItem, Settle};
use botq_tests::{Broker, Setup, eventually};
use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::json;

use crate::scene::{Scene, failure};
use crate::smtp::{Mood, Smtp};

async fn trip(scene: &Scene, queue: &str) {
    scene.broker.create_queue(queue, json!({"attempts": 1, "stop_on_failures": 1})).await;
    scene.work(queue, NewItem::new("0"), failure(FailureKind::System, "down")).await;
}

/// Fails items until the queue is stopped.
async fn failing_bot(broker: &Broker) {
    let bot = broker.client().await;
    loop {
        let locked = bot.lock(Lock::new("Büro 1")).await.unwrap();
        let Some(item) = locked.items.first() else {
            return assert_eq!(locked.reason, Some(EmptyReason::Stopped));
        };
        let items = vec![(item.token, failure(FailureKind::System, "down"))];
        bot.settle(Settle { items, next: None }).await.unwrap();
    }
}

#[tokio::test]
async fn a_stop_under_sixteen_bots_sends_each_admin_of_the_queue_one_alert() {
    let mut scene = Scene::start().await;
    scene.broker.create_queue("Büro 1", json!({"attempts": 1, "stop_on_failures": 5})).await;
    scene.user("owner", "admin", "Asia/Tokyo").await;
    scene.user("local", "admin:queue=Büro 1", "UTC").await;
    scene.user("editor", "editor", "UTC").await;
    scene.user("other", "admin:queue=q", "UTC").await;
    scene.admin.add_many("Büro 1", vec![NewItem::new("0"); 500]).await.unwrap();
    join_all((0..16).map(|_| failing_bot(&scene.broker))).await;
    scene.settled("", 2).await;
    scene.broker.restart().await;
    scene.catch_up().await;
    assert!(scene.broker.queue("Büro 1").await.stopped.is_some());
    let (alerts, mails) = (scene.alerts().await, scene.smtp.mails());
    assert_eq!((alerts.len(), scene.outcomes("").await.len(), mails.len()), (1, 2, 2));

    let link = format!("{}/console/queues/B%C3%BCro%201\n", scene.broker.http_url());
    let readers = [("local@example.com", 0, "UTC"), ("owner@example.com", 9, "JST")];
    for (mail, (to, hours, zone)) in mails.iter().zip(readers) {
        let time = Timestamp::from_millisecond(alerts[0].time.0 + hours * 3_600_000).unwrap();
        let expected = format!(
            "When: {} {zone}\nWhere: queue Büro 1\nWhat: {}\nCode: stop_on_failures\n\n{link}",
            time.strftime("%F %T"),
            alerts[0].message
        );
        assert_eq!((&*mail.to, mail.body.trim_end()), (to, expected.trim_end()));
    }
}

#[tokio::test]
async fn a_dead_mail_server_loses_no_alert_and_holds_up_nothing() {
    let mut scene = Scene::start().await;
    scene.user("owner", "admin", "UTC").await;
    scene.smtp.set(Mood::Silent);
    trip(&scene, "a").await;
    eventually("it calls", async || scene.smtp.state.lock().unwrap().connections == 1).await;
    trip(&scene, "b").await;
    scene.catch_up().await;
    assert_eq!(scene.alerts().await.len(), 2);
    scene.smtp.set(Mood::Dead);
    scene.broker.restart().await;
    scene.set_back("").await;
    scene.smtp.set(Mood::Willing);
    scene.settled("", 2).await;
    let mails = scene.smtp.mails();
    let mut subjects: Vec<_> = mails.iter().filter_map(|mail| mail.header("Subject")).collect();
    subjects.sort_unstable();
    assert_eq!(subjects, ["[botq] queue a is stopped", "[botq] queue b is stopped"]);
}

#[tokio::test]
async fn without_mail_an_alert_is_in_the_log_and_in_the_list_of_those_who_see_its_queue() {
    let scene = Scene::with(Setup::default(), Smtp::start(false).await, |_| String::new()).await;
    scene.user("owner", "admin", "UTC").await;
    trip(&scene, "mine").await;
    trip(&scene, "secret").await;
    scene.catch_up().await;
    assert!(scene.broker.log().contains("alert: queue secret is stopped"));
    assert!(scene.run("alert list --queue secret").await.stdout.contains("stop_on_failures"));
    let grants = vec!["viewer:queue=mine".parse().unwrap()];
    let token = scene.admin.call(CreateToken { name: "t".into(), grants, ..Default::default() });
    let config = Config::new(scene.broker.url()).token(token.await.unwrap().token);
    let seen = Client::connect(config).await.unwrap().call(ListAlerts::default()).await.unwrap();
    assert_eq!(seen.alerts.iter().map(|it| &*it.place).collect::<Vec<_>>(), ["queue mine"]);
}

#[tokio::test]
async fn failures_go_out_as_digests_that_count_each_once() {
    let mut scene = Scene::start().await;
    scene.user("owner", "admin", "UTC").await;
    scene
        .broker
        .create_queue("off", json!({"failure_alerts": "off", "digest_interval": "1ms"}))
        .await;
    scene.broker.create_queue("quiet", json!({"digest_interval": "1ms"})).await;
    for queue in ["off", "q", "q", "q"] {
        scene.work(queue, NewItem::new("0"), failure(FailureKind::Business, "no account")).await;
    }
    scene.broker.restart().await;
    scene.catch_up().await;
    assert!(scene.alerts().await.is_empty());
    scene.run("queue update q --set digest_interval=1ms").await.succeeded();
    let first = scene.settled("", 1).await;
    scene.broker.restart().await;
    scene.work("q", NewItem::new("0"), failure(FailureKind::Business, "no stock")).await;
    let mails = scene.smtp.wait_for(first.len() + 1).await;
    for (mail, count, reason) in
        [(&mails[0], "3 items", "no account"), (&mails[1], "1 item", "no stock")]
    {
        assert_eq!(mail.header("Subject"), Some("[botq] queue q has failed items"));
        assert!(mail.body.contains(&format!("What: {count} failed")), "{mail:?}");
        assert!(mail.body.contains(&format!("digest:\n  business: {reason}\n\n")), "{mail:?}");
    }
    assert_eq!(scene.alerts().await.len(), 2);
    assert!(scene.events("item_failed").await.is_empty());
}

#[tokio::test]
async fn approvers_are_mailed_and_an_alert_does_not_wait_behind_their_mails() {
    let scene = Scene::start().await;
    scene.user("owner", "admin", "UTC").await;
    scene.user("stranger", "viewer:queue=q", "UTC").await;
    let approvers = json!({"approvers": ["owner", "stranger", "audit@example.com"]});
    scene.broker.create_queue("loans", approvers).await;
    let ask = async || {
        scene.work("loans", NewItem::new("0"), End::AskApproval("large".into()).into()).await;
    };
    ask().await;
    scene.settled("", 2).await;
    let mails = scene.smtp.mails();
    let readers: Vec<_> = mails.iter().map(|mail| &*mail.to).collect();
    assert_eq!(readers, ["owner@example.com", "audit@example.com"]);
    assert!(mails[0].body.contains("/console/queues/loans/items/1"), "{mails:?}");

    scene.smtp.set(Mood::Silent);
    ask().await;
    eventually("it calls", async || scene.smtp.state.lock().unwrap().connections == 3).await;
    scene.smtp.set(Mood::Willing);
    trip(&scene, "a").await;
    let next = scene.smtp.wait_for(3).await.remove(2);
    assert_eq!(next.header("Subject"), Some("[botq] queue a is stopped"));
}
