//! The pages, their addresses, and the sections of the sidebar.

mod account;
mod actions;
mod alerts;
mod audit;
mod bots;
mod calendars;
mod cluster;
mod entrance;
mod events;
mod grants;
mod health;
mod home;
mod item;
mod logs;
mod monitor;
mod nodes;
mod queue;
mod review;
mod rule;
mod run;
mod search;
mod source;
mod tokens;
mod users;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use botq_protocol::admin::*;
pub use bots::banner;
pub use review::waiting;

use super::visit::{Visit, page, route};
use crate::service::Service;

pub struct Section {
    pub name: &'static str,
    pub icon: &'static str,
    /// After `/console`. A page belongs to the last section whose path begins its own.
    pub path: &'static str,
    /// Further paths that belong to it.
    others: &'static [&'static str],
    /// The heading above it and its neighbours.
    pub group: &'static str,
    pub is_offered: fn(&Visit) -> bool,
}

impl Section {
    const fn under(self, group: &'static str) -> Self {
        Self { group, ..self }
    }

    const fn with(self, others: &'static [&'static str]) -> Self {
        Self { others, ..self }
    }

    pub fn holds(&self, path: &str) -> bool {
        path.starts_with(self.path) || self.others.contains(&path)
    }
}

/// Offered to those who may call `O`.
const fn section<O: Operation>(
    name: &'static str,
    icon: &'static str,
    path: &'static str,
) -> Section {
    Section { name, icon, path, others: &[], group: "", is_offered: |visit| visit.may::<O>(None) }
}

pub const SECTIONS: &[Section] = &[
    section::<WhoAmI>("Queues", "queues", ""),
    section::<ListAllItems>("Review", "inbox", "/review"),
    section::<ListAllItems>("Find an item", "search", "/search"),
    section::<ListSources>("Sources", "download", "/sources").with(&["/new-source"]),
    section::<ListBots>("Bots", "bot", "/bots").with(&["/calendars"]).under("Workforce"),
    section::<ListRuns>("Runs", "play", "/runs").under("Workforce"),
    section::<ListNodes>("Nodes", "node", "/nodes").under("Workforce"),
    section::<ListAlerts>("Alerts", "bell", "/alerts").under("Supervision"),
    section::<ListMonitors>("Monitors", "eye", "/monitors")
        .with(&["/new-monitor"])
        .under("Supervision"),
    section::<ListRules>("Rules", "bolt", "/rules")
        .with(&["/new-rule", "/outcomes"])
        .under("Supervision"),
    section::<ListEvents>("Events", "clock", "/events").under("Supervision"),
    section::<ListUsers>("Users", "users", "/users").under("Broker"),
    section::<ListTokens>("Tokens", "key", "/tokens").under("Broker"),
    section::<ListAudit>("Audit trail", "trail", "/audit").under("Broker"),
    section::<GetCluster>("Cluster", "cluster", "/cluster").under("Broker"),
    section::<ListLogs>("Logs and backups", "download", "/logs").under("Broker"),
    section::<GetStatus>("Health", "pulse", "/health").under("Broker"),
];

pub fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/console", page(home::show))
        .route("/console/new-queue", page(queue::settings::new_queue))
        .route("/console/queues/{queue}", page(queue::items::show))
        .route("/console/queues/{queue}/items/{id}", page(item::show))
        .route("/console/queues/{queue}/items/{id}/reprocess", page(item::reprocess::show))
        .route(
            "/console/queues/{queue}/items/{id}/files/{file}",
            route(item::attachments::download),
        )
        .route("/console/queues/{queue}/statistics", page(queue::statistics::show))
        .route("/console/queues/{queue}/batches", page(queue::batches::list))
        .route("/console/queues/{queue}/batches/{batch}", page(queue::batches::show))
        .route("/console/queues/{queue}/settings", page(queue::settings::show))
        .route("/console/queues/{queue}/upload", page(queue::upload::choose))
        .route("/console/queues/{queue}/imports/{import}", page(queue::upload::report))
        .route("/console/review", page(review::show))
        .route("/console/search", page(search::show))
        .route("/console/sources", page(source::list))
        .route("/console/sources/{name}", page(source::detail::show))
        .route("/console/sources/{name}/edit", page(source::editor::edit))
        .route("/console/new-source", page(source::editor::new))
        .route("/console/bots", page(bots::show))
        .route("/console/calendars", page(calendars::show))
        .route("/console/runs", page(run::list))
        .route("/console/runs/{id}", page(run::detail::show))
        .route("/console/runs/{id}/files/{name}", route(run::detail::download))
        .route("/console/nodes", page(nodes::list))
        .route("/console/nodes/{node}", page(nodes::show))
        .route("/console/alerts", page(alerts::show))
        .route("/console/monitors", page(monitor::list))
        .route("/console/monitors/{name}", page(monitor::show))
        .route("/console/monitors/{name}/edit", page(monitor::editor::edit))
        .route("/console/new-monitor", page(monitor::editor::new))
        .route("/console/rules", page(rule::list))
        .route("/console/rules/{name}", page(rule::show))
        .route("/console/rules/{name}/edit", page(rule::editor::edit))
        .route("/console/new-rule", page(rule::editor::new))
        .route("/console/outcomes", page(rule::outcomes::show))
        .route("/console/events", page(events::show))
        .route("/console/users", page(users::show))
        .route("/console/tokens", page(tokens::show))
        .route("/console/audit", page(audit::show))
        .route("/console/cluster", page(cluster::show))
        .route("/console/logs", page(logs::show))
        .route("/console/health", page(health::show))
        .route("/console/account", page(account::show))
        .route("/console/sign-in", get(entrance::sign_in))
        .route("/console/forgotten", get(entrance::forgotten))
        .route("/console/link/{link}", get(entrance::link))
        .route("/console/{*unknown}", page(|visit| async move { Err(visit.no_page()) }))
}
