//! Shipping logs and backups to S3. The two go side by side, so that neither waits for the other.
//! What is still to do is in the store, so a restart or another leader takes it up.

mod backups;
mod logs;
mod operations;
mod trouble;
mod upload;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use botq_protocol::admin::ShippedBackup;
use botq_protocol::{Refusal, Span, Time};
use botq_store::{Store, Write};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use trouble::Trouble;

use super::Service;
use super::shelf::Shelf;
use super::views::time_zone;
use crate::bucket::{Bucket, ShippingOptions};
use crate::cron::Schedule;

const STATE: &str = "state";
const BACKUPS_REMEMBERED: usize = 1000;

/// The options, checked.
pub struct Destination {
    bucket: Bucket,
    schedule: Option<Schedule>,
    options: ShippingOptions,
}

pub struct Shipping {
    to: Destination,
    state: Shelf<State>,
    wake_logs: Notify,
    wake_backups: Notify,
    /// Of the backup under way.
    sent_bytes: AtomicU64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    /// The number of the last backup that was ordered, and of the last that was shipped.
    ordered: u64,
    shipped: u64,
    /// The schedule's ticks up to this time have been dealt with.
    ticked: Option<Time>,
    upload: Option<Upload>,
    /// Oldest first. Retention deletes no others, so a broker that starts empty harms none.
    backups: Vec<ShippedBackup>,
    /// By [`trouble::Cargo`].
    troubles: [Option<Trouble>; 2],
}

/// A backup that has been begun.
#[derive(Clone, Serialize, Deserialize)]
struct Upload {
    id: String,
    backup: ShippedBackup,
}

impl State {
    /// One that has begun may lack what was acknowledged since, so it does not serve a new order.
    fn order(&mut self) -> u64 {
        let begun = self.upload.as_ref().map_or(self.shipped, |upload| upload.backup.number);
        self.ordered = self.ordered.max(begun + 1);
        self.ordered
    }
}

impl Destination {
    pub fn open(options: &ShippingOptions) -> Result<Self, Refusal> {
        let open = || {
            if options.logs_every < Span::seconds(1) {
                return Err(Refusal::invalid("logs_every must be at least 1s"));
            }
            if options.keep_backups.is_some_and(|count| !(1..BACKUPS_REMEMBERED).contains(&count)) {
                let most = BACKUPS_REMEMBERED - 1;
                let message =
                    format!("keep_backups must be from 1 to {most}; without it, all stay");
                return Err(Refusal::invalid(message));
            }
            let zone = options.time_zone.as_deref().map(time_zone).transpose()?;
            let zone = zone.unwrap_or_else(TimeZone::system);
            let schedule = options.backups.as_ref().map(|cron| Schedule::new(cron, zone));
            let schedule = schedule.transpose().map_err(|why| why.at("backups"))?;
            Ok(Self { bucket: Bucket::open(options)?, schedule, options: options.clone() })
        };
        open().map_err(|why| why.at("[shipping]"))
    }
}

impl Shipping {
    pub fn open(store: &Store, options: &ShippingOptions) -> anyhow::Result<Self> {
        Ok(Self {
            to: Destination::open(options)?,
            state: Shelf::open("shipping", store)?,
            wake_logs: Notify::new(),
            wake_backups: Notify::new(),
            sent_bytes: AtomicU64::new(0),
        })
    }

    fn state(&self) -> Arc<State> {
        self.state.get(STATE).unwrap_or_default()
    }

    /// Stores what `change` makes of the state, along with the writes that it adds.
    async fn change<T>(
        &self,
        change: impl FnOnce(&mut State, &mut Vec<Write>) -> T,
    ) -> Result<T, Refusal> {
        let mut turn = self.state.turn().await;
        let mut state = State::clone(&self.state());
        let outcome = change(&mut state, &mut turn.writes);
        turn.put(STATE, state);
        turn.commit().await.map(|()| outcome)
    }
}

impl Service {
    /// It ends early only with a storage fault, which has been logged.
    pub async fn run_shipping(self: Arc<Self>) {
        if let Some(shipping) = &self.shipping {
            let both =
                async { tokio::join!(self.ship_logs(shipping), self.ship_backups(shipping)) };
            self.stop.run_until_cancelled(both).await;
            self.ship_last_logs(shipping).await;
        }
    }
}
