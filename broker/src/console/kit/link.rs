//! Addresses within the console.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone)]
pub struct Link {
    path: String,
    query: Vec<(String, String)>,
}

impl Link {
    /// `path` is what follows `/console`, and is taken as it is.
    pub fn to(path: &str) -> Self {
        Self { path: format!("/console{path}"), query: Vec::new() }
    }

    pub fn queue(name: &str) -> Self {
        Self::to("/queues").join(name)
    }

    pub fn item(queue: &str, id: u64) -> Self {
        Self::queue(queue).join("items").join(id)
    }

    pub fn run(id: u64) -> Self {
        Self::to("/runs").join(id)
    }

    /// A queue's part of the HTTP API, as a session reaches it.
    pub fn queue_api(name: &str) -> Self {
        Self::to("/api/v1/queues").join(name)
    }

    /// The address of a request.
    pub fn of(uri: &axum::http::Uri) -> Self {
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let query = query.into_owned().filter(|(_, value)| !value.is_empty()).collect();
        Self { path: uri.path().into(), query }
    }

    /// With one more segment in its path.
    pub fn join(&self, segment: impl ToString) -> Self {
        let segment = utf8_percent_encode(&segment.to_string(), RESERVED).to_string();
        Self { path: format!("{}/{segment}", self.path), query: self.query.clone() }
    }

    /// With this parameter in place of any of the same name.
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut link = self.without(name);
        link.query.push((name.into(), value.to_string()));
        link
    }

    pub fn without(&self, name: &str) -> Self {
        let mut link = self.clone();
        link.query.retain(|(other, _)| other != name);
        link
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.pairs().find(|(other, _)| *other == name).map(|(_, value)| value)
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.query.iter().map(|(name, value)| (&**name, &**value))
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.query).finish();
        write!(f, "{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
    }
}
