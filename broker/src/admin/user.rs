//! `botq admin user`.

use anyhow::Result;
use botq_protocol::admin::*;
use serde_json::json;

use super::Admin;
use super::confirm::Confirm;
use super::listing::{Listing, Row};
use super::token::{as_fields, listed};
use crate::cli::output::note;

super::commands! {
    /// Make a user, and print the one-time link by which they choose a password
    Create(Create),
    /// List the users
    List(List),
    /// Show what a user may do
    Show(Show),
    /// Change a user. Grants replace those before, and an empty value takes one away
    Update(Update),
    /// Print a one-time link by which a user chooses a new password
    Reset(Reset),
    /// End a user's sessions, and let them sign in no more
    Disable(Switch<true>),
    /// Let a disabled user sign in again
    Enable(Switch<false>),
    /// Delete a user. Their entries in the audit trail stay
    Delete(Delete),
}

#[derive(clap::Args)]
struct Particulars {
    name: String,
    /// ROLE on the whole broker, ROLE:queue=NAME or ROLE:label=NAME. Can be repeated
    #[arg(long = "grant", value_name = "GRANT", num_args = 0..=1)]
    grants: Option<Vec<Grant>>,
    /// For alerts, and for the link that replaces a forgotten password
    #[arg(long, value_name = "ADDRESS")]
    email: Option<String>,
    /// Such as Europe/Berlin
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
}

#[derive(clap::Args)]
#[command(mut_arg("grants", |grants| grants.required(true)))]
pub struct Create {
    #[command(flatten)]
    user: Particulars,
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
pub struct Update {
    #[command(flatten)]
    user: Particulars,
}

#[derive(clap::Args)]
pub struct Reset {
    name: String,
}

#[derive(clap::Args)]
pub struct Switch<const DISABLED: bool> {
    name: String,
}

#[derive(clap::Args)]
pub struct Delete {
    name: String,
    #[command(flatten)]
    confirm: Confirm,
}

fn print_link(admin: &Admin, link: &UserLink) -> Result<()> {
    admin.output.outcome(link, &link.link)?;
    if !admin.output.json {
        note(format!("Send this to {}. It works once, until {}.", link.user.name, link.expires));
    }
    Ok(())
}

impl Create {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Particulars { name, grants, email, time_zone } = self.user;
        let create = CreateUser { name, email, time_zone, grants: grants.unwrap_or_default() };
        print_link(admin, &admin.client.call(create).await?)
    }
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let page = admin.client.call(ListUsers { cursor }).await?;
            Ok((page.users, page.next))
        };
        let if_empty =
            "There are no users. Make one with `botq admin user create NAME --grant admin`.";
        self.listing.print(admin.output, if_empty, fetch).await
    }
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        admin.output.object(&admin.client.call(GetUser { name: self.name }).await?, as_fields)
    }
}

impl Update {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Particulars { name, grants, email, time_zone } = self.user;
        let update = UpdateUser { name, email, time_zone, grants, disabled: None };
        admin.output.object(&admin.client.call(update).await?, as_fields)
    }
}

impl Reset {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        print_link(admin, &admin.client.call(ResetUser { name: self.name }).await?)
    }
}

impl<const DISABLED: bool> Switch<DISABLED> {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let update = UpdateUser { name: self.name, disabled: Some(DISABLED), ..Default::default() };
        let user = admin.client.call(update).await?;
        admin.output.outcome(&user, &format!("user {} is {}", user.name, state(&user)))
    }
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let delete = |dry_run| DeleteUser { name: self.name.clone(), dry_run };
        let name = admin.client.call(delete(true)).await?.name;
        let deleted = !self.confirm.dry_run;
        if deleted {
            self.confirm.ask(&format!("delete user {name}"))?;
            admin.client.call(delete(false)).await?;
        }
        let line = format!("{} user {name}", if deleted { "deleted" } else { "would delete" });
        admin.output.outcome(&json!({"deleted": deleted, "name": name}), &line)
    }
}

fn state(user: &UserInfo) -> &'static str {
    match (user.disabled, user.has_password) {
        (true, _) => "disabled",
        (false, false) => "invited",
        (false, true) => "active",
    }
}

impl Row for UserInfo {
    const HEADER: &[&str] = &["user", "state", "grants", "email", "time zone", "last sign-in"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            state(self).into(),
            listed(&self.grants),
            listed(&self.email),
            listed(&self.time_zone),
            listed(self.last_sign_in),
        ]
    }
}
