//! Takes invoices through four steps, with a second pair of eyes and a person in the loop.
//!
//! `setup` makes the queues and adds invoices. `bot NAME [SPAN]` works on them, and the check needs
//! two names. The bank is the file `bank.txt`, and takes `SPAN` to confirm a transfer.

mod process;

use std::error::Error;
use std::fs::OpenOptions;
use std::io::Write;

use botq_client::admin::{PutQueue, Role};
use botq_client::{Client, Config, Failed, NewItem, Span};
use process::{Invoice, Payment};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["setup"] => set_up().await,
        ["bot", name] => work(name, Span::ZERO).await,
        ["bot", name, delay] => work(name, delay.parse()?).await,
        _ => Err("give `setup`, or `bot NAME [SPAN]`".into()),
    }
}

async fn set_up() -> Result<(), Box<dyn Error>> {
    let admin = Client::connect(Config::from_env_as(Role::Admin)?).await?;
    admin.call(PutQueue { queue: "invoices".into(), settings: process::settings()? }).await?;
    admin.call(PutQueue { queue: "emails".into(), ..PutQueue::default() }).await?;
    for (number, amount) in (1..).zip(["120.00", "9800.50", "2455.00"]) {
        let (supplier, order) = (format!("S-100{number}"), Some(format!("PO-{number}")));
        let invoice = Invoice { number, supplier, amount: amount.into(), order };
        admin.add("invoices", NewItem::json(&invoice)?.key(format!("INV-{number:05}"))).await?;
    }
    Ok(())
}

async fn work(name: &str, delay: Span) -> Result<(), Box<dyn Error>> {
    let client = Client::connect(Config::from_env()?.bot(name)).await?;
    let worker = client.worker("invoices").lease(Span::seconds(10));
    worker
        .run(async |item| {
            process::handle(&item, async |payment| transfer(payment, delay).await).await
        })
        .await?;
    Ok(())
}

async fn transfer(payment: &Payment, delay: Span) -> Result<String, Failed> {
    let Payment { invoice, to, cents } = payment;
    let mut bank = OpenOptions::new().create(true).append(true).open("bank.txt")?;
    bank.write_all(format!("invoice {invoice}: {cents} cents to {to}\n").as_bytes())?;
    tokio::time::sleep(delay.into()).await;
    Ok(format!("T-{invoice:05}"))
}
