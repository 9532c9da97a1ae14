//! Adds invoices to the queue `invoices`. Running it again adds nothing, because they have keys.
//!
//! ```text
//! botq admin queue create invoices
//! cargo run -p botq-client --example produce
//! ```

use botq_client::{Added, Client, NewItem};
use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    run(Client::from_env().await?).await
}

pub async fn run(client: Client) -> Result<(), Box<dyn std::error::Error>> {
    let mut invoices = Vec::new();
    for number in 1..=20 {
        let invoice = json!({ "number": number, "amount": number * 50 - 100 });
        invoices.push(NewItem::json(&invoice)?.key(format!("INV-{number}")));
    }
    let answers = client.add_many("invoices", invoices).await?;
    let added = answers.iter().filter(|answer| matches!(answer, Added::Added(_))).count();
    println!("{added} added, {} were there already", answers.len() - added);
    Ok(())
}
