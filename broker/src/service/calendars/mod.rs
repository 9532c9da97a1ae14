//! Named working hours.

mod calendar;
mod parse;

use std::sync::{Arc, OnceLock};

use botq_protocol::admin::{
    CalendarInfo, CalendarList, DeleteCalendar, GetCalendar, ListCalendars, SaveCalendar,
};
use botq_protocol::{Code, Refusal, Time, limits};
pub use calendar::Calendar;
use serde::{Deserialize, Serialize};

use super::{Call, Perform, Service, check_name};

const CALENDARS_PER_PAGE: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct StoredCalendar {
    info: CalendarInfo,
    #[serde(skip)]
    read: OnceLock<Option<Arc<Calendar>>>,
}

impl Service {
    /// `None` if there is none of this name, or this machine does not know its time zone.
    pub fn working_hours(&self, calendar: &str) -> Option<Arc<Calendar>> {
        let stored = self.bots.calendars.get(calendar)?;
        let CalendarInfo { time_zone, hours, holidays, .. } = &stored.info;
        let complain = |why: &Refusal| tracing::error!("calendar {calendar:?} has no hours: {why}");
        let read = || Calendar::new(time_zone, hours, holidays).inspect_err(complain).ok();
        stored.read.get_or_init(|| read().map(Arc::new)).clone()
    }
}

impl Perform<SaveCalendar> for Service {
    async fn perform(&self, call: Call<'_>, save: SaveCalendar) -> Result<CalendarInfo, Refusal> {
        let SaveCalendar { name, time_zone, hours, holidays, dry_run } = save;
        check_name("calendar", &name)?;
        Calendar::new(&time_zone, &hours, &holidays)?;
        let (saved, saved_by) = (Time::now(), call.caller.name().into());
        let info = CalendarInfo { name, time_zone, hours, holidays, saved, saved_by };
        let calendars = &self.bots.calendars;
        let mut turn = calendars.turn().await;
        let count = calendars.len() + usize::from(calendars.get(&info.name).is_none());
        Refusal::check_limit("the number of calendars", count, limits::CALENDARS)?;
        if !dry_run {
            turn.put(&info.name, StoredCalendar { info: info.clone(), read: OnceLock::new() });
            turn.commit().await?;
            self.renew_permits();
        }
        Ok(info)
    }
}

impl Perform<GetCalendar> for Service {
    async fn perform(&self, _: Call<'_>, get: GetCalendar) -> Result<CalendarInfo, Refusal> {
        Ok(self.bots.calendars.require(&get.name)?.info.clone())
    }
}

impl Perform<ListCalendars> for Service {
    async fn perform(&self, _: Call<'_>, list: ListCalendars) -> Result<CalendarList, Refusal> {
        let (page, next) = self.bots.calendars.page(list.cursor.as_deref(), CALENDARS_PER_PAGE);
        Ok(CalendarList { calendars: page.iter().map(|it| it.info.clone()).collect(), next })
    }
}

impl Perform<DeleteCalendar> for Service {
    async fn perform(&self, _: Call<'_>, delete: DeleteCalendar) -> Result<CalendarInfo, Refusal> {
        let mut turn = self.bots.calendars.turn().await;
        // Held until the commit, so that no bot takes the calendar meanwhile.
        let bots = self.bots.settings.turn().await;
        let info = self.bots.calendars.require(&delete.name)?.info.clone();
        let settings = self.bots.settings.all();
        if let Some(user) = settings.iter().find(|bot| bot.calendar.as_ref() == Some(&info.name)) {
            let message = format!(
                "the bot {:?} has the calendar {:?}; first give it another, or none",
                user.name, info.name
            );
            return Err(Refusal::new(Code::WrongState, message));
        }
        let _monitors = self.monitors.turn().await;
        if let Some(monitor) = self.monitor_with_calendar(&info.name) {
            let message = format!("the monitor {monitor:?} has this calendar; first change that");
            return Err(Refusal::new(Code::WrongState, message));
        }
        if !delete.dry_run {
            turn.delete(&info.name);
            turn.commit().await?;
        }
        drop(bots);
        Ok(info)
    }
}
