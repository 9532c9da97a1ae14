use std::net::{SocketAddr, TcpStream};

use botq_tests::{Broker, Home, Process, eventually};
use serde_json::json;

use crate::{admin, broker_with_jobs};

const ANY_PORTS: [&str; 4] = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"];

fn serve(home: &Home, arguments: &[&str]) -> Process {
    Process::spawn(home.command(["serve"]).args(arguments))
}

#[tokio::test]
async fn the_same_user_needs_no_token_and_sigterm_stops_it_cleanly() {
    for data in [&[][..], &["--data", "elsewhere"]] {
        let home = Home::default();
        let mut broker = serve(&home, &[&ANY_PORTS, data].concat());
        let line = broker.first_line().await.unwrap();
        let addresses = line.strip_prefix("listening on botq://").unwrap();
        for address in <[_; 2]>::from(addresses.split_once(" and http://").unwrap()) {
            TcpStream::connect(address.parse::<SocketAddr>().unwrap()).unwrap();
        }

        let url = line.split(' ').nth(2).unwrap();
        let run = async |line: &str| {
            let mut command = home.command(line.split(' '));
            Process::run(command.env("BOTQ_URL", url).current_dir("/")).await.succeeded()
        };
        run("admin queue create jobs").await;
        run("admin item add jobs --data 1").await;
        run("work jobs --drain -- cat").await;
        assert_eq!(run("admin item show jobs 1 --json").await.json()["result"], 1);

        broker.terminate();
        let stopped = broker.wait().await.succeeded();
        assert_eq!(stopped.stdout, line + "\n");
        assert!(stopped.stderr.contains("admin.token"), "{stopped:?}");
    }
}

#[tokio::test]
async fn a_data_folder_or_port_in_use_is_refused_and_the_first_broker_goes_on() {
    let broker = Broker::start().await;
    let same_folder = [&ANY_PORTS[..], &["--data", broker.data().to_str().unwrap()]].concat();
    serve(broker.home(), &same_folder).wait().await.failed(1, "in use");

    let taken = broker.address().to_string();
    let same_port = ["--listen", &taken, "--http", "127.0.0.1:0", "--data", "other"];
    serve(broker.home(), &same_port).wait().await.failed(1, &taken);

    Process::run(broker.command(["admin", "status"]).env_remove("BOTQ_TOKEN")).await.succeeded();
}

#[tokio::test]
async fn a_worker_that_found_its_token_outlives_a_restart() {
    let mut broker = broker_with_jobs(json!({})).await;
    let mut command = broker.command(["work", "jobs", "--", "true"]);
    let _worker = Process::spawn(command.env_remove("BOTQ_TOKEN"));
    for completed in 1..=3 {
        admin(&broker, "item add jobs --data 1").await.succeeded();
        let worked = async || broker.queue("jobs").await.counts.completed == completed;
        eventually("the item is completed", worked).await;
        broker.terminate().await.succeeded();
        broker.restart().await;
    }
}

#[tokio::test]
async fn a_wrong_token_or_role_is_refused() {
    let broker = Broker::start().await;
    let create = async |token: &str| {
        let mut command = broker.command(["admin", "queue", "create", "jobs"]);
        Process::run(command.env("BOTQ_TOKEN", token)).await
    };
    create("wrong").await.failed(6, "token");
    create(broker.bot_token()).await.failed(6, "admin");
    assert_eq!(admin(&broker, "queue list --json").await.succeeded().stdout, "");
}

#[tokio::test]
async fn a_broker_that_is_down_is_reported_with_its_address() {
    let mut broker = Broker::start().await;
    broker.kill();
    let down = admin(&broker, "status").await.failed(7, &broker.address().to_string());
    assert!(down.stderr.contains("botq serve"), "{down:?}");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_descriptor_limit_is_raised() {
    let home = Home::default();
    let mut shell = std::process::Command::new("sh");
    shell.args(["-c", r#"ulimit -Sn 256; exec "$@""#, "sh"]).arg(botq_tests::binary());
    shell.arg("serve").args(ANY_PORTS).env_clear().env("HOME", home.path());
    let mut broker = Process::spawn(&mut shell);
    broker.first_line().await.unwrap();
    let limits = std::fs::read_to_string(format!("/proc/{}/limits", broker.pid())).unwrap();
    let line = limits.lines().find(|line| line.starts_with("Max open files")).unwrap();
    let words: Vec<_> = line.split_whitespace().collect();
    assert_eq!(words[3], words[4], "{line}");
}
