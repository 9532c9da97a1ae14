//! The `invoices` example, as processes of its own.

use std::process::Command;

use botq_client::State;
use botq_client::admin::{GetItem, ItemInfo};
use botq_tests::{Broker, Process, eventually};

fn example(broker: &Broker, token: &str, arguments: &str) -> Process {
    let mut command = Command::new(env!("CARGO_BIN_EXE_invoices-under-test"));
    command.args(arguments.split(' ')).current_dir(broker.home().path()).env_clear();
    command.env("HOME", broker.home().path()).env("BOTQ_URL", broker.url());
    Process::spawn(command.env("BOTQ_TOKEN", token))
}

async fn set_up() -> Broker {
    let broker = Broker::start().await;
    example(&broker, broker.admin_token(), "setup").wait().await.succeeded();
    broker
}

fn bots(broker: &Broker, bank_takes: &str) -> [Process; 2] {
    ["one", "two"]
        .map(|name| example(broker, broker.bot_token(), &format!("bot {name} {bank_takes}")))
}

async fn invoice(broker: &Broker, id: u64) -> ItemInfo {
    broker.admin().await.call(GetItem { queue: "invoices".into(), id }).await.unwrap()
}

async fn admin(broker: &Broker, line: &str) {
    broker.run(["admin"].into_iter().chain(line.split(' '))).await.succeeded();
}

async fn until(broker: &Broker, completed: u64, review: u64) {
    eventually(&format!("{completed} are completed, and {review} in review"), async || {
        let counts = broker.queue("invoices").await.counts;
        (counts.completed, counts.review) == (completed, review)
    })
    .await;
}

/// The invoices that the bank has paid, in order of their numbers.
fn paid(broker: &Broker) -> Vec<String> {
    let bank = broker.home().read("bank.txt");
    let mut paid =
        Vec::from_iter(bank.lines().map(|line| line.split(':').next().unwrap().to_owned()));
    paid.sort();
    paid
}

#[tokio::test]
async fn two_bots_see_each_invoice_and_a_large_one_waits_for_approval() {
    let broker = set_up().await;
    let _bots = bots(&broker, "0s");
    until(&broker, 2, 1).await;
    assert_eq!(paid(&broker), ["invoice 1", "invoice 3"]);
    let waiting = invoice(&broker, 2).await;
    assert_eq!(waiting.review_reason.unwrap(), "9800.50 to S-1002 is above the limit");

    admin(&broker, "item approve invoices 2").await;
    until(&broker, 3, 0).await;
    assert_eq!(paid(&broker), ["invoice 1", "invoice 2", "invoice 3"]);
    for id in 1..=3 {
        let steps = invoice(&broker, id).await.earlier_steps;
        assert_ne!(steps[0].by, steps[1].by);
    }
    eventually("each has its email", async || broker.queue("emails").await.counts.pending == 3)
        .await;
}

#[tokio::test]
async fn a_bot_killed_while_it_pays_leaves_the_invoice_to_a_person_and_none_is_paid_twice() {
    let mut broker = set_up().await;
    admin(&broker, "item cancel invoices 2 3").await;
    let mut doomed = bots(&broker, "1h");
    eventually("the money has left", async || !paid(&broker).is_empty()).await;
    doomed.iter_mut().for_each(Process::kill);

    let _eager = bots(&broker, "0s");
    until(&broker, 0, 1).await;
    broker.restart().await;
    // Paying comes first, so a later invoice that gets through shows that the first was not on offer.
    let later = r#"{"number":4,"supplier":"S","amount":"1.00","order":"PO"}"#;
    admin(&broker, &format!("item add invoices --data {later}")).await;
    until(&broker, 1, 1).await;
    let item = invoice(&broker, 1).await;
    assert_eq!(
        (item.state, item.kind.unwrap(), item.step.unwrap()),
        (State::Review, "interrupted".into(), "pay".into())
    );

    admin(&broker, "item pass invoices 1 --comment found-on-the-statement").await;
    until(&broker, 2, 0).await;
    assert_eq!(paid(&broker), ["invoice 1", "invoice 4"]);
}
