//! How people sign in and out, and choose their passwords.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use botq_protocol::admin::*;
use botq_protocol::{Code, Refusal, Span, Time};
use botq_store::Chronicle;

use super::account::{Account, LINK, Presented, SESSION, Secret};
use super::throttle::{Rate, network};
use super::{Caller, users};
use crate::service::shelf::Turn;
use crate::service::{Call, Perform, Service, audit, check_name};

const BY_NAME_AND_ADDRESS: Rate = Rate { burst: 10, then_every: Span::minutes(1) };
const BY_ADDRESS: Rate = Rate { burst: 60, then_every: Span::seconds(5) };
/// Quicker to refill than one address can drain it, so that a single guesser locks nobody out.
const BY_NAME: Rate = Rate { burst: 100, then_every: Span::seconds(20) };
/// Of all addresses together. Past it nothing is stored, so that strangers cannot fill the disk.
const FAILURES_NOTED: Rate = Rate { burst: 50, then_every: Span::minutes(1) };
const SESSIONS_PER_USER: usize = 32;

fn wrong_password() -> Refusal {
    Refusal::new(Code::Unauthenticated, "the name or the password is wrong")
}

fn dead_link() -> Refusal {
    Refusal::new(Code::Unauthenticated, "this link has been used or has expired; ask for a new one")
}

/// `from` is absent where the user has signed in already.
fn start_session(
    turn: &mut Turn<'_, Account>,
    mut user: Account,
    from: Option<IpAddr>,
) -> UserSession {
    let (now, name) = (Time::now(), user.name.clone());
    let expires = now + UserSession::LIFETIME;
    let (session, secret) = Secret::new(SESSION, &name, Some(expires));
    user.secrets.retain(Secret::is_live);
    user.secrets.drain(..user.secrets.len().saturating_sub(SESSIONS_PER_USER - 1));
    user.secrets.push(secret);
    if let Some(from) = from {
        user.person.last_sign_in = Some(now);
        let event = Event::new(EventType::SignIn, &name, now).by(&name);
        turn.writes.push(Chronicle::Events.append(&event.with("address", from.to_string())));
    }
    turn.put(&name, user);
    UserSession { user: name, session, expires }
}

impl Account {
    fn set_password(&mut self, hash: String) {
        self.end_secrets();
        self.person.password = Some(hash);
    }

    pub(super) fn end_secrets(&mut self) {
        self.secrets.clear();
        (self.person.link, self.person.mailed_link) = (None, None);
    }
}

impl Service {
    pub async fn sign_in_with_password(
        &self,
        name: &str,
        password: &str,
        from: IpAddr,
    ) -> Result<UserSession, Refusal> {
        let (name, users, throttle) = (name.trim(), &self.access.users, &self.access.throttle);
        let limits = [
            (("password", None, Some(network(from))), BY_ADDRESS),
            (("password", Some(name), Some(network(from))), BY_NAME_AND_ADDRESS),
            (("password", Some(name), None), BY_NAME),
        ];
        limits.iter().try_for_each(|&(key, rate)| throttle.take(key, rate))?;
        let hash = users.get(name).and_then(|user| user.person.password.clone());
        if self.access.passwords.verify(password, hash.clone()).await? {
            let mut turn = users.turn().await;
            let may = |user: &Arc<Account>| user.person.password == hash && !user.person.disabled;
            if let Some(user) = users.get(name).filter(may) {
                limits.iter().for_each(|&(key, rate)| throttle.give_back(key, rate));
                let session = start_session(&mut turn, Arc::unwrap_or_clone(user), Some(from));
                return turn.commit().await.map(|()| session);
            }
        }
        // A name that is nobody's is often a password in the wrong field.
        self.note_failed_sign_in("password", users.get(name).and(Some(name)), from);
        Err(wrong_password())
    }

    pub(super) fn note_failed_sign_in(&self, with: &str, user: Option<&str>, from: IpAddr) {
        if self.access.throttle.take(("noted", with), FAILURES_NOTED).is_ok() {
            let event = Event::new(EventType::SignInFailed, user.unwrap_or_default(), Time::now());
            let event = event.with("with", with).with("address", from.to_string());
            self.store.committer().commit(vec![Chronicle::Events.append(&event)], drop);
        }
    }

    /// The address that makes the first user, while there is none.
    pub fn first_user_link(&self) -> Option<String> {
        let (secret, _) = &self.access.first_link;
        self.user_of_link(secret).ok().map(|_| self.link_address(secret))
    }

