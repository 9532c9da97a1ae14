//! Client for the botq work-queue broker.
//!
//! A [`Client`] is cheap to clone and carries any number of calls over one connection. It
//! reconnects and resends by itself, and a resent call takes effect once.
//!
//! ```no_run
//! # async fn example() -> botq_client::Result<()> {
//! use botq_client::{Client, NewItem};
//!
//! let client = Client::from_env().await?;
//! client.add("invoices", NewItem::new(r#"{"amount": 12}"#).key("INV-1")).await?;
//! client.worker("invoices").concurrency(8).run(async |item| {
//!     let invoice: serde_json::Value = item.json()?;
//!     println!("{invoice}");
//!     Ok(())
//! }).await?;
//! # Ok(())
//! # }
//! ```

pub mod blocking;
mod client;
mod config;
mod connection;
mod error;
mod files;
pub mod local;
mod run;
mod signals;
#[doc(hidden)]
pub mod tls;
mod url;
mod worker;

pub use botq_protocol::*;
pub use bytes::Bytes;
pub use client::Client;
pub use config::Config;
pub use connection::cluster_view;
pub use error::{Error, Result};
pub use run::{RUN_VARIABLE, Run};
pub use signals::StopSignals;
pub use worker::{Failed, Item, Outcome, Summary, Worker};
