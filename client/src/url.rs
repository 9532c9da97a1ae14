//! Brokers' addresses, as people write them and as nodes name each other.

use std::fmt;
use std::net::Ipv6Addr;

use botq_protocol::DEFAULT_PORT;

use crate::{Error, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Url {
    pub is_tls: bool,
    pub host: String,
    pub port: u16,
}

impl Url {
    /// One or more, split by commas or spaces. Only the first needs a scheme.
    pub fn list(text: &str) -> Result<Vec<Self>> {
        let refuse = |problem: &str| Err(Error::Config(problem.into()));
        if text.contains('@') {
            // Not echoed, since it is likely to hold a secret.
            return refuse("the broker's URL takes no user or token; set BOTQ_TOKEN instead");
        }
        let parts = text.split(|letter: char| ",;".contains(letter) || letter.is_whitespace());
        let mut urls: Vec<Self> = Vec::new();
        for part in parts.filter(|part| !part.is_empty()) {
            let is_tls = urls.first().map(|first| first.is_tls);
            let url = Self::read(part, is_tls).ok_or_else(|| not_a_url(part))?;
            if is_tls.is_some_and(|is_tls| is_tls != url.is_tls) {
                return refuse("the nodes' URLs must be all botqs:// or all botq://");
            }
            if !urls.contains(&url) {
                urls.push(url);
            }
        }
        if urls.is_empty() { Err(not_a_url(text)) } else { Ok(urls) }
    }

    /// `is_tls` stands in for a missing scheme.
    pub fn read(text: &str, is_tls: Option<bool>) -> Option<Self> {
        let text = text.to_lowercase();
        let (is_tls, rest) = match text.split_once("://") {
            Some(("botqs", rest)) => (true, rest),
            Some(("botq", rest)) => (false, rest),
            Some(_) => return None,
            None => (is_tls?, &*text),
        };
        let (host, port) = host_and_port(rest.trim_end_matches('/'))?;
        Some(Self { is_tls, host: host.into(), port })
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { is_tls, host, port } = self;
        let scheme = if *is_tls { "botqs" } else { "botq" };
        match host.contains(':') {
            true => write!(f, "{scheme}://[{host}]:{port}"),
            false => write!(f, "{scheme}://{host}:{port}"),
        }
    }
}

fn not_a_url(text: &str) -> Error {
    Error::Config(format!(
        "{text:?} is not a broker's URL; write botq://HOST:PORT, or botqs:// for TLS"
    ))
}

fn host_and_port(text: &str) -> Option<(&str, u16)> {
    let (host, port) = match text.rsplit_once(':') {
        Some((host, port)) if !text.ends_with(']') => (host, port.parse().ok()?),
        _ => (text, DEFAULT_PORT),
    };
    if let Some(host) = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')) {
        return host.parse::<Ipv6Addr>().is_ok().then_some((host, port));
    }
    let plain = host.chars().all(|letter| letter.is_alphanumeric() || "-._".contains(letter));
    (plain && !host.is_empty()).then_some((host, port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_read_as_people_type_them() {
        for (text, meant) in [
            ("botq://queue.test:9000", "botq://queue.test:9000"),
            (" BOTQ://localhost/\n", "botq://localhost:7433"),
            ("botqs://queue.test", "botqs://queue.test:7433"),
            ("botq://[::1]:1", "botq://[::1]:1"),
            ("botq://[::1]", "botq://[::1]:7433"),
            ("botqs://a,b:1,[::1]", "botqs://a:7433 botqs://b:1 botqs://[::1]:7433"),
            ("botqs://a:1/, botqs://b:2;\r\n A:1,", "botqs://a:1 botqs://b:2"),
        ] {
            let urls: Vec<_> = Url::list(text).unwrap().iter().map(Url::to_string).collect();
            assert_eq!(urls.join(" "), meant);
        }
    }

    #[test]
    fn bad_urls_say_what_to_write() {
        let message = |text| Url::list(text).unwrap_err().to_string();
        let bad = ["", ",", "host:1", "http://host:1", "botq://", "botq://h:99999", "botq://h/q"];
        for text in bad.into_iter().chain(["botq://a,http://b"]) {
            assert!(message(text).contains("write botq://HOST:PORT"), "{text}");
        }
        assert!(message("botqs://a,botq://b").contains("all botqs://"));
        assert!(!message("botq://a,me:secret@host").contains("secret"));
    }
}
