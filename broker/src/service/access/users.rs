//! What admins do to users.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use botq_protocol::admin::*;
use botq_protocol::{Code, Refusal, Span, Time, limits};

use super::account::{Account, LINK, Person, Secret, check_grants};
use crate::service::shelf::{Shelf, Turn};
use crate::service::{Call, Perform, Service, check_name, views};

pub(super) const ACCOUNTS_PER_PAGE: usize = 100;
const LINK_LIFETIME: Span = Span::days(3);

fn info(user: &Account) -> UserInfo {
    UserInfo {
        name: user.name.clone(),
        email: user.person.email.clone(),
        time_zone: user.person.time_zone.clone(),
        grants: user.grants.clone(),
        disabled: user.person.disabled,
        has_password: user.person.password.is_some(),
        last_sign_in: user.person.last_sign_in,
        created: user.created,
        created_by: user.created_by.clone(),
    }
}

pub(super) async fn save(mut turn: Turn<'_, Account>, user: Account) -> Result<UserInfo, Refusal> {
    let info = info(&user);
    turn.put(&info.name, user);
    turn.commit().await.map(|()| info)
}

/// To be asked during the shelf's turn.
pub(super) fn check_new(shelf: &Shelf<Account>, noun: &str, name: &str) -> Result<(), Refusal> {
    check_name(noun, name)?;
    if shelf.get(name).is_some() {
        let message = format!("the {noun} {name:?} exists; see `botq admin {noun} --help`");
        return Err(Refusal::new(Code::Conflict, message));
    }
    let count = shelf.watch().borrow().len();
    Refusal::check_limit(&format!("the number of {noun}s"), count + 1, limits::ACCOUNTS)
}

impl Person {
    /// An absent value stays, and an empty one is taken away.
    pub(super) fn change(
        &mut self,
        email: Option<String>,
        zone: Option<String>,
    ) -> Result<(), Refusal> {
        let given = |text: String| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
        self.email = email.map_or(self.email.take(), given);
        self.time_zone = zone.map_or(self.time_zone.take(), given);
        let is_wrong =
            |email: &&String| email.len() > 254 || email.parse::<lettre::Address>().is_err();
        if let Some(email) = self.email.as_ref().filter(is_wrong) {
            return Err(Refusal::invalid(format!("email: \"{email:.256}\" is not a mail address")));
        }
        self.time_zone.as_deref().map(views::time_zone).transpose().map(drop)
    }
}

impl Service {
    /// The users to alert: those with a mail address who are admins of the queue, or for `None` of
    /// the whole broker.
    pub fn admins_of(&self, queue: Option<&str>) -> Vec<UserInfo> {
        self.users_with(Role::Admin, queue)
    }

    /// The users with a mail address who have at least `role` there, and are not disabled.
    pub fn users_with(&self, role: Role, queue: Option<&str>) -> Vec<UserInfo> {
        let handle = queue.and_then(|name| self.directory.find(name));
        let held = |user: &Account| match queue {
            Some(name) => user.role_on(name, handle.as_ref()),
            None => user.role_on_broker(),
        };
        let (users, _) = self.access.users.page(None, limits::ACCOUNTS);
        let users = users.iter().filter(|user| held(user) >= Some(role)).map(|user| info(user));
        users.filter(|user| user.email.is_some() && !user.disabled).collect()
    }

    async fn give_link(
        &self,
        turn: Turn<'_, Account>,
        mut user: Account,
    ) -> Result<UserLink, Refusal> {
        let expires = Time::now() + LINK_LIFETIME;
        let (link, secret) = Secret::new(LINK, &user.name, Some(expires));
        (user.person.link, user.person.mailed_link) = (Some(secret), None);
        Ok(UserLink { user: save(turn, user).await?, link: self.link_address(&link), expires })
    }
}

impl Perform<ListUsers> for Service {
    async fn perform(&self, _: Call<'_>, list: ListUsers) -> Result<UserList, Refusal> {
        let (users, next) = self.access.users.page(list.cursor.as_deref(), ACCOUNTS_PER_PAGE);
        Ok(UserList { users: users.iter().map(|user| info(user)).collect(), next })
    }
}

impl Perform<GetUser> for Service {
    async fn perform(&self, _: Call<'_>, get: GetUser) -> Result<UserInfo, Refusal> {
        self.access.users.require(&get.name).map(|user| info(&user))
    }
}

impl Perform<CreateUser> for Service {
    async fn perform(&self, call: Call<'_>, create: CreateUser) -> Result<UserLink, Refusal> {
        let turn = self.access.users.turn().await;
        check_new(&self.access.users, "user", &create.name)?;
        check_grants(&create.grants)?;
        let mut user = Account::new(&create.name, call.caller.name(), create.grants);
        user.person.change(create.email, create.time_zone)?;
        self.give_link(turn, user).await
    }
}

impl Perform<UpdateUser> for Service {
    async fn perform(&self, _: Call<'_>, update: UpdateUser) -> Result<UserInfo, Refusal> {
        let turn = self.access.users.turn().await;
        let mut user = Arc::unwrap_or_clone(self.access.users.require(&update.name)?);
        if update.email.is_some() {
            user.person.mailed_link = None;
        }
        user.person.change(update.email, update.time_zone)?;
        user.grants = update.grants.unwrap_or(user.grants);
        check_grants(&user.grants)?;
        user.person.disabled = update.disabled.unwrap_or(user.person.disabled);
        if user.person.disabled {
            user.end_secrets();
        }
        save(turn, user).await
    }
}

impl Perform<ResetUser> for Service {
    async fn perform(&self, _: Call<'_>, reset: ResetUser) -> Result<UserLink, Refusal> {
        let turn = self.access.users.turn().await;
        let user = Arc::unwrap_or_clone(self.access.users.require(&reset.name)?);
        if user.person.disabled {
            let message = "the user is disabled; first run `botq admin user enable`";
            return Err(Refusal::new(Code::WrongState, message));
        }
        self.give_link(turn, user).await
    }
}

impl Perform<DeleteUser> for Service {
    async fn perform(&self, _: Call<'_>, delete: DeleteUser) -> Result<UserInfo, Refusal> {
        let mut turn = self.access.users.turn().await;
        let user = self.access.users.require(&delete.name)?;
        if !delete.dry_run {
            self.access.has_deleted_user.store(true, Ordering::SeqCst);
            turn.delete(&user.name);
            turn.commit().await?;
        }
        Ok(info(&user))
    }
}
