//! What can go wrong, sorted by whether trying again can help.

use std::io;

use rskafka::messenger::{RequestError, SaslError, SyncVersionsError};
use rskafka::protocol::error::Error as Code;
use rskafka::protocol::frame;
use tokio_rustls::rustls;

pub type Result<T> = std::result::Result<T, Error>;

/// None of them quotes a credential or a record.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An outage, a change of leader and the like.
    #[error("{0}")]
    Passing(String),
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error("Kafka refused the sign-in: {0}")]
    SignIn(String),
    #[error("Kafka does not let this user read the topic")]
    NotAuthorized,
    /// Also said for a moment by a broker that has yet to hear of the topic.
    #[error("Kafka has no such topic")]
    UnknownTopic,
    #[error("Kafka has no such offset")]
    OutOfRange,
    /// `after` is the offset that follows the batch, if that can be told.
    #[error("{why}")]
    Unreadable { why: String, after: Option<u64> },
    #[error("the server does not answer as Kafka 0.11 or later does: {0}")]
    Unsupported(String),
}

impl Error {
    pub(crate) fn check(code: Option<Code>) -> Result<()> {
        Err(match code {
            None => return Ok(()),
            Some(Code::OffsetOutOfRange) => Self::OutOfRange,
            Some(Code::UnknownTopicOrPartition | Code::InvalidTopicException) => Self::UnknownTopic,
            Some(Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed) => {
                Self::NotAuthorized
            }
            Some(Code::CorruptMessage) => {
                Self::Unreadable { why: "Kafka finds its own copy damaged".into(), after: None }
            }
            Some(code @ (Code::UnsupportedVersion | Code::UnsupportedCompressionType)) => {
                Self::Unsupported(code.to_string())
            }
            Some(code) => Self::Passing(format!("Kafka answered {code}")),
        })
    }

    /// Says which server it is about.
    pub(crate) fn at(self, place: impl std::fmt::Display) -> Self {
        match self {
            Self::Passing(why) => Self::Passing(format!("{place}: {why}")),
            Self::Tls(why) => Self::Tls(format!("{place}: {why}")),
            Self::Unsupported(why) => Self::Unsupported(format!("{place}: {why}")),
            other => other,
        }
    }
}

impl From<&io::Error> for Error {
    fn from(error: &io::Error) -> Self {
        use rustls::AlertDescription::{InternalError, UserCanceled};
        use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage, PeerIncompatible};
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            // A server that is shutting down says these.
            Some(AlertReceived(InternalError | UserCanceled)) => Self::Passing(error.to_string()),
            Some(AlertReceived(_) | InvalidCertificate(_) | PeerIncompatible(_)) => {
                Self::Tls(error.to_string())
            }
            Some(InvalidMessage(_)) => Self::Passing("it does not answer in TLS".into()),
            _ if error.kind() == io::ErrorKind::UnexpectedEof => Self::Passing(
                "it closed the connection; if it always does, check `tls` and `sasl`".into(),
            ),
            _ => Self::Passing(error.to_string()),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        (&error).into()
    }
}

impl From<&RequestError> for Error {
    fn from(error: &RequestError) -> Self {
        use RequestError::*;
        match error {
            Poisoned(first) => (&**first).into(),
            IO(error)
            | ReadFramedMessageError(frame::ReadError::IO(error))
            | WriteMessageError(frame::WriteError::IO(error)) => error.into(),
            ReadFramedMessageError(large @ frame::ReadError::MessageTooLarge { .. }) => {
                Self::Unreadable { why: large.to_string(), after: None }
            }
            other => Self::Unsupported(other.to_string()),
        }
    }
}

impl From<SyncVersionsError> for Error {
    fn from(error: SyncVersionsError) -> Self {
        match error {
            SyncVersionsError::RequestError(error) => (&error).into(),
            other => Self::Unsupported(other.to_string()),
        }
    }
}

impl From<SaslError> for Error {
    fn from(error: SaslError) -> Self {
        let why = match error {
            SaslError::RequestError(error) => return (&error).into(),
            SaslError::ApiError(Code::SaslAuthenticationFailed) => "the user or password is wrong",
            SaslError::ApiError(Code::UnsupportedSaslMechanism)
            | SaslError::UnsupportedSaslMechanism => "it does not offer this SASL mechanism",
            SaslError::ApiError(Code::IllegalSaslState) => "this port takes no SASL",
            SaslError::ApiError(code) => return Self::Passing(format!("Kafka answered {code}")),
            // The library's own words could quote the exchange.
            _ => "the SASL exchange failed, or the server did not prove that it knows the password",
        };
        Self::SignIn(why.into())
    }
}

impl From<bytes::TryGetError> for Error {
    fn from(_: bytes::TryGetError) -> Self {
        Self::Unsupported("a reply ends too soon".into())
    }
}
