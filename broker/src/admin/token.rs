//! `botq admin token` and `botq admin whoami`.

use anyhow::Result;
use botq_protocol::When;
use botq_protocol::admin::*;
use serde_json::json;

use super::Admin;
use super::confirm::Confirm;
use super::listing::{Listing, Row};
use crate::cli::output::note;
use crate::cli::table::fields;

super::commands! {
    /// Make a token, and print it this once
    Create(Create),
    /// List the tokens
    List(List),
    /// Show what a token may do
    Show(Show),
    /// Replace a token's grants, labels or rights. A flag with no value leaves it none
    Update(Update),
    /// End a token at once, on open connections too
    Revoke(Revoke),
}

#[derive(clap::Args)]
struct Powers {
    /// ROLE on the whole broker, ROLE:queue=NAME or ROLE:label=NAME. Can be repeated
    #[arg(long = "grant", value_name = "GRANT", num_args = 0..=1)]
    grants: Option<Vec<Grant>>,
    /// An item label that it holds. Can be repeated
    #[arg(long = "label", value_name = "LABEL", num_args = 0..=1)]
    labels: Option<Vec<String>>,
    /// A further operation that it may call, such as queue.create. Can be repeated
    #[arg(long = "right", value_name = "OPERATION", num_args = 0..=1)]
    rights: Option<Vec<String>>,
}

#[derive(clap::Args)]
#[command(mut_arg("grants", |grants| grants.required(true)))]
pub struct Create {
    name: String,
    #[command(flatten)]
    powers: Powers,
    /// The bot name of all who use it, whatever name they give
    #[arg(long, value_name = "NAME")]
    bot: Option<String>,
    /// When it ends: a time, or a span such as 90d [default: never]
    #[arg(long, value_name = "WHEN")]
    expires: Option<When>,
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
    name: String,
    #[command(flatten)]
    powers: Powers,
}

#[derive(clap::Args)]
pub struct Revoke {
    name: String,
    #[command(flatten)]
    confirm: Confirm,
}

#[derive(clap::Args)]
pub struct Whoami {}

impl Create {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { name, powers, bot, expires } = self;
        let grants = powers.grants.unwrap_or_default();
        let [labels, rights] = [powers.labels, powers.rights].map(Option::unwrap_or_default);
        let new =
            admin.client.call(CreateToken { name, grants, labels, rights, bot, expires }).await?;
        admin.output.outcome(&new, &new.token)?;
        if !admin.output.json {
            note("Keep the token now, as BOTQ_TOKEN; it cannot be shown again.");
        }
        Ok(())
    }
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let page = admin.client.call(ListTokens { cursor }).await?;
            Ok((page.tokens, page.next))
        };
        self.listing.print(admin.output, "There are no tokens.", fetch).await
    }
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        admin.output.object(&admin.client.call(GetToken { name: self.name }).await?, as_fields)
    }
}

impl Update {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { name, powers: Powers { grants, labels, rights } } = self;
        let token = admin.client.call(UpdateToken { name, grants, labels, rights }).await?;
        admin.output.object(&token, as_fields)
    }
}

impl Revoke {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let revoke = |dry_run| RevokeToken { name: self.name.clone(), dry_run };
        let name = admin.client.call(revoke(true)).await?.name;
        let revoked = !self.confirm.dry_run;
        if revoked {
            self.confirm.ask(&format!("revoke token {name}"))?;
            admin.client.call(revoke(false)).await?;
        }
        let line = format!("{} token {name}", if revoked { "revoked" } else { "would revoke" });
        admin.output.outcome(&json!({"revoked": revoked, "name": name}), &line)
    }
}

impl Whoami {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        admin.output.object(&admin.client.call(WhoAmI {}).await?, |me| {
            fields([
                (me.kind.into(), me.name.clone()),
                ("grants", listed(&me.grants)),
                ("labels", listed(&me.labels)),
                ("rights", listed(&me.rights)),
                ("expires", listed(me.expires)),
            ])
        })
    }
}

/// With commas between, or a dash for none.
pub fn listed(values: impl IntoIterator<Item = impl ToString>) -> String {
    let values: Vec<_> = values.into_iter().map(|value| value.to_string()).collect();
    if values.is_empty() { "-".into() } else { values.join(", ") }
}

pub fn as_fields<T: Row>(row: &T) -> String {
    fields(T::HEADER.iter().copied().zip(row.cells()))
}

impl Row for TokenInfo {
    const HEADER: &[&str] = &["token", "grants", "labels", "rights", "bot", "expires", "made by"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            listed(&self.grants),
            listed(&self.labels),
            listed(&self.rights),
            listed(&self.bot),
            listed(self.expires),
            self.created_by.clone(),
        ]
    }
}
