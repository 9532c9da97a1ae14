//! A broker off loopback, in a network namespace of its own that leads nowhere.

use std::process::Command;

use botq_tests::{Home, Process, binary};

#[tokio::test]
async fn off_loopback_nothing_goes_unencrypted() {
    for (listen, names) in [("0.0.0.0", "--tls-name=192.0.2.1"), ("192.0.2.1", "")] {
        let home = Home::default();
        let script = format!(
            "ip link set lo up && ip address add 192.0.2.1/32 dev lo && \
             exec \"$0\" serve --data data --listen {listen}:7433 --http {listen}:7434 {names}"
        );
        let command = |program: &str| {
            let mut command = Command::new(program);
            command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
            command.env("HOME", home.path()).current_dir(home.path());
            command
        };
        let mut broker =
            Process::spawn(command("unshare").args(["--net", "sh", "-c", &script]).arg(binary()));
        let line = broker.first_line().await.unwrap();
        assert!(line.contains("botqs://") && line.contains("https://"), "{line}");

        let inside = async |line: &str| {
            let mut command = command("nsenter");
            command.args(["--net", "--target", &broker.pid().to_string(), "sh", "-c", line]);
            Process::run(command.arg(binary())).await
        };
        inside("BOTQ_URL=botqs://192.0.2.1 \"$0\" admin status").await.succeeded();
        inside("BOTQ_URL=botq://192.0.2.1 BOTQ_TOKEN=secret \"$0\" admin status")
            .await
            .failed(2, "unencrypted");
        if listen == "0.0.0.0" {
            inside("\"$0\" admin status").await.succeeded();
        }
        let health = inside("curl -sS --cacert data/ca.pem https://192.0.2.1:7434/health").await;
        assert_eq!(health.json()["writable"], true);
        assert_eq!(inside("curl -sS http://192.0.2.1:7434/health").await.json()["code"], "invalid");
    }
}
