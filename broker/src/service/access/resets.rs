//! Links by mail, for those who have forgotten their password.

use std::net::IpAddr;
use std::sync::Arc;

use botq_protocol::admin::{Event, EventType};
use botq_protocol::{Refusal, Span, Time};
use botq_store::Chronicle;

use super::account::{Account, LINK, Secret};
use super::throttle::{Rate, network};
use crate::mail::Mail;
use crate::service::outbox::Parcel;
use crate::service::{Service, Setback};

const BY_ADDRESS: Rate = Rate { burst: 10, then_every: Span::minutes(1) };
const BY_NAME: Rate = Rate { burst: 3, then_every: Span::minutes(20) };
const LINK_LIFETIME: Span = Span::hours(1);

impl Service {
    fn enabled_user(&self, name: &str) -> Option<Arc<Account>> {
        self.access.users.get(name).filter(|user| !user.person.disabled)
    }

    /// Has a link mailed to the user, if they have an address. The answer is the same for any name.
    pub fn ask_for_reset(&self, name: &str, from: IpAddr) -> Result<(), Refusal> {
        let (name, throttle) = (name.trim(), &self.access.throttle);
        throttle.take(("reset", network(from)), BY_ADDRESS)?;
        throttle.take(("reset", name), BY_NAME)?;
        let Some(user) = self.enabled_user(name) else { return Ok(()) };
        let event = Event::new(EventType::ResetAsked, name, Time::now());
        let mut parcel = Parcel::default();
        parcel.writes.push(Chronicle::Events.append(&event.with("address", from.to_string())));
        if let Some(to) = &user.person.email {
            self.outbox.add_reset(&mut parcel, name, to);
        }
        // Not waited for, since the time that it takes would tell that the user exists.
        drop(self.post(parcel));
        Ok(())
    }

    /// Each try makes its own link, so that none is ever stored, or has expired when it is sent.
    pub(in crate::service) async fn mail_reset_link(
        &self,
        name: &str,
        to: &str,
    ) -> Result<String, Setback> {
        let mailer = self.outbox.mailer()?;
        let mut turn = self.access.users.turn().await;
        let user = self.enabled_user(name).filter(|user| user.person.email.as_deref() == Some(to));
        let changed = || Setback::Final("the user is disabled, gone or has a new address".into());
        let mut user = Arc::unwrap_or_clone(user.ok_or_else(changed)?);
        let (link, secret) = Secret::new(LINK, name, Some(Time::now() + LINK_LIFETIME));
        user.person.mailed_link = Some(secret);
        turn.put(name, user);
        turn.commit().await?;
        let body = format!(
            "Somebody asked for a new password for the botq user {name}. To choose one, open this \
             link within an hour:\n\n{}\n\nIf it was not you, do nothing; the password stays as \
             it is.\n",
            self.link_address(&link)
        );
        let mail = Mail { to: to.into(), subject: "Choose a new botq password".into(), body };
        // With an id of its own too, or a mail program would hide it as a copy of the last try.
        mailer.send(&format!("{:032x}", rand::random::<u128>()), &mail).await
    }
}
