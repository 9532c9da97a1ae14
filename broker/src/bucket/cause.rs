//! Why a call to S3 failed, in words that may be shown. A server's reply can quote the request, with
//! the key's id and the session's token, so only its code and message are taken.

use std::error::Error as _;

use object_store::Error;
use object_store::client::HttpError;

use crate::cli::table::shorten;

const MESSAGE_LETTERS: usize = 400;
const UNREACHABLE: &str = "unreachable";
pub const MISSING: &str = "NoSuchKey";

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Cause {
    pub code: String,
    pub message: String,
}

fn element<'a>(reply: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = reply.split_once(&format!("<{name}>"))?;
    Some(rest.split_once('<')?.0.trim())
}

fn advice(code: &str) -> &'static str {
    match code {
        "InvalidAccessKeyId" => "; check the access key's id",
        "SignatureDoesNotMatch" => "; check the secret access key",
        "AccessDenied" => "; check the credentials, and their rights on the bucket",
        "ExpiredToken" | "InvalidToken" => "; give a new session token",
        "NoSuchBucket" => "; make the bucket, or correct the url",
        "AuthorizationHeaderMalformed" | "PermanentRedirect" => "; check the region",
        "RequestTimeTooSkewed" => "; set this machine's clock",
        _ => "",
    }
}

impl Cause {
    /// For trouble on this side.
    pub fn other(why: impl Into<anyhow::Error>) -> Self {
        Self { code: "failed".into(), message: format!("{:#}", why.into()) }
    }

    /// Whether the same call may well succeed in a moment.
    pub fn is_passing(&self) -> bool {
        [UNREACHABLE, "failed", "InternalError", "SlowDown", "ServiceUnavailable", "RequestTimeout"]
            .contains(&&*self.code)
    }

    pub(super) fn of(error: &Error, secrets: &[String]) -> Self {
        let text = error.to_string();
        let quote = |said: &str| {
            let hidden =
                secrets.iter().fold(said.to_owned(), |it, key| it.replace(key, "(hidden)"));
            shorten(&hidden, MESSAGE_LETTERS)
        };
        let sources = || std::iter::successors(error.source(), |&source| source.source());
        // A reply to HEAD has no body.
        let bare = match error {
            Error::NotFound { .. } => Some(MISSING),
            Error::PermissionDenied { .. } | Error::Unauthenticated { .. } => Some("AccessDenied"),
            _ => None,
        };
        let named = element(&text, "Code").filter(|code| code.len() <= 64);
        let (code, message) = if let Some(code) = named.or(bare) {
            let says =
                element(&text, "Message").map(|it| format!(" ({})", it.trim_end_matches('.')));
            let says = quote(&says.unwrap_or_default());
            (code, format!("S3 answered {code}{says}{}", advice(code)))
        } else if sources().any(|source| source.is::<HttpError>()) {
            let root = sources().last().map(ToString::to_string).unwrap_or_default();
            let advice = match root.contains("certificate") {
                true => "; check the endpoint's name, or name its authority as ca_file",
                false => "",
            };
            (UNREACHABLE, format!("cannot reach S3: {root}{advice}"))
        } else {
            // Whatever follows the status is the body of a reply that is not S3's.
            let status = text.split_once("status code: ").and_then(|(_, it)| it.split(':').next());
            let message = status.map(|status| format!("the endpoint answered {status}"));
            let start = text.split('<').next().unwrap_or_default();
            ("failed", quote(message.as_deref().unwrap_or(start)))
        };
        Self { code: code.into(), message }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_reply_quotes_of_the_request_is_shown() {
        let reply = "status code: 403 Forbidden: <Error><Code>SignatureDoesNotMatch</Code><Message>\
                     Bad key AKID.</Message><CanonicalRequest>x-amz-security-token:T0KEN</Canon";
        let cause = |text: &str| {
            Cause::of(&Error::Generic { store: "S3", source: text.into() }, &["AKID".into()])
                .message
        };
        assert_eq!(
            cause(reply),
            "S3 answered SignatureDoesNotMatch (Bad key (hidden)); check the secret access key"
        );
        assert_eq!(
            cause("status code: 502 Bad Gateway: T0KEN"),
            "the endpoint answered 502 Bad Gateway"
        );
    }
}
