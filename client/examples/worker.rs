//! Works through the invoices that the `produce` example adds, eight at a time.

use botq_client::{Client, Failed, Outcome};
use serde::Deserialize;

#[derive(Deserialize)]
struct Invoice {
    number: u32,
    amount: i64,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    run(Client::from_env().await?).await
}

pub async fn run(client: Client) -> Result<(), Box<dyn std::error::Error>> {
    // Without `drain` it would wait for more work, until Ctrl-C or SIGTERM.
    let worker = client.worker("invoices").concurrency(8).drain(true);
    let summary = worker
        .run(async |item| {
            let invoice: Invoice = item.json()?;
            match invoice.amount {
                ..0 => Err(Failed::business("the amount is negative")),
                0 => Ok(Outcome::warning(r#""nothing to bill""#)),
                _ => Outcome::json(&format!("billed invoice {}", invoice.number)),
            }
        })
        .await?;
    println!("{} completed, {} failed", summary.completed, summary.failed);
    Ok(())
}
