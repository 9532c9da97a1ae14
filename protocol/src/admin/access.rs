//! Users, tokens, and what they may do.

use std::fmt;
use std::str::FromStr;

use super::Role;
use crate::{Refusal, Span, Time, When};

super::arguments! {
    /// A role on one queue, on the queues with one label, or with neither on the whole broker.
    #[derive(PartialEq, Eq)]
    pub struct Grant {
        pub role: Role,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub queue: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub label: Option<String>,
    }

    /// Tells the caller who they are, and what they may do.
    pub struct WhoAmI {}

    /// Sets the calling user's time zone.
    pub struct SetOwnTimeZone {
        /// Such as `Europe/Berlin`. An empty one takes it away.
        pub time_zone: String,
    }

    /// Changes the calling user's password, ends all their sessions, and starts a new one.
    pub struct ChangePassword {
        pub password: String,
        pub new_password: String,
    }

    /// Ends the session that makes this call. Replies with the user.
    pub struct SignOut {}

    /// Lists users by name.
    pub struct ListUsers {
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    /// One user, with their grants.
    pub struct GetUser {
        pub name: String,
    }

    /// Makes a user. Replies with the one-time link by which they choose their password.
    pub struct CreateUser {
        pub name: String,
        pub email: Option<String>,
        pub time_zone: Option<String>,
        #[serde(default)]
        pub grants: Vec<Grant>,
    }

    /// Absent fields stay as they are. An empty `email` or `time_zone` takes it away.
    pub struct UpdateUser {
        pub name: String,
        pub email: Option<String>,
        pub time_zone: Option<String>,
        /// Replaces all of the grants.
        pub grants: Option<Vec<Grant>>,
        /// Disabling a user ends their sessions and links.
        pub disabled: Option<bool>,
    }

    /// Makes a one-time link by which the user chooses a new password, in place of earlier links.
    pub struct ResetUser {
        pub name: String,
    }

    /// Replies with the user as they were.
    pub struct DeleteUser {
        pub name: String,
        #[serde(default)]
        pub dry_run: bool,
    }

    /// Lists tokens by name.
    pub struct ListTokens {
        /// The `next` of the page before.
        pub cursor: Option<String>,
    }

    /// One token, without its text.
    pub struct GetToken {
        pub name: String,
    }

    /// Makes a token. Its text is in this reply alone.
    pub struct CreateToken {
        pub name: String,
        #[serde(default)]
        pub grants: Vec<Grant>,
        /// The item labels that it holds.
        #[serde(default)]
        pub labels: Vec<String>,
        /// Names of further operations that it may call wherever it has a role.
        #[serde(default)]
        pub rights: Vec<String>,
        /// The bot name of all who use it, whatever name they give.
        pub bot: Option<String>,
        pub expires: Option<When>,
    }

    /// Each list that is given replaces the token's.
    pub struct UpdateToken {
        pub name: String,
        pub grants: Option<Vec<Grant>>,
        pub labels: Option<Vec<String>>,
        pub rights: Option<Vec<String>>,
    }

    /// Deletes a token, which also ends its waiting locks. Replies with the token as it was.
    pub struct RevokeToken {
        pub name: String,
        #[serde(default)]
        pub dry_run: bool,
    }
}

crate::names! {
    pub enum CallerKind {
        User,
        Token,
        /// A part of the broker, such as a rule.
        System,
    }
}

super::replies! {
    pub struct Identity {
        pub name: String,
        pub kind: CallerKind,
        pub bot: String,
        pub grants: Vec<Grant>,
        pub labels: Vec<String>,
        pub rights: Vec<String>,
        pub email: Option<String>,
        pub time_zone: Option<String>,
        /// When this token or session ends.
        pub expires: Option<Time>,
    }

    pub struct UserInfo {
        pub name: String,
        pub email: Option<String>,
        pub time_zone: Option<String>,
        pub grants: Vec<Grant>,
        pub disabled: bool,
        /// False until they have followed their invitation.
        pub has_password: bool,
        pub last_sign_in: Option<Time>,
        pub created: Time,
        pub created_by: String,
    }

    pub struct UserList {
        pub users: Vec<UserInfo>,
        pub next: Option<String>,
    }

    pub struct UserLink {
        pub user: UserInfo,
        pub link: String,
        pub expires: Time,
    }

    pub struct UserSession {
        pub user: String,
        /// Serves wherever a token does.
        pub session: String,
        pub expires: Time,
    }

    pub struct TokenInfo {
        pub name: String,
        pub grants: Vec<Grant>,
        pub labels: Vec<String>,
        pub rights: Vec<String>,
        pub bot: Option<String>,
        pub expires: Option<Time>,
        pub created: Time,
        pub created_by: String,
    }

    pub struct TokenList {
        pub tokens: Vec<TokenInfo>,
        pub next: Option<String>,
    }

    pub struct NewToken {
        pub token: String,
        #[serde(flatten)]
        pub info: TokenInfo,
    }
}

impl UserSession {
    pub const LIFETIME: Span = Span::hours(12);
}

impl Grant {
    /// On the whole broker.
    pub fn everywhere(role: Role) -> Self {
        Self { role, queue: None, label: None }
    }
}

/// `editor`, `editor:queue=invoices` or `editor:label=finance`.
impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.queue, &self.label) {
            (Some(queue), _) => write!(f, "{}:queue={queue}", self.role),
            (None, Some(label)) => write!(f, "{}:label={label}", self.role),
            (None, None) => write!(f, "{}", self.role),
        }
    }
}

impl FromStr for Grant {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let Some((role, place)) = text.split_once(':') else {
            return Ok(Self::everywhere(text.parse()?));
        };
        let grant = Self::everywhere(role.parse()?);
        match place.split_once('=').map(|(kind, name)| (kind.trim(), Some(name.trim().into()))) {
            Some(("queue", queue)) => Ok(Self { queue, ..grant }),
            Some(("label", label)) => Ok(Self { label, ..grant }),
            _ => Err(Refusal::invalid("write a grant as ROLE, ROLE:queue=NAME or ROLE:label=NAME")),
        }
    }
}
