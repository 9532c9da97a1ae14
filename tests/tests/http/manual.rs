use std::process::Command;

use botq_tests::Broker;

#[tokio::test]
async fn the_curl_samples_of_the_manual_work() {
    let broker = Broker::start().await;
    let blocks = include_str!("../../../docs/http.md").split("```sh\n").skip(1);
    let script: String = blocks.filter_map(|block| Some(block.split_once("```")?.0)).collect();
    let mut shell = Command::new("sh");
    shell.args(["-ec", &script]).env("API", broker.http_url()).env("TOKEN", broker.admin_token());
    let output = shell.env("no_proxy", "*").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let counts = broker.queue("invoices").await.counts;
    assert_eq!((counts.completed, counts.total()), (2, 4));
}
