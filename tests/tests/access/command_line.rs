use botq_tests::Process;
use serde_json::json;

use crate::scene::{PASSWORD, Scene};

#[tokio::test]
async fn tokens_are_made_changed_and_revoked() {
    let scene = Scene::start().await;
    let run = async |line: &str| scene.broker.run(line.split(' ')).await;
    run("admin token create clerk").await.failed(2, "--grant");
    run("admin token create clerk --grant bot:mine").await.failed(2, "ROLE:queue=NAME");
    let create = "admin token create clerk --grant bot:queue=mine --grant viewer:label=team \
                  --label sap --right item.delete --expires 90d";
    let token = run(create).await.succeeded().stdout;
    run(create).await.failed(5, "exists");
    let whoami = async || {
        let mut command = scene.broker.command(["admin", "whoami"]);
        Process::spawn(command.env("BOTQ_TOKEN", &token)).wait().await
    };
    assert!(whoami().await.succeeded().stdout.contains("bot:queue=mine, viewer:label=team"));
    let changed = run("admin token update clerk --label --json").await.succeeded().json();
    assert_eq!(json!([changed["labels"], changed["rights"]]), json!([[], ["item.delete"]]));
    let list = run("admin token list").await.succeeded().stdout;
    assert!(list.contains("clerk") && !list.contains(token.trim()), "{list}");
    run("admin token revoke clerk").await.failed(2, "--yes");
    run("admin token revoke clerk --yes").await.succeeded();
    whoami().await.failed(6, "revoked");
    let trail = run("admin audit list --operation token").await.succeeded().stdout;
    assert!(trail.contains("token.revoke") && trail.contains("conflict"), "{trail}");
}

#[tokio::test]
async fn users_are_invited_disabled_and_deleted() {
    let scene = Scene::start().await;
    let run = async |line: &str| scene.broker.run(line.split(' ')).await;
    run("admin user create ann --grant admin --email ann").await.failed(3, "mail address");
    run("admin user create ann --grant admin --time-zone Mars").await.failed(3, "time zone");
    let link =
        run("admin user create ann --grant editor --email ann@example.com").await.succeeded();
    assert!(run("admin user show ann").await.succeeded().stdout.contains("invited"));
    scene.follow(link.stdout.trim(), PASSWORD).await.json();
    let user =
        run("admin user update ann --email= --time-zone UTC --json").await.succeeded().json();
    let kept = json!([user["email"], user["time_zone"], user["grants"]]);
    assert_eq!(kept, json!([null, "UTC", [{"role": "editor"}]]));
    run("admin user disable ann").await.succeeded();
    run("admin user reset ann").await.failed(5, "enable");
    run("admin user enable ann").await.succeeded();
    assert!(run("admin user list").await.succeeded().stdout.contains("active"));
    run("admin user delete ann --yes").await.succeeded();
    run("admin user show ann").await.failed(4, "no user");
}
