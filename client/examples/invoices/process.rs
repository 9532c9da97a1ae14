//! An invoice's way: it is read, checked by a second bot, approved by a person if it is large, and
//! paid. `botq demo` runs this file too.

use botq_client::{Failed, Item, NewItem, Outcome, SettingsPatch};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Anything larger needs a person's approval.
const APPROVAL_ABOVE_CENTS: u64 = 400_000;

#[derive(Serialize, Deserialize)]
pub struct Invoice {
    pub number: u64,
    pub supplier: String,
    /// As printed, such as `2455.00`.
    pub amount: String,
    pub order: Option<String>,
}

/// The result of the step `read`.
#[derive(Serialize, Deserialize, PartialEq)]
pub struct Payment {
    pub invoice: u64,
    pub to: String,
    pub cents: u64,
}

/// Of the queue `invoices`. Later steps come first, so that what is begun gets done.
pub fn settings() -> serde_json::Result<SettingsPatch> {
    serde_json::from_value(json!({
        "description": "Supplier invoices to read, check, approve and pay",
        "columns": ["supplier", "amount"],
        "backoff": "3s",
        "steps": [
            {"name": "read"},
            {"name": "check", "priority": "high", "four_eyes": true},
            {"name": "approve", "priority": "higher", "approval_timeout": "7d"},
            {"name": "pay", "priority": "highest", "repeatable": false},
        ],
    }))
}

/// Does the item's step. `bank` makes a transfer, and gives its reference.
pub async fn handle(
    item: &Item,
    bank: impl AsyncFnOnce(&Payment) -> Result<String, Failed>,
) -> Result<Outcome, Failed> {
    if item.step() == Some("read") {
        return Outcome::json(&read(item)?);
    }
    let payment: Payment = item.result_of("read")?;
    // This also stops an invoice that somebody has edited since it was read.
    if read(item)? != payment {
        return Err(Failed::business("it no longer reads as it did; retry it from the first step"));
    }
    let lacks_approval = payment.cents > APPROVAL_ABOVE_CENTS && item.approval().is_none();
    match item.step() {
        Some("check") => Ok(Outcome::from(()).report("checked", &payment.to)),
        Some("approve" | "pay") if lacks_approval => {
            let amount = item.json::<Invoice>()?.amount;
            Ok(Outcome::ask_approval(format!("{amount} to {} is above the limit", payment.to)))
        }
        Some("approve") => Ok(().into()),
        Some("pay") => {
            // Should this bot die from here on, a person finds out whether the money has left.
            let reference = bank(&payment).await?;
            let advice =
                json!({"to": payment.to, "invoice": payment.invoice, "reference": reference});
            Ok(Outcome::json(&reference)?.follow_up("emails", NewItem::json(&advice)?))
        }
        other => {
            Ok(Outcome::manual(format!("no bot knows the step {}", other.unwrap_or_default())))
        }
    }
}

fn read(item: &Item) -> Result<Payment, Failed> {
    let Invoice { number, supplier, amount, order } = item.json()?;
    if order.is_none() {
        return Err(Failed::business(format!("supplier {supplier} has no purchase order for it")));
    }
    let digits = amount.split_once('.').filter(|(_, cents)| cents.len() == 2);
    let cents = digits.and_then(|(whole, cents)| format!("{whole}{cents}").parse().ok());
    let cents = cents.ok_or_else(|| Failed::business(format!("{amount:?} is not an amount")))?;
    Ok(Payment { invoice: number, to: supplier, cents })
}
