//! Saved views, and turning a filter that may name one into criteria.

use std::sync::Arc;

use botq_engine::{Calendar, Criteria};
use botq_protocol::admin::{
    DeleteView, Filter, GetView, ListViews, Role, SaveView, View, ViewList,
};
use botq_protocol::{Code, Refusal, Time, limits};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use super::queues::check_name;
use super::{Call, Caller, Perform, Service};
use crate::actors::QueueHandle;

/// Few enough for a reply, however long their filters are.
const VIEWS_PER_PAGE: usize = 16;

impl Service {
    /// What `filter` and its view ask for, with `today` and the like fixed as of now.
    pub(super) async fn criteria(&self, filter: &Filter) -> Result<Arc<Criteria>, Refusal> {
        let mut criteria = Criteria::default();
        criteria.add(filter, &self.calendar(filter, None)?)?;
        if let Some(name) = &filter.view {
            let view = &self.views.require(name)?.filter;
            let added = criteria.add(view, &self.calendar(view, filter.time_zone.as_deref())?);
            added.map_err(|why| why.at(format_args!("view {name:?}")))?;
        }
        Ok(Arc::new(criteria))
    }

    /// As [`criteria`](Self::criteria), for one queue, which must know the batches that they name.
    pub(super) async fn criteria_in(
        &self,
        queue: &QueueHandle,
        filter: &Filter,
    ) -> Result<Arc<Criteria>, Refusal> {
        let criteria = self.criteria(filter).await?;
        if let Some(batches) = criteria.batches().map(<[u32]>::to_vec) {
            queue.ask(move |actor, _| Ok(actor.queue.check_batches(&batches)?)).await?;
        }
        Ok(criteria)
    }

    /// `zone` serves if the filter has none of its own.
    pub(super) fn calendar(
        &self,
        filter: &Filter,
        zone: Option<&str>,
    ) -> Result<Calendar, Refusal> {
        let zone = filter.time_zone.as_deref().or(zone);
        Ok(Calendar {
            now: Time::now(),
            zone: zone.map_or_else(|| Ok(TimeZone::system()), time_zone)?,
            order: filter.date_order.or(self.date_order),
        })
    }
}

pub(super) fn time_zone(name: &str) -> Result<TimeZone, Refusal> {
    DateTimeParser::new().parse_time_zone(name.trim()).map_err(|_| {
        Refusal::invalid(format!(
            "time_zone: \"{name:.64}\" is not a time zone such as Europe/Berlin, UTC or +01:00"
        ))
    })
}

/// Views serve all queues, so an editor of some may change only their own.
fn check_may_change(caller: &Caller, view: &View) -> Result<(), Refusal> {
    if view.saved_by == caller.name() || caller.may(Role::Editor, None) {
        return Ok(());
    }
    let message = "changing somebody else's view needs the role editor on the whole broker";
    Err(Refusal::new(Code::Forbidden, message))
}

impl Perform<SaveView> for Service {
    async fn perform(&self, call: Call<'_>, save: SaveView) -> Result<View, Refusal> {
        let SaveView { name, filter, dry_run } = save;
        check_name("view", &name)?;
        if filter.view.is_some() {
            return Err(Refusal::invalid("a view cannot name another; give it those filters too"));
        }
        if filter.is_empty() {
            return Err(Refusal::invalid("a view needs at least one filter, such as state"));
        }
        self.criteria(&filter).await?;
        let bytes = serde_json::json!(filter).to_string().len();
        Refusal::check_limit("the view's size in bytes", bytes, limits::VIEW_BYTES)?;
        let view = View { name, filter, saved: Time::now(), saved_by: call.caller.name().into() };
        let mut turn = self.views.turn().await;
        match self.views.get(&view.name) {
            Some(old) => check_may_change(call.caller, &old)?,
            None => {
                Refusal::check_limit("the number of views", self.views.len() + 1, limits::VIEWS)?
            }
        }
        if !dry_run {
            turn.put(&view.name, view.clone());
            turn.commit().await?;
        }
        Ok(view)
    }
}

impl Perform<GetView> for Service {
    async fn perform(&self, _: Call<'_>, get: GetView) -> Result<View, Refusal> {
        self.views.require(&get.name).map(Arc::unwrap_or_clone)
    }
}

impl Perform<DeleteView> for Service {
    async fn perform(&self, call: Call<'_>, delete: DeleteView) -> Result<View, Refusal> {
        let mut turn = self.views.turn().await;
        let view = self.views.require(&delete.name)?;
        check_may_change(call.caller, &view)?;
        if !delete.dry_run {
            turn.delete(&view.name);
            turn.commit().await?;
        }
        Ok(Arc::unwrap_or_clone(view))
    }
}

impl Perform<ListViews> for Service {
    async fn perform(&self, _: Call<'_>, list: ListViews) -> Result<ViewList, Refusal> {
        let (views, next) = self.views.page(list.cursor.as_deref(), VIEWS_PER_PAGE);
        Ok(ViewList { views: views.into_iter().map(Arc::unwrap_or_clone).collect(), next })
    }
}
