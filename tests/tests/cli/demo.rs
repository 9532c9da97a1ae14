use std::path::Path;

use botq_tests::{Home, Process, eventually};

#[tokio::test]
async fn the_demo_works_its_queues_its_hints_run_and_it_cleans_up() {
    let home = Home::default();
    let mut demo = home.command(["demo", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"]);
    let mut demo = Process::spawn(&mut demo);
    eventually("it shows the queues", async || demo.stdout().contains("reports")).await;
    let hints = demo.stderr();
    let url = hints.lines().find_map(|line| line.strip_prefix("  export BOTQ_URL=")).unwrap();
    let run = async |line: &str| {
        Process::run(home.command(line.split(' ')).env("BOTQ_URL", url)).await.succeeded()
    };

    eventually("items are completed and failed", async || {
        let queues = run("admin queue list --json").await.json_lines();
        let (emails, invoices) = (&queues[0]["counts"], &queues[1]["counts"]);
        emails["completed"] != 0 && invoices["completed"] != 0 && invoices["failed"] != 0
    })
    .await;
    let commands: Vec<_> = hints.lines().filter_map(|line| line.strip_prefix("  botq ")).collect();
    assert_eq!(commands.len(), 4);
    for command in commands {
        assert_ne!(run(command).await.stdout, "");
    }
    run("admin queue delete invoices --force --yes").await;
    assert_eq!(run("admin queue show reports --json").await.json()["counts"]["completed"], 12);

    let folder = Path::new(hints.trim_end().rsplit_once("which are in ").unwrap().1);
    assert!(folder.join("admin.token").exists());
    demo.terminate();
    demo.wait().await.succeeded();
    assert!(!folder.exists());
}
