//! `botq admin bot`.

use anyhow::{Result, bail};
use botq_protocol::admin::{BotInfo, DeleteBot, GetBot, ListBots, OkToRun, UpdateBot};

use super::Admin;
use super::confirm::Confirm;
use super::listing::{Listing, Row};
use crate::cli::exit::Exit;
use crate::cli::table::fields;
use crate::cli::text::optional;

super::commands! {
    /// List the bots that have called or been set up
    List(List),
    /// Show a bot
    Show(Show),
    /// Let a bot lock items again
    Enable(Turn<true>),
    /// Keep a bot from locking items. It can settle those that it holds
    Disable(Turn<false>),
    /// Limit a bot to a calendar's working hours, or lift the limit
    Update(Update),
    /// Succeed if starting a bot is worth it now
    OkToRun(Ask),
    /// Forget a bot and its settings
    Delete(Delete),
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub struct Show {
    bot: String,
}

#[derive(clap::Args)]
pub struct Turn<const ENABLED: bool> {
    bot: String,
}

#[derive(clap::Args)]
pub struct Update {
    bot: String,
    /// The calendar whose hours it keeps
    #[arg(long, value_name = "NAME", required_unless_present = "no_calendar")]
    calendar: Option<String>,
    /// Let it work at any hour
    #[arg(long, conflicts_with = "calendar")]
    no_calendar: bool,
}

#[derive(clap::Args)]
pub struct Ask {
    bot: String,
    /// Also ask whether this queue would hand out an item
    #[arg(long)]
    queue: Option<String>,
}

#[derive(clap::Args)]
pub struct Delete {
    bot: String,
    #[command(flatten)]
    confirm: Confirm,
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let page = admin.client.call(ListBots { cursor }).await?;
            Ok((page.bots, page.next))
        };
        self.listing.print(admin.output, "No bot has called yet.", fetch).await
    }
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let bot = admin.client.call(GetBot { bot: self.bot }).await?;
        admin.output.object(&bot, |bot| fields(BotInfo::HEADER.iter().copied().zip(bot.cells())))
    }
}

impl<const ENABLED: bool> Turn<ENABLED> {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let update = UpdateBot { bot: self.bot, enabled: Some(ENABLED), calendar: None };
        change(admin, update, if ENABLED { "is enabled" } else { "is disabled" }).await
    }
}

impl Update {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let calendar = Some(self.calendar.unwrap_or_default());
        change(admin, UpdateBot { bot: self.bot, enabled: None, calendar }, "is updated").await
    }
}

async fn change(admin: &Admin, update: UpdateBot, done: &str) -> Result<()> {
    let bot = admin.client.call(update).await?;
    // A misspelt name would otherwise look like a success.
    let doubt = if bot.last_heard.is_none() { "; no bot of this name has called yet" } else { "" };
    admin.output.outcome(&bot, &format!("bot {} {done}{doubt}", bot.name))
}

impl Ask {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let advice = admin.client.call(OkToRun { bot: Some(self.bot), queue: self.queue }).await?;
        admin.output.outcome(&advice, if advice.ok { "yes" } else { "no" })?;
        if let Some(reason) = advice.reason {
            let until = optional(advice.not_before.map(|time| format!(" until {time}")));
            bail!(Exit::Conflict.because(format!("starting is not worth it: {reason}{until}")));
        }
        Ok(())
    }
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let delete = |dry_run| DeleteBot { bot: self.bot.clone(), dry_run };
        self.confirm.delete(admin, "bot", &self.bot, delete).await
    }
}

impl Row for BotInfo {
    const HEADER: &[&str] = &["bot", "state", "calendar", "last heard", "last progress", "queues"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            self.hindrance.map_or("may work".into(), |why| why.to_string().replace('_', " ")),
            optional(self.calendar.as_ref()),
            optional(self.last_heard),
            optional(self.last_progress),
            self.queues.join(", "),
        ]
    }
}
