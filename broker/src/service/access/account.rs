//! A user or a token, as it is stored.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use botq_protocol::admin::{Grant, Role};
use botq_protocol::{Refusal, Time, check_label, limits};
use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::actors::QueueHandle;
use crate::service::check_name;

pub const TOKEN: &str = "botq_";
pub const SESSION: &str = "botqs_";
pub const LINK: &str = "botql_";
const RANDOM_LETTERS: usize = 40;

#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub name: String,
    /// Tells it from an earlier one of the same name.
    pub id: u64,
    pub created: Time,
    pub created_by: String,
    pub grants: Vec<Grant>,
    pub labels: Vec<String>,
    pub rights: Vec<String>,
    pub bot: Option<String>,
    /// A token's one, or a user's sessions, oldest first.
    pub secrets: Vec<Secret>,
    /// Empty for a token.
    pub person: Person,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Person {
    pub email: Option<String>,
    pub time_zone: Option<String>,
    pub disabled: bool,
    /// An argon2 hash.
    pub password: Option<String>,
    pub last_sign_in: Option<Time>,
    /// From an admin.
    pub link: Option<Secret>,
    /// Apart from the other, which a stranger could otherwise end by asking for mail.
    pub mailed_link: Option<Secret>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Secret {
    pub sha256: [u8; 32],
    pub expires: Option<Time>,
}

/// What a caller has shown.
#[derive(Clone)]
pub struct Presented {
    pub name: String,
    sha256: [u8; 32],
}

impl Secret {
    /// The text, and what is kept of it. The text names its account, so that no index is needed.
    pub fn new(prefix: &str, name: &str, expires: Option<Time>) -> (String, Self) {
        let random = Alphanumeric.sample_string(&mut rand::rng(), RANDOM_LETTERS);
        let text = format!("{prefix}{}{random}", BASE64_URL_SAFE_NO_PAD.encode(name));
        let sha256 = Sha256::digest(&text).into();
        (text, Self { sha256, expires })
    }

    pub fn is_live(&self) -> bool {
        self.expires.is_none_or(|expires| Time::now() < expires)
    }

    pub fn admits(&self, presented: &Presented) -> bool {
        self.sha256 == presented.sha256 && self.is_live()
    }
}

impl Presented {
    pub fn read(prefix: &str, text: &str) -> Option<Self> {
        let text = text.trim();
        let rest = text.strip_prefix(prefix)?;
        let name = rest.get(..rest.len().checked_sub(RANDOM_LETTERS)?)?;
        let name = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(name).ok()?).ok()?;
        Some(Self { name, sha256: Sha256::digest(text).into() })
    }
}

impl Account {
    pub fn new(name: &str, by: &str, grants: Vec<Grant>) -> Self {
        Self {
            name: name.into(),
            id: rand::random(),
            created: Time::now(),
            created_by: by.into(),
            grants,
            labels: Vec::new(),
            rights: Vec::new(),
            bot: None,
            secrets: Vec::new(),
            person: Person::default(),
        }
    }

    pub fn secret(&self, presented: &Presented) -> Option<&Secret> {
        self.secrets.iter().find(|secret| secret.admits(presented))
    }

    pub fn role_on_broker(&self) -> Option<Role> {
        self.best_role(|grant| grant.queue.is_none() && grant.label.is_none())
    }

    pub fn role_anywhere(&self) -> Option<Role> {
        self.best_role(|_| true)
    }

    /// `queue` is the one that has this name, if there is one.
    pub fn role_on(&self, name: &str, queue: Option<&QueueHandle>) -> Option<Role> {
        self.best_role(|grant| match (&grant.queue, &grant.label) {
            (Some(granted), _) => granted == name,
            (None, Some(label)) => queue.is_some_and(|queue| queue.labels().contains(label)),
            (None, None) => true,
        })
    }

    fn best_role(&self, applies: impl Fn(&Grant) -> bool) -> Option<Role> {
        self.grants.iter().filter(|grant| applies(grant)).map(|grant| grant.role).max()
    }

    pub fn has_right(&self, operation: &str) -> bool {
        self.rights.iter().any(|right| right == operation)
    }
}

pub fn check_grants(grants: &[Grant]) -> Result<(), Refusal> {
    Refusal::check_limit("the number of grants", grants.len(), limits::GRANTS)?;
    grants.iter().try_for_each(|grant| match (&grant.queue, &grant.label) {
        (Some(_), Some(_)) => Err(Refusal::invalid("a grant names a queue or a label, not both")),
        (Some(queue), None) => check_name("queue", queue),
        (None, Some(label)) => check_label(label),
        (None, None) => Ok(()),
    })
}
