//! The botq broker, as a library that programs and tests can embed.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> anyhow::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! let broker = botq::Broker::start(botq::Options::new(folder.path())).await?;
//! println!("{}", broker.url());
//! broker.stop().await
//! # }
//! ```

mod actors;
mod admin;
mod agent;
mod broker;
mod bucket;
pub mod cli;
mod clock;
mod console;
pub mod cron;
mod door;
mod follower;
mod http;
mod kafka;
mod mail;
mod options;
mod private_file;
mod service;
mod tls;
mod webhook;
mod wire;

pub use broker::Broker;
pub use bucket::ShippingOptions;
pub use kafka::KafkaOptions;
pub use mail::{MailOptions, MailSecurity, Password};
pub use options::{ClusterOptions, Options, Patience};
pub use service::LogOptions;
