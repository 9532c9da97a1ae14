//! One request for a page, by somebody who has signed in.

use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{RawPathParams, State};
use axum::http::{HeaderMap, Uri};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use botq_engine::RequestId;
use botq_protocol::admin::{Identity, Operation, Reach, Role};
use botq_protocol::{Code, Refusal};
use jiff::tz::TimeZone;
use maud::html;

use super::kit::{Link, Page, Tone, notice};
use super::{pages, session};
use crate::http::Refused;
use crate::service::{Caller, Envelope, Perform, Service};

const ROWS_PER_PAGE: usize = 50;

#[derive(Clone)]
pub struct Visit {
    service: Arc<Service>,
    caller: Caller,
    parts: Vec<(String, String)>,
    pub identity: Identity,
    /// The page's own address. Empty parameters count as absent.
    pub here: Link,
    /// The browser's, or else the user's.
    pub time_zone: Option<String>,
}

/// The route to a page.
pub fn page<F>(show: fn(Visit) -> F) -> MethodRouter<Arc<Service>>
where
    F: Future<Output = Result<Page, Refusal>> + Send + 'static,
{
    route(move |visit: Visit| async move {
        let page = show(visit.clone()).await?;
        Ok(visit.frame(page).await.into_response())
    })
}

/// Without a session it leads to the sign-in, and a refusal is shown as a page.
pub fn route<A, F>(answer: A) -> MethodRouter<Arc<Service>>
where
    A: Fn(Visit) -> F + Copy + Send + Sync + 'static,
    F: Future<Output = Result<Response, Refusal>> + Send + 'static,
{
    get(move |State(service), parts: RawPathParams, uri: Uri, headers: HeaderMap| async move {
        let Ok(visit) = Visit::open(service, &parts, &uri, &headers) else {
            return Redirect::to(&Link::to("/sign-in").with("then", uri).to_string())
                .into_response();
        };
        match answer(visit.clone()).await {
            Ok(response) => response,
            Err(refusal) => {
                let page = visit.frame(refusal_page(&refusal)).await;
                (Refused::from(refusal).0, page).into_response()
            }
        }
    })
}

pub fn refusal_page(refusal: &Refusal) -> Page {
    let title = match refusal.code {
        Code::NotFound | Code::UnknownQueue => "Not found",
        Code::Forbidden | Code::Unauthenticated => "Not allowed",
        _ => "That did not work",
    };
    Page::new(title).body(html! {
        (notice(Tone::Bad, &refusal.message))
        p { a href=(Link::to("")) { "Go to the queues" } }
    })
}

impl Visit {
    fn open(
        service: Arc<Service>,
        parts: &RawPathParams,
        uri: &Uri,
        headers: &HeaderMap,
    ) -> Result<Self, Refusal> {
        let caller = service.sign_in_with_session(&session::secret(headers))?;
        let identity = caller.identity()?;
        let zone = session::cookie(headers, "botq_zone").filter(|zone| TimeZone::get(zone).is_ok());
        let time_zone = zone.or_else(|| identity.time_zone.clone());
        let parts = parts.iter().map(|(name, value)| (name.into(), value.into())).collect();
        Ok(Self { service, caller, parts, identity, here: Link::of(uri), time_zone })
    }

    async fn frame(&self, page: Page) -> Html<String> {
        let (banner, waiting) = (pages::banner(self).await, pages::waiting(self).await);
        Html(page.banner(banner).framed(self, waiting).0)
    }

    pub fn name(&self) -> &str {
        &self.identity.name
    }

    pub async fn call<O: Operation>(&self, operation: O) -> Result<O::Reply, Refusal>
    where
        Service: Perform<O>,
    {
        let envelope =
            Envelope { request: RequestId::Anonymous, age: None, stop_waiting: None, charge: None };
        self.service.call(&self.caller, envelope, operation).await
    }

    /// Whether to offer the operation. The service decides again when it is called.
    pub fn may<O: Operation>(&self, queue: Option<&str>) -> bool {
        match O::reach() {
            Reach::Own => true,
            Reach::Anywhere => self.identity.grants.iter().any(|grant| grant.role >= O::ROLE),
            Reach::Broker => self.caller.may(O::ROLE, None),
            Reach::Queue => self.caller.may(O::ROLE, queue),
        }
    }

    /// For operations that judge by what they are given. `None` is the whole broker.
    pub fn has(&self, role: Role, queue: Option<&str>) -> bool {
        self.caller.may(role, queue)
    }

    /// The `{name}` in the route's path.
    pub fn part<T: FromStr>(&self, name: &str) -> Result<T, Refusal> {
        let part = self.parts.iter().find(|(other, _)| other == name);
        part.and_then(|(_, text)| text.parse().ok()).ok_or_else(|| self.no_page())
    }

    /// A parameter of the address, if it is given.
    pub fn query<T: FromStr>(&self, name: &str) -> Result<Option<T>, Refusal> {
        let misfit =
            |text| Refusal::invalid(format!("{text:?} does not fit `{name}` in the address"));
        self.here.get(name).map(|text| text.parse().map_err(|_| misfit(text))).transpose()
    }

    /// The page that `cursor` asks for, of a list that the console has sorted, and the next cursor.
    pub fn page_of<'a, T>(&self, all: &'a [T]) -> Result<(&'a [T], Option<String>), Refusal> {
        let start = self.query::<usize>("cursor")?.unwrap_or(0).min(all.len());
        let end = all.len().min(start + ROWS_PER_PAGE);
        Ok((&all[start..end], (end < all.len()).then(|| end.to_string())))
    }

    pub fn no_page(&self) -> Refusal {
        Refusal::new(Code::NotFound, format!("there is no page {}", self.here.path()))
    }
}
