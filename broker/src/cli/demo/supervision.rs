//! The demo's calendar, monitors and rules.

use anyhow::Result;
use botq_client::Client;
use botq_protocol::admin::{SaveCalendar, SaveMonitor, SaveRule};
use serde_json::{from_value, json};

pub async fn furnish(admin: &Client) -> Result<()> {
    let office = json!({"name": "office", "time_zone": "UTC", "hours": ["mon-fri 08:00-18:00"]});
    admin.call(from_value::<SaveCalendar>(office)?).await?;
    for (name, monitor) in [
        ("booker-alive", json!({"kind": "dead_mans_switch", "bot": "booker", "silence": "2m"})),
        ("invoices-usual", json!({"kind": "learned", "queue": "invoices"})),
        ("reports-wait", json!({"kind": "backlog", "queue": "reports", "unattended": "10s"})),
    ] {
        let monitor = from_value(monitor)?;
        admin.call(SaveMonitor { name: name.into(), monitor, dry_run: false }).await?;
    }
    let rule = from_value(json!({
        "description": "Tells purchasing of invoices that cannot be paid",
        "event": "item_failed",
        "conditions": {"queue": "invoices", "kind": "business"},
        "actions": [{"action": "add_item", "queue": "emails", "data": {"to": "purchasing", "see": "{link}"}}],
    }))?;
    admin.call(SaveRule { name: "tell-purchasing".into(), rule, dry_run: false }).await?;
    Ok(())
}
