use botq_protocol::admin::{ListViews, SaveView};
use botq_protocol::{Action, NewItem};
use serde_json::json;

use crate::{Scene, admin, filter, plain, work};

#[tokio::test]
async fn a_view_survives_a_crash_and_holds_together_with_other_filters() {
    let tagged = ["a", "a", "b"].map(|tag| NewItem::new("0").tag(tag).tag("all"));
    let mut scene = Scene::with(tagged).await;
    work(&scene.admin, 1, Action::complete()).await;
    admin(&scene.broker, "view save mine --state failed").await.succeeded();
    admin(&scene.broker, "view save mine --tags a --state pending,completed").await.succeeded();
    scene.broker.restart().await;

    scene.check(json!({"view": "mine"}), &[1, 2]).await;
    scene.check(json!({"view": "mine", "state": "pending,failed", "tags": "all"}), &[2]).await;
    scene.check(json!({"view": "mine", "tags": "b"}), &[]).await;
    let broker = &scene.broker;
    let shown = admin(broker, "view show mine --json").await.succeeded().json();
    assert_eq!(shown["filter"], json!({"state": "pending,completed", "tags": "a"}));
    assert!(admin(broker, "view list").await.succeeded().stdout.contains(r#"tags="a""#));

    admin(broker, "view delete mine").await.failed(2, "--yes");
    admin(broker, "view delete mine --dry-run").await.succeeded();
    assert_eq!(admin(broker, "item count q --view mine").await.succeeded().stdout, "2\n");
    admin(broker, "view delete mine --yes").await.succeeded();
    admin(broker, "item list q --view mine").await.failed(4, "no view \"mine\"");
}

#[tokio::test]
async fn a_view_is_checked_before_it_is_saved() {
    let scene = Scene::with(plain(1)).await;
    let broker = &scene.broker;
    admin(broker, "view save v").await.failed(3, "at least one filter");
    admin(broker, "view save v --attempt many").await.failed(3, "attempt, at character 1");
    admin(broker, "view save v --added 09/03/2027").await.failed(3, "2027-09-03");
    admin(broker, "view save v --view v").await.failed(3, "cannot name another");
    admin(broker, "view save /v --id 1").await.failed(3, "cannot name a view");
    let save = SaveView { name: "v".into(), filter: filter(json!({"id": 1})), dry_run: false };
    assert!(broker.client().await.call(save).await.unwrap_err().to_string().contains("editor"));
    assert!(scene.admin.call(ListViews::default()).await.unwrap().views.is_empty());
}

#[tokio::test]
async fn a_view_keeps_its_date_order_and_takes_the_days_of_its_user() {
    let due: botq_protocol::Time = "2999-03-09T23:30:00Z".parse().unwrap();
    let scene = Scene::with([NewItem::new("0").defer(due)]).await;
    admin(&scene.broker, "view save v --deferred 09/03/2999 --date-order dmy").await.succeeded();
    scene.check(json!({"view": "v", "time_zone": "UTC", "date_order": "mdy"}), &[1]).await;
    scene.check(json!({"view": "v", "time_zone": "+01:00"}), &[]).await;
}

#[tokio::test]
async fn the_list_of_views_follows_its_pages() {
    let scene = Scene::with(plain(1)).await;
    for number in 10..50 {
        let (name, filter) = (format!("v{number}"), filter(json!({"id": number})));
        scene.admin.call(SaveView { name, filter, dry_run: false }).await.unwrap();
    }
    let views = admin(&scene.broker, "view list --json").await.succeeded().json_lines();
    assert!(views.iter().map(|view| view["name"].clone()).eq((10..50).map(|n| format!("v{n}"))));
}