    pub(super) fn link_address(&self, secret: &str) -> String {
        format!("{}/console/link/{secret}", self.console_url())
    }

    /// Whose password the last part of a link's address sets. `None` if it makes the first user.
    pub fn user_of_link(&self, link: &str) -> Result<Option<String>, Refusal> {
        let presented = Presented::read(LINK, link).ok_or_else(dead_link)?;
        if self.access.first_link.1.admits(&presented) {
            let is_void = !self.access.users.page(None, 1).0.is_empty()
                || self.access.has_deleted_user.load(Ordering::SeqCst);
            return if is_void { Err(dead_link()) } else { Ok(None) };
        }
        let user = self.access.users.get(&presented.name).ok_or_else(dead_link)?;
        let mut links = user.person.link.iter().chain(&user.person.mailed_link);
        links
            .any(|link| link.admits(&presented))
            .then_some(Some(presented.name))
            .ok_or_else(dead_link)
    }

    /// Uses a link up to set a password. `name` matters only for the first user, who is an admin.
    pub async fn sign_in_with_link(
        &self,
        link: &str,
        name: &str,
        password: &str,
        from: IpAddr,
    ) -> Result<UserSession, Refusal> {
        match self.user_of_link(link) {
            Ok(Some(_)) => {}
            Ok(None) => check_name("user", name.trim())?,
            Err(refusal) => {
                self.access.throttle.take(("link", network(from)), BY_ADDRESS)?;
                self.note_failed_sign_in("link", None, from);
                return Err(refusal);
            }
        }
        let hash = self.access.passwords.hash(password).await?;
        let mut turn = self.access.users.turn().await;
        let (mut user, operation) = match self.user_of_link(link)? {
            Some(name) => (Arc::unwrap_or_clone(self.access.users.require(&name)?), "me.password"),
            None => {
                let grants = vec![Grant::everywhere(Role::Admin)];
                (Account::new(name.trim(), "botq", grants), CreateUser::NAME)
            }
        };
        user.set_password(hash);
        turn.writes.push(audit::by_link(&user.name, operation));
        let session = start_session(&mut turn, user, Some(from));
        turn.commit().await.map(|()| session)
    }

    pub async fn sign_out(&self, caller: &Caller) -> Result<UserInfo, Refusal> {
        let mut turn = self.access.users.turn().await;
        let mut user = own_user(caller)?;
        user.secrets.retain(|secret| caller.presented().is_some_and(|own| !secret.admits(own)));
        let event = Event::new(EventType::SignOut, &user.name, Time::now()).by(&user.name);
        turn.writes.push(Chronicle::Events.append(&event));
        users::save(turn, user).await
    }
}

fn own_user(caller: &Caller) -> Result<Account, Refusal> {
    if !caller.is_user() {
        return Err(Refusal::invalid("this is for a user's session, and the caller has a token"));
    }
    caller.account().map(Arc::unwrap_or_clone)
}

impl Perform<WhoAmI> for Service {
    async fn perform(&self, call: Call<'_>, _: WhoAmI) -> Result<Identity, Refusal> {
        call.caller.identity()
    }
}

impl Perform<SignOut> for Service {
    async fn perform(&self, call: Call<'_>, _: SignOut) -> Result<UserInfo, Refusal> {
        self.sign_out(call.caller).await
    }
}

impl Perform<SetOwnTimeZone> for Service {
    async fn perform(&self, call: Call<'_>, set: SetOwnTimeZone) -> Result<UserInfo, Refusal> {
        let turn = self.access.users.turn().await;
        let mut user = own_user(call.caller)?;
        user.person.change(None, Some(set.time_zone))?;
        users::save(turn, user).await
    }
}

impl Perform<ChangePassword> for Service {
    async fn perform(
        &self,
        call: Call<'_>,
        change: ChangePassword,
    ) -> Result<UserSession, Refusal> {
        let (user, access) = (own_user(call.caller)?, &self.access);
        let key = ("change", user.id);
        access.throttle.take(key, BY_NAME_AND_ADDRESS)?;
        if !access.passwords.verify(&change.password, user.person.password).await? {
            return Err(Refusal::invalid("the present password is wrong"));
        }
        access.throttle.give_back(key, BY_NAME_AND_ADDRESS);
        let hash = access.passwords.hash(&change.new_password).await?;
        let mut turn = access.users.turn().await;
        let mut user = own_user(call.caller)?;
        user.set_password(hash);
        let session = start_session(&mut turn, user, None);
        turn.commit().await.map(|()| session)
    }
}
