//! Asking after the shipping, and ordering some.

use std::sync::atomic::Ordering;

use botq_protocol::admin::{GetShipping, ShipBackup, ShipLogs, ShippingOrder, ShippingStatus};
use botq_protocol::{Code, Refusal, Time};

use super::Shipping;
use super::trouble::Cargo;
use crate::service::receipts::receipt;
use crate::service::{Call, Perform, Service};

const BACKUPS_SHOWN: usize = 100;

impl Service {
    fn shipping(&self) -> Result<&Shipping, Refusal> {
        let message = "nothing is shipped; give the broker's configuration file a table [shipping]";
        self.shipping.as_ref().ok_or_else(|| Refusal::new(Code::WrongState, message))
    }
}

impl Perform<GetShipping> for Service {
    async fn perform(&self, _: Call<'_>, _: GetShipping) -> Result<ShippingStatus, Refusal> {
        let Some(shipping) = &self.shipping else { return Ok(ShippingStatus::default()) };
        let (bucket, ships_logs) = (&shipping.to.bucket, shipping.to.options.logs);
        let waiting = if ships_logs { self.waiting_files().await } else { Vec::new() };
        let state = shipping.state();
        let error = |cargo: Cargo| Some(state.troubles[cargo as usize].clone()?.error);
        Ok(ShippingStatus {
            url: Some(bucket.url(&bucket.prefix)),
            ships_logs,
            waiting_files: waiting.len() as u64,
            waiting_bytes: waiting.iter().map(|file| file.bytes - file.shipped_bytes).sum(),
            logs_error: error(Cargo::Logs).filter(|_| ships_logs),
            waiting_backup: Some(state.ordered).filter(|&ordered| ordered > state.shipped),
            sent_bytes: shipping.sent_bytes.load(Ordering::Relaxed),
            backup_error: error(Cargo::Backups),
            next_backup: shipping.next_backup(),
            backups: state.backups.iter().rev().take(BACKUPS_SHOWN).cloned().collect(),
        })
    }
}

impl Perform<ShipBackup> for Service {
    async fn perform(&self, call: Call<'_>, _: ShipBackup) -> Result<ShippingOrder, Refusal> {
        let shipping = self.shipping()?;
        let ordering = shipping.change(|state, writes| {
            if let Some(first_answer) = self.first_answer(call.request)? {
                return Ok(first_answer);
            }
            let order = ShippingOrder { time: Time::now(), backup: Some(state.order()) };
            writes.extend(receipt(call.request, &order));
            Ok(order)
        });
        let order = ordering.await?;
        shipping.wake_backups.notify_one();
        order
    }
}

impl Perform<ShipLogs> for Service {
    async fn perform(&self, _: Call<'_>, _: ShipLogs) -> Result<ShippingOrder, Refusal> {
        let (shipping, time) = (self.shipping()?, Time::now());
        if !shipping.to.options.logs {
            let message = "the logs are not shipped; take `logs = false` out of [shipping]";
            return Err(Refusal::new(Code::WrongState, message));
        }
        shipping.wake_logs.notify_one();
        Ok(ShippingOrder { time, backup: None })
    }
}
