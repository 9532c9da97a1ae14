//! Alerts: kept for the console, written to the log, and mailed to the admins concerned.

mod digest;
mod wording;

use botq_engine::Fault;
use botq_protocol::Refusal;
use botq_protocol::admin::{
    Alert, AlertKind, AlertList, Event, EventType, ListAlerts, Role, UserInfo,
};
use botq_store::Disk;
pub use digest::Digests;
use jiff::tz::TimeZone;
use serde_json::Value;
pub use wording::{describe, link_to, local};

use super::events::plain;
use super::outbox::{ALERTS, APPROVALS, Parcel};
use super::ring::{Ring, parse_cursor};
use super::views::time_zone;
use super::{Call, Perform, Service};
use crate::cli::text::escape;
use crate::mail::{Mail, mailbox};

const ALERTS_KEPT: u64 = 10_000;

pub fn open(disk: &dyn Disk) -> Result<Ring<Alert>, Fault> {
    Ring::open("alert", ALERTS_KEPT, disk)
}

/// A user's address and time zone.
fn reader(user: &UserInfo) -> Option<(String, TimeZone)> {
    let zone = user.time_zone.as_deref().and_then(|zone| time_zone(zone).ok());
    Some((user.email.clone()?, zone.unwrap_or_else(TimeZone::system)))
}

impl Service {
    /// The admins of the queue, or for `None` of the whole broker. Each address comes once.
    pub(super) fn alert_readers(&self, queue: Option<&str>) -> Vec<(String, TimeZone)> {
        let mut readers: Vec<_> = self.admins_of(queue).iter().filter_map(reader).collect();
        readers.sort_by(|one, other| one.0.cmp(&other.0));
        readers.dedup_by(|one, other| one.0 == other.0);
        readers
    }

    /// Adds whatever `event` calls for without any rule.
    pub(super) fn alert_about(&self, event: &Event, parcel: &mut Parcel) {
        let (kind, noun) = match event.kind {
            EventType::QueueStopped => (AlertKind::QueueStopped, "queue"),
            EventType::MonitorRaised => (AlertKind::MonitorRaised, "monitor"),
            EventType::MonitorCleared => (AlertKind::MonitorCleared, "monitor"),
            EventType::BrokerLowDisk => (AlertKind::LowDisk, "the"),
            EventType::ShippingFailed => (AlertKind::ShippingFailed, "shipping of"),
            EventType::ShippingResumed => (AlertKind::ShippingResumed, "shipping of"),
            EventType::SourceFailed => (AlertKind::SourceFailed, "source"),
            EventType::ApprovalAsked => return self.ask_approvers(event, parcel),
            _ => return,
        };
        let detail = |name: &str| event.details.get(name).map(plain).unwrap_or_default();
        let of_queue = event.queue.as_ref().filter(|_| kind != AlertKind::QueueStopped);
        let of_queue = of_queue.map(|queue| format!(" of queue {queue}")).unwrap_or_default();
        let alert = Alert {
            id: 0,
            time: event.time,
            kind,
            queue: event.queue.clone(),
            place: format!("{noun} {}{of_queue}", event.subject),
            message: detail("message"),
            code: detail("code"),
            link: link_to(event),
        };
        self.raise(alert, "", parcel);
    }

    /// `more` goes into the mails alone, so it may hold text that an erasure would have to find.
    fn raise(&self, alert: Alert, more: &str, parcel: &mut Parcel) {
        let alert = Alert { id: self.alerts.next_id(&mut parcel.writes), ..alert };
        parcel.writes.extend(self.alerts.put(alert.id, &alert));
        let line = format!("{}: {} ({})", wording::headline(&alert), alert.message, alert.code);
        tracing::warn!("alert: {}", escape(&line));
        for (to, zone) in self.alert_readers(alert.queue.as_deref()) {
            let subject = format!("[botq] {}", wording::headline(&alert));
            let body = wording::body(&alert, more, &zone, self.console_url());
            self.outbox.add_mail(parcel, ALERTS, Mail { to, subject, body });
        }
    }

    /// `approvers` lists users' names or mail addresses.
    fn ask_approvers(&self, event: &Event, parcel: &mut Parcel) {
        let users = self.users_with(Role::Viewer, event.queue.as_deref());
        let approvers = event.details.get("approvers").and_then(Value::as_array);
        for approver in approvers.into_iter().flatten().map(plain) {
            let user = users.iter().find(|user| user.name == approver).and_then(reader);
            let address =
                || mailbox(&approver).ok().map(|_| (approver.clone(), TimeZone::system()));
            let Some((to, zone)) = user.or_else(address) else {
                tracing::warn!("the approver {approver:?} is no user of the queue with an address");
                continue;
            };
            let queue = event.queue.as_deref().unwrap_or_default();
            let subject = format!("[botq] item {} of queue {queue} needs approval", event.subject);
            let (facts, link) = (describe(event, &zone), link_to(event));
            let body = format!("{facts}\nApprove or reject it at {}{link}\n", self.console_url());
            self.outbox.add_mail(parcel, APPROVALS, Mail { to, subject, body });
        }
    }
}

impl Perform<ListAlerts> for Service {
    async fn perform(&self, call: Call<'_>, list: ListAlerts) -> Result<AlertList, Refusal> {
        let (ListAlerts { queue, cursor }, caller) = (list, call.caller.clone());
        let page = self.alerts.page(parse_cursor(cursor.as_deref())?, move |alert: &Alert| {
            (queue.is_none() || alert.queue == queue)
                && caller.may(Role::Viewer, alert.queue.as_deref())
        });
        let (alerts, next) = self.read(|disk| page(&*disk)).await?;
        Ok(AlertList { alerts, next })
    }
}
