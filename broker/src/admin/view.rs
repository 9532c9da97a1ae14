//! `botq admin view`.

use anyhow::Result;
use botq_protocol::admin::{DeleteView, Filter, GetView, ListViews, SaveView, View};
use serde_json::json;

use super::Admin;
use super::confirm::Confirm;
use super::filter::FilterFlags;
use super::listing::{Listing, Row};
use crate::cli::table::{fields, shorten};

super::commands! {
    /// Save the given filters under a name, in place of any view that has it
    Save(Save),
    /// List the views
    List(List),
    /// Show a view's filters
    Show(Show),
    /// Delete a view. No item changes
    Delete(Delete),
}

#[derive(clap::Args)]
pub struct Save {
    name: String,
    #[command(flatten)]
    filter: FilterFlags,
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
        // Without our own time zone, so that the view's days are those of whoever uses it.
        let save = SaveView { name: self.name, filter: *self.filter.typed, dry_run: false };
        let view = admin.client.call(save).await?;
        admin.output.outcome(&view, &format!("view {} is saved", view.name))
    }
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let fetch = async |cursor, _| {
            let page = admin.client.call(ListViews { cursor }).await?;
            Ok((page.views, page.next))
        };
        let if_empty = "There are no views. Make one with `botq admin view save NAME FILTERS`.";
        self.listing.print(admin.output, if_empty, fetch).await
    }
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let view = admin.client.call(GetView { name: self.name }).await?;
        admin.output.object(&view, |view| {
            let saved = format!("{} by {}", view.saved, view.saved_by);
            let about = [("name", view.name.clone()), ("saved", saved)];
            fields(about.into_iter().chain(parts(&view.filter)))
        })
    }
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let delete = |dry_run| DeleteView { name: self.name.clone(), dry_run };
        let mut view = admin.client.call(delete(true)).await?;
        let deleted = !self.confirm.dry_run;
        if deleted {
            self.confirm.ask(&format!("delete view {}", view.name))?;
            view = admin.client.call(delete(false)).await?;
        }
        let line =
            format!("{} view {}", if deleted { "deleted" } else { "would delete" }, view.name);
        let report = json!({"deleted": deleted, "name": view.name, "filter": view.filter});
        admin.output.outcome(&report, &line)
    }
}

/// All that a filter says, by the names of its flags.
fn parts(filter: &Filter) -> impl Iterator<Item = (&'static str, String)> {
    let zone = filter.time_zone.clone().map(|zone| ("time-zone", zone));
    let order = filter.date_order.map(|order| ("date-order", order.to_string()));
    filter.given().map(|(name, text)| (name, text.to_string())).chain(zone).chain(order)
}

impl Row for View {
    const HEADER: &[&str] = &["view", "filters"];

    fn cells(&self) -> Vec<String> {
        let parts: Vec<_> =
            parts(&self.filter).map(|(name, text)| format!("{name}={text:?}")).collect();
        vec![self.name.clone(), shorten(&parts.join(" "), 120)]
    }
}
