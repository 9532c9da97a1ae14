//! The calls of people who have no session yet.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Json;
use axum::extract::{ConnectInfo, FromRequest, Request, State};
use axum::http::header::CONTENT_TYPE;
use botq_protocol::admin::UserSession;
use botq_protocol::{Refusal, json, limits};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::reply::Refused;
use super::{Api, PATIENCE, body};

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    #[serde(default)]
    name: String,
    password: String,
    /// A one-time link, which makes `password` the user's.
    link: Option<String>,
}

#[derive(Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AskForReset {
    name: String,
}

/// A JSON body within the limit on requests before sign-in.
pub struct Small<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Small<T> {
    type Rejection = Refused;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refused> {
        // A page of another origin cannot send this type, and so cannot use up a user's attempts.
        let kind = request.headers().get(CONTENT_TYPE);
        if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/json")) {
            return Err(Refusal::invalid("send the header `Content-Type: application/json`").into());
        }
        let receiving = axum::body::to_bytes(request.into_body(), limits::HELLO_BYTES);
        let received =
            tokio::time::timeout(PATIENCE, receiving).await.map_err(|_| body::stalled())?;
        let bytes = received.map_err(|_| {
            Refusal::invalid(format!("send a whole body of at most {} bytes", limits::HELLO_BYTES))
        })?;
        Ok(Self(json::parse(body::object(&bytes)?)?))
    }
}

pub async fn sign_in(
    State(api): State<Arc<Api>>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    Small(SignIn { name, password, link }): Small<SignIn>,
) -> Result<Json<UserSession>, Refused> {
    let (service, from) = (&api.service, from.ip());
    Ok(Json(match link.as_deref().and_then(|link| link.rsplit('/').next()) {
        Some(link) => service.sign_in_with_link(link, &name, &password, from).await?,
        None => service.sign_in_with_password(&name, &password, from).await?,
    }))
}

pub async fn ask_for_reset(
    State(api): State<Arc<Api>>,
    ConnectInfo(from): ConnectInfo<SocketAddr>,
    Small(AskForReset { name }): Small<AskForReset>,
) -> Result<Json<Value>, Refused> {
    api.service.ask_for_reset(&name, from.ip())?;
    Ok(Json(json!({})))
}
