//! Where the broker is, who calls, and how patiently.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use botq_protocol::admin::Role;
use botq_protocol::{DEFAULT_PORT, limits};

use crate::url::Url;
use crate::{Error, Result};

/// What [`Client::connect`](crate::Client::connect) needs.
#[derive(Clone)]
pub struct Config {
    /// `botqs://HOST:PORT` for TLS, or on loopback `botq://HOST:PORT`. For a cluster, list its
    /// nodes: `botqs://one,two,three`.
    pub url: String,
    /// A PEM file of authorities to trust beside the system's, such as a broker's `ca.pem`.
    pub ca: Option<PathBuf>,
    /// If absent, and the broker is on loopback, it is read from the broker's data folder.
    pub token: Option<String>,
    /// The name under which this client's work is recorded.
    pub bot: String,
    /// Decides which of a [local](crate::local) broker's tokens is read.
    pub role: Role,
    /// How long the first connection is tried for. With zero, the default, it is tried once.
    pub connect_patience: Duration,
    /// How long a call waits for a lost broker to return. Five minutes by default.
    pub outage_patience: Duration,
    /// The first pause before reconnecting is a random part of this. 500 ms by default.
    pub reconnect_delay: Duration,
    /// How long the broker has to answer a handshake or a ping. Ten seconds by default.
    pub heartbeat: Duration,
}

impl Default for Config {
    fn default() -> Self {
        Self::new(format!("botq://127.0.0.1:{DEFAULT_PORT}"))
    }
}

macro_rules! setters {
    ($($field:ident: $type:ty),*) => {$(
        #[doc = concat!("Sets [`", stringify!($field), "`](field@Self::", stringify!($field), ").")]
        #[must_use]
        pub fn $field(mut self, $field: impl Into<$type>) -> Self {
            self.$field = $field.into();
            self
        }
    )*};
}

impl Config {
    /// The defaults, for the broker at `url`. The environment is not read.
    pub fn new(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            ca: None,
            token: None,
            bot: default_bot(),
            role: Role::Bot,
            connect_patience: Duration::ZERO,
            outage_patience: Duration::from_mins(5),
            reconnect_delay: Duration::from_millis(500),
            heartbeat: Duration::from_secs(10),
        }
    }

    /// The defaults, with `BOTQ_URL`, `BOTQ_CA`, `BOTQ_TOKEN` and `BOTQ_BOT` laid over them.
    pub fn from_env() -> Result<Self> {
        Self::from_env_as(Role::Bot)
    }

    /// As [`from_env`](Self::from_env), reading a local token good for `role` if none is set.
    pub fn from_env_as(role: Role) -> Result<Self> {
        let defaults = Self::default();
        let config = Self {
            url: variable("BOTQ_URL").unwrap_or(defaults.url),
            ca: variable("BOTQ_CA").map(PathBuf::from),
            token: variable("BOTQ_TOKEN"),
            bot: variable("BOTQ_BOT").unwrap_or(defaults.bot),
            role,
            ..defaults
        };
        config.check().map(|()| config)
    }

    #[must_use]
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    #[must_use]
    pub fn ca(mut self, file: impl Into<PathBuf>) -> Self {
        self.ca = Some(file.into());
        self
    }

    setters! {
        url: String, bot: String, role: Role, connect_patience: Duration,
        outage_patience: Duration, reconnect_delay: Duration, heartbeat: Duration
    }

    pub(crate) fn check(&self) -> Result<()> {
        let token_bytes = self.token.as_ref().map_or(0, String::len);
        let problem = if self.bot.is_empty() || self.bot.len() > limits::NAME_BYTES {
            format!("the bot's name must be 1 to {} bytes long; see BOTQ_BOT", limits::NAME_BYTES)
        } else if token_bytes > limits::HELLO_BYTES / 2 {
            format!("the token is too long to be one, at {token_bytes} bytes; see BOTQ_TOKEN")
        } else if self.heartbeat.is_zero() || self.reconnect_delay.is_zero() {
            "heartbeat and reconnect_delay must be above zero".into()
        } else {
            return Url::list(&self.url).map(drop);
        };
        Err(Error::Config(problem))
    }
}

impl fmt::Debug for Config {
    /// Leaves out the token.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config")
            .field("url", &self.url)
            .field("bot", &self.bot)
            .finish_non_exhaustive()
    }
}

/// A variable's value without the space that files and shells leave around it, unless it is blank.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

fn default_bot() -> String {
    let path = std::env::current_exe().unwrap_or_default();
    let program = path.file_stem().map_or("bot".into(), |stem| stem.to_string_lossy());
    let mut name = format!("{program}@{}", gethostname::gethostname().to_string_lossy());
    name.retain(|letter| !letter.is_control());
    name.truncate(name.floor_char_boundary(limits::NAME_BYTES));
    name
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_output_keeps_the_token_secret() {
        assert!(!format!("{:?}", Config::default().token("secret")).contains("secret"));
    }
}
