//! Answers and refusals as responses.

use axum::Json;
use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use botq_protocol::{Code, Refusal};
use botq_store::Charge;
use bytes::Bytes;
use serde::Serialize;

use crate::service::Caller;

/// A body that counts against the memory for replies until its last byte is sent.
pub struct Reply {
    bytes: Vec<u8>,
    _charge: Charge,
}

impl Reply {
    /// `bytes` is a guess at the size.
    pub fn new(caller: &Caller, bytes: usize, answer: &impl Serialize) -> Result<Self, Refusal> {
        let mut json = Vec::with_capacity(bytes);
        serde_json::to_writer(&mut json, answer)
            .map_err(|error| Refusal::invalid(error.to_string()))?;
        Ok(Self::of(caller, json))
    }

    pub fn of(caller: &Caller, bytes: Vec<u8>) -> Self {
        Self { _charge: caller.room.charge(bytes.len()), bytes }
    }
}

impl AsRef<[u8]> for Reply {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let headers = [(CONTENT_TYPE, "application/json"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
        let headers = headers.map(|(name, value)| (name, HeaderValue::from_static(value)));
        (headers, Body::from(Bytes::from_owner(self))).into_response()
    }
}

/// A part of a reply that is refused on its own.
#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "{T}OrRefusal")]
#[serde(untagged)]
pub enum Either<T> {
    Answer(T),
    Refusal(Refusal),
}

impl<T> From<Result<T, Refusal>> for Either<T> {
    fn from(result: Result<T, Refusal>) -> Self {
        result.map_or_else(Self::Refusal, Self::Answer)
    }
}

pub struct Refused(pub StatusCode, pub Refusal);

impl From<Refusal> for Refused {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal.code {
            Code::Malformed | Code::UnsupportedVersion | Code::Invalid | Code::LimitExceeded => {
                StatusCode::BAD_REQUEST
            }
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::Forbidden => StatusCode::FORBIDDEN,
            Code::TooManyAttempts => StatusCode::TOO_MANY_REQUESTS,
            Code::UnknownQueue | Code::NotFound => StatusCode::NOT_FOUND,
            Code::Conflict | Code::WrongState | Code::LockLost | Code::ResendTooOld => {
                StatusCode::CONFLICT
            }
            Code::DiskFull => StatusCode::INSUFFICIENT_STORAGE,
            Code::StorageFault | Code::Unavailable | Code::NotLeader | Code::NoMajority => {
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        Self(status, refusal)
    }
}

impl IntoResponse for Refused {
    fn into_response(self) -> Response {
        let advice = match self.1.code {
            Code::Unauthenticated => Some([(WWW_AUTHENTICATE, "Bearer")]),
            Code::Unavailable | Code::NotLeader | Code::NoMajority => Some([(RETRY_AFTER, "1")]),
            _ => None,
        };
        (self.0, advice, [(X_CONTENT_TYPE_OPTIONS, "nosniff")], Json(self.1)).into_response()
    }
}
