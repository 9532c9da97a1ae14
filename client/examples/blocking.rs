//! Works through the `produce` example's invoices with no async code, in two steps each.

use std::thread::sleep;
use std::time::Duration;

use botq_client::blocking::Client;

fn main() -> botq_client::Result<()> {
    run(&Client::from_env()?)
}

pub fn run(client: &Client) -> botq_client::Result<()> {
    let summary = client.worker("invoices").concurrency(4).drain(true).run(|item| {
        // A retry finds the checkpoint, and does not print the invoice a second time.
        if item.status.as_deref() != Some("printed") {
            println!("printing invoice {}", item.id);
            sleep(Duration::from_millis(20));
            item.checkpoint("printed")?;
        }
        println!("posting invoice {}", item.id);
        Ok(())
    })?;
    println!("{} completed", summary.completed);
    Ok(())
}
