use botq_protocol::FailureKind::System;
use botq_protocol::{NewItem, Priority, Time};
use botq_tests::Process;
use serde_json::json;

use crate::{Scene, admin, fail, plain, work};

#[tokio::test]
async fn lists_show_the_columns_that_their_flags_ask_for() {
    let scene = Scene::with(plain(1).chain([NewItem::new("2").priority(Priority::High)])).await;
    work(&scene.bot("anna").await, 1, fail(System, "timeout")).await;
    let words = async |arguments| {
        let run = admin(&scene.broker, arguments).await.succeeded();
        run.stdout.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert_eq!(
        words("item list --all-queues --positions --newest-first --tags -x").await,
        "QUEUE ID KEY STATE POSITION PRIORITY ATTEMPT TAGS DATA REASON \
         q 2 pending 1 high 0 2 q 1 pending 2 normal 1 0 timeout"
    );
    let attempts = words("item list q --attempts --bot ANNA").await;
    assert!(attempts.contains("1 pending 1 anna") && attempts.ends_with("system timeout"));
    assert_eq!(words("item count --all-queues --priority high").await, "1");
    let count = admin(&scene.broker, "item count q --json").await.succeeded().json();
    assert_eq!(json!([count["count"], count["counts"]["pending"]]), json!([2, 2]));
}

#[tokio::test]
async fn mistakes_are_refused_and_never_widen_the_selection() {
    let scene = Scene::with(plain(1)).await;
    let cases = [
        ("item count", 2, "QUEUE"),
        ("item count q --all-queues", 2, "cannot be used"),
        ("item count q --stat failed", 2, "--state"),
        ("item count q --late", 2, "--late"),
        ("item count q --state failed --state pending", 2, "multiple times"),
        ("item count q --tags --json", 2, "--tags needs"),
        ("item count q --date-order ymd", 2, "dmy, mdy"),
        ("item count q --key=", 3, "key: it is empty"),
        ("item list q --worked >1:99", 3, "worked, at character 2"),
    ];
    for (arguments, code, message) in cases {
        admin(&scene.broker, arguments).await.failed(code, message);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn days_are_those_of_the_callers_zone() {
    let due: Time = "2999-07-09T22:30:00Z".parse().unwrap();
    let scene = Scene::with([NewItem::new("0").defer(due)]).await;
    let cases = [
        ("UTC0", "", "0\n"),
        ("CET-1", "", "0\n"),
        ("CET-1CEST,M3.5.0,M10.5.0/3", "", "1\n"),
        ("UTC0", "--time-zone +02:00", "1\n"),
    ];
    for (zone, flags, expected) in cases {
        let arguments = format!("admin item count q --deferred 2999-07-10 {flags}");
        let mut command = scene.broker.command(arguments.split_whitespace());
        assert_eq!(
            Process::run(command.env("TZ", zone)).await.succeeded().stdout,
            expected,
            "{zone}"
        );
    }
}
