//! Files as the plain bodies of HTTP requests and replies.

use std::process::Command;

use botq_tests::{Broker, Process};
use serde_json::{Value, json};

use crate::start;

/// The status, and the body. `arguments` ends with a path below the queue's.
async fn curl(broker: &Broker, arguments: &str) -> (u16, String) {
    let (options, path) = arguments.rsplit_once(' ').unwrap_or(("", arguments));
    let mut command = Command::new("curl");
    command.current_dir(broker.home().path()).args(["-sS", "--noproxy", "*", "-w", "%{http_code}"]);
    command.args(["--oauth2-bearer", broker.bot_token()]).args(options.split_whitespace());
    command.arg(format!("{}/v1/queues/jobs/{path}", broker.http_url()));
    let mut body = Process::spawn(&mut command).wait().await.succeeded().stdout;
    (body.split_off(body.len() - 3).parse().unwrap(), body)
}

fn parse((status, body): (u16, String)) -> (u16, Value) {
    (status, serde_json::from_str(&body).unwrap())
}

#[tokio::test]
async fn a_file_goes_up_and_comes_down_as_a_plain_body() {
    let (broker, _) = start(json!({})).await;
    let rows: String = (0..3000).map(|row| format!("{},{row:04}\n", "x".repeat(400))).collect();
    let file = format!("note,id\n{rows}y,\n");
    broker.home().write("in.csv", &file);
    let upload = "--data-binary @in.csv import?name=in.csv&key-column=id";

    let (status, refused) = parse(curl(&broker, upload).await);
    assert_eq!((status, &refused["code"]), (400, &json!("invalid")));
    assert!(refused["message"].as_str().unwrap().starts_with("in.csv: row 3002"));
    let (_, listed) = parse(curl(&broker, &format!("imports/{}/rows", refused["import"])).await);
    assert_eq!(listed["rows"][0]["row"], 3002);
    assert_eq!(curl(&broker, &format!("{upload}&shet=1")).await.0, 400);
    assert_eq!(curl(&broker, "-F file=@in.csv import").await.0, 400);

    let once = format!("-H Idempotency-Key:1 {upload}&partial=true");
    let (status, done) = parse(curl(&broker, &once).await);
    assert_eq!((status, &done["rows"]["added"], &done["batch"]), (200, &json!(3000), &json!(1)));
    assert_eq!(parse(curl(&broker, &once).await), (200, done.clone()));

    let rejects = curl(&broker, &format!("imports/{}/rejects", done["import"])).await;
    assert_eq!(rejects, (200, "\u{feff}note,id\r\ny,\r\n".into()));
    assert!(curl(&broker, "batches/1/file").await == (200, file));
    assert_eq!(curl(&broker, "batches/1/export").await.1.lines().count(), 3002);
    assert_eq!(curl(&broker, "export?format=jsonl&key-contains=299").await.1.lines().count(), 13);
    assert_eq!(curl(&broker, "export?state=lost").await.0, 400);
}

#[tokio::test]
async fn a_resent_call_on_a_batch_acts_once() {
    let (mut broker, _) = start(json!({})).await;
    let open = "-X POST -H Idempotency-Key:open batches";
    let reserve = "-X POST -H Idempotency-Key:reserve batches/reserve";
    curl(&broker, open).await;
    assert_eq!(parse(curl(&broker, "-X POST batches").await).1["batch"], 2);
    let added = curl(&broker, r#"-d {"batch":2,"items":[{"data":1}]} items"#).await;
    assert_eq!(
        (added.0, &parse(curl(&broker, "batches/2").await).1["counts"]["pending"]),
        (200, &json!(1))
    );
    curl(&broker, "-X POST batches/1/seal").await;
    let reserved = parse(curl(&broker, reserve).await).1;
    assert!(reserved["token"].is_string());
    broker.restart().await;
    assert_eq!(parse(curl(&broker, open).await).1["batch"], 1);
    assert_eq!(parse(curl(&broker, reserve).await).1, reserved);
}
