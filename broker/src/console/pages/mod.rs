//! The pages, their addresses, and the sections of the sidebar.

mod account;
mod actions;
mod audit;
mod entrance;
mod grants;
mod health;
mod home;
mod item;
mod queue;
mod search;
mod tokens;
mod users;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use botq_protocol::admin::{GetStatus, ListAllItems, ListAudit, ListTokens, ListUsers, Operation};

use super::visit::{Visit, page};
use crate::service::Service;

pub struct Section {
    pub name: &'static str,
    pub icon: &'static str,
    /// After `/console`. A page belongs to the last section whose path begins its own.
    pub path: &'static str,
    pub is_offered: fn(&Visit) -> bool,
}

/// Offered to those who may call `O`.
const fn section<O: Operation>(
    name: &'static str,
    icon: &'static str,
    path: &'static str,
) -> Section {
    Section { name, icon, path, is_offered: |visit| visit.may::<O>(None) }
}

pub const SECTIONS: &[Section] = &[
    Section { name: "Queues", icon: "queues", path: "", is_offered: |_| true },
    section::<ListAllItems>("Find an item", "search", "/search"),
    section::<ListUsers>("Users", "users", "/users"),
    section::<ListTokens>("Tokens", "key", "/tokens"),
    section::<ListAudit>("Audit trail", "trail", "/audit"),
    section::<GetStatus>("Health", "pulse", "/health"),
];

pub fn routes() -> Router<Arc<Service>> {
    Router::new()
        .route("/console", page(home::show))
        .route("/console/new-queue", page(queue::settings::new_queue))
        .route("/console/queues/{queue}", page(queue::items::show))
        .route("/console/queues/{queue}/items/{id}", page(item::show))
        .route("/console/queues/{queue}/statistics", page(queue::statistics::show))
        .route("/console/queues/{queue}/batches", page(queue::batches::list))
        .route("/console/queues/{queue}/batches/{batch}", page(queue::batches::show))
        .route("/console/queues/{queue}/settings", page(queue::settings::show))
        .route("/console/queues/{queue}/upload", page(queue::upload::choose))
        .route("/console/queues/{queue}/imports/{import}", page(queue::upload::report))
        .route("/console/search", page(search::show))
        .route("/console/users", page(users::show))
        .route("/console/tokens", page(tokens::show))
        .route("/console/audit", page(audit::show))
        .route("/console/health", page(health::show))
        .route("/console/account", page(account::show))
        .route("/console/sign-in", get(entrance::sign_in))
        .route("/console/forgotten", get(entrance::forgotten))
        .route("/console/link/{link}", get(entrance::link))
        .route("/console/{*unknown}", page(|visit| async move { Err(visit.no_page()) }))
}
