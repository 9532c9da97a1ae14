//! Works through the `produce` example's invoices without the worker loop, a batch a round trip.

use botq_client::{Action, Client, Lock, Settle, Span};

#[tokio::main]
async fn main() -> botq_client::Result<()> {
    run(Client::from_env().await?).await
}

pub async fn run(client: Client) -> botq_client::Result<()> {
    // Nothing renews this lease, so it has to cover a whole batch.
    let lock = Lock::new("invoices").max(8).lease(Span::minutes(5));
    let mut locked = client.lock(lock.clone()).await?;
    while !locked.items.is_empty() {
        let items = locked.items.iter().map(|item| (item.token, Action::complete())).collect();
        let settled = client.settle(Settle { items, next: Some(lock.clone()) }).await?;
        for (item, answer) in locked.items.iter().zip(settled.items) {
            println!("item {} is {}", item.id, answer?.state);
        }
        locked = settled.next.transpose()?.unwrap_or_default();
    }
    client.close().await;
    Ok(())
}
