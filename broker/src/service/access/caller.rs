//! Somebody who has signed in. Their account is read anew for each question, so that a change to
//! it reaches open connections at once.

use std::sync::{Arc, OnceLock};

use botq_protocol::admin::{CallerKind, Grant, Identity, Role};
use botq_protocol::{Refusal, Time};
use botq_store::Budget;
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use super::account::{Account, Presented};
use super::{Access, unknown_token};
use crate::actors::{QueueHandle, Room};
use crate::service::bots::Pulse;
use crate::service::shelf::Shelved;

const SYSTEM_REPLY_BYTES: usize = 64 * 1024 * 1024;

#[derive(Clone)]
pub struct Caller {
    source: Source,
    kind: CallerKind,
    id: u64,
    expires: Option<Time>,
    /// During a call that a single right allows: the role that the call otherwise needs.
    lifted_to: Option<Role>,
    pub bot: Arc<str>,
    pub room: Room,
    /// Set by the first call that shows them to be a bot.
    pub(in crate::service) pulse: OnceLock<Arc<Pulse>>,
}

#[derive(Clone)]
enum Source {
    Stored(Arc<Access>, Presented),
    System(Arc<Account>),
}

impl Caller {
    pub(super) fn new(
        access: Arc<Access>,
        kind: CallerKind,
        presented: Presented,
        bot: &str,
        room: Room,
    ) -> Option<Self> {
        let account = access.shelf(kind).get(&presented.name)?;
        let expires = account.secret(&presented)?.expires;
        let given = Some(bot).filter(|bot| !bot.is_empty() && kind == CallerKind::Token);
        let bot = account.bot.as_deref().or(given).unwrap_or(&account.name).into();
        let source = Source::Stored(access, presented);
        Some(Self {
            source,
            kind,
            id: account.id,
            expires,
            lifted_to: None,
            bot,
            room,
            pulse: OnceLock::new(),
        })
    }

    /// A part of the broker, which may do everything.
    pub fn system(name: &str) -> Self {
        let account = Account::new(name, "botq", vec![Grant::everywhere(Role::Admin)]);
        Self {
            source: Source::System(Arc::new(account)),
            kind: CallerKind::System,
            id: 0,
            expires: None,
            lifted_to: None,
            bot: name.into(),
            pulse: OnceLock::new(),
            room: Room::within(&Budget::new(SYSTEM_REPLY_BYTES)),
        }
    }

    /// The name of the user or token, which unlike `bot` they cannot choose.
    pub fn name(&self) -> &str {
        match &self.source {
            Source::Stored(_, presented) => &presented.name,
            Source::System(account) => &account.name,
        }
    }

    pub fn kind(&self) -> CallerKind {
        self.kind
    }

    /// Whether they hold a token whose highest role is `bot`.
    pub fn is_bot(&self) -> bool {
        self.kind == CallerKind::Token
            && self.account().is_ok_and(|account| account.role_anywhere() == Some(Role::Bot))
    }

    pub fn is_user(&self) -> bool {
        self.kind == CallerKind::User
    }

    /// The same for all connections and sessions of one account, and for no other's.
    pub fn id(&self) -> u64 {
        self.id
    }

    /// What a client's own name for its requests comes to, so that nobody gets another's answers.
    pub fn scoped(&self, name: &[u8]) -> [u8; 16] {
        let hash = Sha256::new().chain_update(self.id.to_le_bytes()).chain_update(name).finalize();
        std::array::from_fn(|index| hash[index])
    }

    pub(super) fn presented(&self) -> Option<&Presented> {
        match &self.source {
            Source::Stored(_, presented) => Some(presented),
            Source::System(_) => None,
        }
    }

    pub(super) fn account(&self) -> Result<Arc<Account>, Refusal> {
        match &self.source {
            Source::Stored(access, presented) => {
                let account = access.shelf(self.kind).get(&presented.name);
                account.filter(|it| it.secret(presented).is_some()).ok_or_else(unknown_token)
            }
            Source::System(account) => Ok(account.clone()),
        }
    }

    pub(super) fn lifted(&self, role: Role) -> Self {
        Self { lifted_to: Some(role), ..self.clone() }
    }

    /// Whether they have `role` on the queue, or for `None` on the whole broker.
    pub fn may(&self, role: Role, queue: Option<&str>) -> bool {
        let Source::Stored(access, _) = &self.source else { return true };
        let held = self.account().ok().and_then(|account| match queue {
            Some(name) => account.role_on(name, access.directory.find(name).as_ref()),
            None => account.role_on_broker(),
        });
        held.is_some() && held.max(self.lifted_to) >= Some(role)
    }

    pub fn may_somewhere(&self, role: Role) -> bool {
        self.account().is_ok_and(|account| account.role_anywhere() >= Some(role))
    }

    pub fn sees(&self, queue: &str) -> bool {
        self.may(Role::Viewer, Some(queue))
    }

    /// For going through many queues, as the caller's grants are now.
    pub fn sight(&self) -> impl Fn(&QueueHandle) -> bool + use<> {
        let account = self.account().ok();
        move |queue| {
            account.as_ref().is_some_and(|it| it.role_on(queue.name(), Some(queue)).is_some())
        }
    }

    /// The item labels that they hold.
    pub fn labels(&self) -> Result<Vec<String>, Refusal> {
        self.account().map(|account| account.labels.clone())
    }

    pub fn identity(&self) -> Result<Identity, Refusal> {
        let account = self.account()?;
        let expires = self.expires;
        let Account { name, grants, labels, rights, person, .. } = Arc::unwrap_or_clone(account);
        let (email, time_zone, bot) = (person.email, person.time_zone, self.bot.to_string());
        Ok(Identity {
            name,
            kind: self.kind,
            bot,
            grants,
            labels,
            rights,
            email,
            time_zone,
            expires,
        })
    }

    /// For a call that waits, to be taken before it checks its rights.
    pub fn changes(&self) -> Changes<'_> {
        let accounts = match &self.source {
            Source::Stored(access, _) => Some(access.shelf(self.kind).watch()),
            Source::System(_) => None,
        };
        Changes { caller: self, accounts }
    }
}

pub struct Changes<'a> {
    caller: &'a Caller,
    accounts: Option<watch::Receiver<Shelved<Account>>>,
}

impl Changes<'_> {
    /// Asks `verdict` after each change of rights, and when the token or session expires, until it
    /// has one.
    pub async fn until<T>(self, verdict: impl Fn() -> Option<T>) -> T {
        let Self { caller, accounts: Some(mut accounts) } = self else {
            return std::future::pending().await;
        };
        loop {
            // The caller keeps the shelf alive, so only a change or the time ends the wait.
            match caller.expires.map(|expires| expires.since(Time::now())) {
                Some(left) => drop(tokio::time::timeout(left.into(), accounts.changed()).await),
                None => drop(accounts.changed().await),
            }
            if let Some(verdict) = verdict() {
                return verdict;
            }
        }
    }
}
