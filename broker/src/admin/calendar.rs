//! `botq admin calendar`.

use anyhow::Result;
use botq_protocol::admin::{
    CalendarInfo, DeleteCalendar, GetCalendar, ListCalendars, SaveCalendar,
};

use super::Admin;
use super::confirm::Confirm;
use super::listing::{Listing, Row};
use crate::cli::table::{fields, shorten};

super::commands! {
    /// Save working hours under a name, in place of any calendar that has it
    Save(Save),
    /// List the calendars
    List(List),
    /// Show a calendar
    Show(Show),
    /// Delete a calendar that nothing uses
    Delete(Delete),
}

#[derive(clap::Args)]
pub struct Save {
    name: String,
    /// Such as Europe/Berlin
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: String,
    /// Such as 'mon-fri 09:00-17:00' or 'sat 22:00-06:00'. Repeat it for more
    #[arg(long, value_name = "SHIFT", required = true)]
    hours: Vec<String>,
    /// Such as 2027-12-25 or 2027-08-02..2027-08-13. Repeat it for more
    #[arg(long = "holiday", value_name = "DAY")]
    holidays: Vec<String>,
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub struct Show {
    name: String,
}

#[derive(clap::Args)]
pub struct Delete {
    name: String,
    #[command(flatten)]
    confirm: Confirm,
}

impl Save {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { name, time_zone, hours, holidays } = self;
        let save = SaveCalendar { name, time_zone, hours, holidays, dry_run: false };
        let calendar = admin.client.call(save).await?;
        admin.output.outcome(&calendar, &format!("calendar {} is saved", calendar.name))
    }
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let page = admin.client.call(ListCalendars { cursor }).await?;
            Ok((page.calendars, page.next))
        };
        let if_empty = "There are no calendars. Make one with `botq admin calendar save`.";
        self.listing.print(admin.output, if_empty, fetch).await
    }
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let calendar = admin.client.call(GetCalendar { name: self.name }).await?;
        admin.output.object(&calendar, |it| {
            fields([
                ("name", it.name.clone()),
                ("time zone", it.time_zone.clone()),
                ("hours", it.hours.join("; ")),
                ("holidays", it.holidays.join("; ")),
                ("saved", format!("{} by {}", it.saved, it.saved_by)),
            ])
        })
    }
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let delete = |dry_run| DeleteCalendar { name: self.name.clone(), dry_run };
        self.confirm.delete(admin, "calendar", &self.name, delete).await
    }
}

impl Row for CalendarInfo {
    const HEADER: &[&str] = &["calendar", "time zone", "holidays", "hours"];

    fn cells(&self) -> Vec<String> {
        let (holidays, hours) = (self.holidays.len().to_string(), self.hours.join("; "));
        vec![self.name.clone(), self.time_zone.clone(), holidays, shorten(&hours, 120)]
    }
}
