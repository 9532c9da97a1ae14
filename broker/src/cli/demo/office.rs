//! The demo's made-up work: invoices to pay, emails about them, entries for a ledger that is down now
//! and then, and reports that nobody writes.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::Result;
use botq_client::{Client, Config, Failed, Item, Outcome};
use botq_protocol::admin::{CreateQueue, LogLevel};
use botq_protocol::{Code, NewItem, Priority, Span};
use rand::{random_bool, random_range};
use serde_json::json;

use super::invoices::{self, Invoice};

/// Enough to show a backlog being worked off, and every kind of outcome soon.
const FIRST_INVOICES: u64 = 120;

/// Makes the queues, and their first items.
pub async fn furnish(admin: &Client) -> Result<()> {
    admin.call(CreateQueue { queue: "invoices".into(), settings: invoices::settings()? }).await?;
    for (queue, description, mut settings) in [
        ("emails", "Confirmations to send", json!({})),
        ("ledger", "Payments to book", json!({"stop_on_streak": 5, "reopen_after": "20s"})),
        ("reports", "Has no bot; work it yourself", json!({})),
    ] {
        (settings["description"], settings["backoff"]) = (description.into(), "3s".into());
        let settings = serde_json::from_value(settings)?;
        admin.call(CreateQueue { queue: queue.into(), settings }).await?;
    }
    let invoices = (1..=FIRST_INVOICES).map(invoice).collect::<Result<_>>()?;
    admin.add_many("invoices", invoices).await?;
    let reports = (1..=12).map(|month| NewItem::json(&json!({"month": month})));
    admin.add_many("reports", reports.collect::<Result<_, _>>()?).await?;
    Ok(())
}

/// Runs the bots until it is dropped.
pub async fn run(config: &Config) -> Result<()> {
    let connect = async |name: &str| Client::connect(config.clone().bot(name)).await;
    let (inbox, mailer, booker) =
        tokio::try_join!(connect("inbox"), connect("mailer"), connect("booker"))?;
    let work = |client: &Client, queue| client.worker(queue).shutdown(std::future::pending());
    let clerk = async |name: &str| -> Result<_> {
        Ok(work(&connect(name).await?, "invoices").concurrency(3).run(handle_invoice).await?)
    };
    let mailing = work(&mailer, "emails").run(mail);
    let start = Instant::now();
    let booking = work(&booker, "ledger").as_run(true).run(async |item| book(item, start).await);
    tokio::try_join!(
        until_deleted(receive(&inbox)),
        until_deleted(clerk("clerk-1")),
        until_deleted(clerk("clerk-2")),
        until_deleted(async { Ok(mailing.await?) }),
        until_deleted(async { Ok(booking.await?) }),
    )?;
    Ok(())
}

/// Deleting a queue is a fair thing to try, and ends only the bots that need it.
async fn until_deleted<T>(bot: impl Future<Output = Result<T>>) -> Result<()> {
    let code = |error: &anyhow::Error| error.downcast_ref::<botq_client::Error>()?.code();
    match bot.await {
        Err(error) if code(&error) != Some(Code::UnknownQueue) => Err(error),
        _ => Ok(()),
    }
}

fn invoice(number: u64) -> Result<NewItem> {
    let supplier = format!("S-{}", random_range(1001..1040));
    let amount = format!("{}.{:02}", random_range(20..5000), random_range(0..100));
    let order = (number % 23 != 5).then(|| format!("PO-{number:05}"));
    let item = NewItem::json(&Invoice { number, supplier, amount, order })?
        .key(format!("INV-{number:05}"));
    let item = item.tag(if random_bool(0.7) { "region:eu" } else { "region:us" });
    Ok(if random_bool(0.1) { item.tag("urgent").priority(Priority::High) } else { item })
}

async fn receive(client: &Client) -> Result<()> {
    for number in FIRST_INVOICES + 1.. {
        // The post comes in waves, so that the charts have a shape.
        take_a_while(50..300 + number / 100 % 7 * 120).await;
        client.add("invoices", invoice(number)?).await?;
    }
    Ok(())
}

/// The example's process, with a life's mishaps.
async fn handle_invoice(item: Item) -> Result<Outcome, Failed> {
    take_a_while(100..300).await;
    if item.step() == Some("read") && random_bool(0.12) {
        return Err(Failed::system("the scanner did not answer in time"));
    }
    let outcome = invoices::handle(&item, async |payment| match random_bool(0.02) {
        true => Err(Failed::system("the bank hung up before it confirmed the transfer")),
        false => Ok(format!("T-{:05}", payment.invoice)),
    });
    let outcome = outcome.await?;
    Ok(match item.step() {
        Some("pay") if item.id.is_multiple_of(4) => {
            outcome.follow_up("ledger", NewItem::new(item.data.clone()))
        }
        _ => outcome,
    })
}

async fn mail(_: Item) -> Result<Outcome, Failed> {
    take_a_while(40..200).await;
    Ok(if random_bool(0.05) { Outcome::defer(Span::seconds(15)) } else { ().into() })
}

/// The ledger is down for one minute in four, which trips the queue's emergency stop.
async fn book(item: Item, start: Instant) -> Result<Outcome, Failed> {
    if let Some(run) = &item.run {
        // A full log is no reason to fail an entry.
        _ = run.log(LogLevel::Info, format!("booking item {}", item.id)).await;
    }
    take_a_while(100..500).await;
    if start.elapsed().as_secs() / 60 % 4 == 1 {
        return Err(Failed::system("the ledger answered 503 Service Unavailable"));
    }
    Ok(().into())
}

async fn take_a_while(millis: Range<u64>) {
    tokio::time::sleep(Duration::from_millis(random_range(millis))).await;
}
