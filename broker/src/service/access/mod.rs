//! Users and tokens, how they sign in, and what they may do. The store has no secret but as a hash.

mod account;
mod caller;
mod check;
mod owner;
mod passwords;
mod resets;
mod sessions;
mod throttle;
mod tokens;
mod users;

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use botq_protocol::admin::{CallerKind, Role};
use botq_protocol::{Code, Refusal, Span, Time, limits};
use botq_store::Store;
pub use caller::Caller;
pub use check::Fields;
pub use owner::OwnerTokens;
pub use throttle::Rate;
use throttle::Throttle;

use self::account::{Account, Presented, Secret};
use super::Service;
use super::shelf::Shelf;
use crate::Options;
use crate::actors::{Directory, Room};

/// From one address. A good token is neither counted nor held back, so that one bot with a stale
/// token cannot lock out the others on its machine.
const BAD_TOKENS: Rate = Rate { burst: 200, then_every: Span::seconds(1) };
const FIRST_LINK_LIFETIME: Span = Span::hours(24);

pub struct Access {
    tokens: Shelf<Account>,
    users: Shelf<Account>,
    directory: Arc<Directory>,
    passwords: passwords::Passwords,
    pub(super) throttle: Throttle,
    /// The link that makes the first user. It is never stored, and is void while there is a user.
    first_link: (String, Secret),
    /// Keeps that link void if the last user goes.
    has_deleted_user: AtomicBool,
}

impl Access {
    /// Where a token's file is missing or wrong, a new token replaces the old one.
    pub async fn open(
        options: &Options,
        store: &Store,
        directory: Arc<Directory>,
    ) -> anyhow::Result<(Arc<Self>, OwnerTokens)> {
        let tokens = Shelf::open("token", store)?;
        let admin = owner::token(options, &tokens, Role::Admin).await?;
        let bot = owner::token(options, &tokens, Role::Bot).await?;
        let access = Self {
            tokens,
            users: Shelf::open("user", store)?,
            directory,
            passwords: Default::default(),
            throttle: Throttle::default(),
            has_deleted_user: false.into(),
            first_link: Secret::new(account::LINK, "", Some(Time::now() + FIRST_LINK_LIFETIME)),
        };
        Ok((Arc::new(access), OwnerTokens { admin, bot }))
    }

    fn shelf(&self, kind: CallerKind) -> &Shelf<Account> {
        if kind == CallerKind::User { &self.users } else { &self.tokens }
    }

    /// Has the waiting locks look at their rights again, as after a change of a queue's labels.
    pub(super) async fn recheck(&self) -> Result<(), Refusal> {
        self.tokens.turn().await.commit().await?;
        self.users.turn().await.commit().await
    }
}

fn unknown_token() -> Refusal {
    let message = "the token or session is not known here, has expired or was revoked; use the \
                   text of bot.token or admin.token in the broker's data folder, or one from \
                   `botq admin token create`";
    Refusal::new(Code::Unauthenticated, message)
}

impl Service {
    /// With a token or a session. `bot` is the name that the caller gives; if it is empty, the
    /// token's name serves.
    pub fn sign_in(&self, token: &str, bot: &str, from: IpAddr) -> Result<Caller, Refusal> {
        let Some(caller) = self.recognise(token, bot) else {
            self.access.throttle.take(("token", throttle::network(from)), BAD_TOKENS)?;
            self.note_failed_sign_in("token", None, from);
            return Err(unknown_token());
        };
        Refusal::check_limit("the bot name's size in bytes", bot.len(), limits::NAME_BYTES)?;
        Ok(caller)
    }

    /// For each request with a session's cookie. One that has ended is no failed sign-in.
    pub fn sign_in_with_session(&self, session: &str) -> Result<Caller, Refusal> {
        self.recognise(session, "").filter(Caller::is_user).ok_or_else(unknown_token)
    }

    fn recognise(&self, secret: &str, bot: &str) -> Option<Caller> {
        let read = |prefix, kind| Some((Presented::read(prefix, secret)?, kind));
        let (presented, kind) = read(account::TOKEN, CallerKind::Token)
            .or_else(|| read(account::SESSION, CallerKind::User))?;
        Caller::new(self.access.clone(), kind, presented, bot, Room::within(&self.replies))
    }
}
