//! A request from somebody who has signed in, received whole.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::HeaderMap;
use axum::http::request::Parts;
use botq_engine::RequestId;
use botq_protocol::{Code, Refusal, Span};
use percent_encoding::percent_decode_str;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::body::{self, Turn};
use super::reply::Refused;
use super::{Api, without_blocking};
use crate::actors::stopping;
use crate::service::{Caller, Envelope, Service};

/// The fields in a path and a query, each with its one or more values.
pub type Texts = BTreeMap<String, Vec<String>>;

pub struct Incoming {
    sender: Sender,
    envelope: Envelope,
    path: Texts,
    query: Texts,
    body: Vec<u8>,
    /// What its `Idempotency-Key` comes to, and a hash of its method and address.
    keyed: Option<([u8; 16], u64)>,
}

pub struct Sender {
    pub service: Arc<Service>,
    pub caller: Caller,
    /// Kept until the call is answered, but not while it waits for work.
    pub turn: Turn,
}

impl FromRequest<Arc<Api>> for Incoming {
    type Rejection = Refused;

    async fn from_request(request: Request, api: &Arc<Api>) -> Result<Self, Refused> {
        let (mut head, body) = request.into_parts();
        let service = api.service.clone();
        let bot = header(&head.headers, "Botq-Bot")?.unwrap_or_default();
        let ConnectInfo::<SocketAddr>(from) = head.extensions.get().ok_or_else(stopping)?;
        let caller = service.sign_in(bearer_token(&head.headers)?, bot, from.ip())?;
        let keyed = idempotency(&head, &caller)?;
        let (path, query) = (path_parts(&mut head).await?, query(&head)?);
        let received = service.stop.run_until_cancelled(api.bodies.receive(body)).await;
        let (body, charge, turn) = received.ok_or_else(stopping)??;
        let envelope = Envelope {
            request: RequestId::Anonymous,
            // Nothing tells a first sending from a resend, so each with a key counts as a resend.
            age: keyed.map(|_| Span::ZERO),
            stop_waiting: Some(service.stop.clone()),
            charge: Some(charge),
        };
        Ok(Self { sender: Sender { service, caller, turn }, envelope, path, query, body, keyed })
    }
}

impl Incoming {
    /// The `{name}` in the route's path.
    pub fn path_part(&self, name: &str) -> Option<String> {
        self.path.get(name)?.first().cloned()
    }

    /// For a route that takes nothing from the query.
    pub async fn read_body<T: Send + 'static>(
        self,
        parse: impl FnOnce(&[u8]) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<(Sender, Envelope, T), Refusal> {
        if let Some(name) = self.query.keys().next() {
            let message = format!("unknown parameter `{name}`; this call takes a JSON body only");
            return Err(Refusal::invalid(message));
        }
        self.read(|_, json| parse(json)).await
    }

    /// Gives `parse` the fields of the path and query, and the body's JSON object.
    pub async fn read<T: Send + 'static>(
        self,
        parse: impl FnOnce(&Texts, &[u8]) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<(Sender, Envelope, T), Refusal> {
        let Self { sender, mut envelope, path, query: mut texts, body, keyed } = self;
        for (name, part) in path {
            if texts.get(&name).is_some_and(|given| *given != part) {
                return Err(Refusal::invalid(format!("{name}: the query contradicts the path")));
            }
            texts.insert(name, part);
        }
        without_blocking(body.len(), move || {
            if let Some((key, address)) = keyed {
                let fingerprint = xxh3_64_with_seed(&body, address);
                envelope.request = RequestId::Keyed { key, fingerprint };
            }
            Ok((sender, envelope, parse(&texts, body::object(&body)?)?))
        })
        .await
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, Refusal> {
    let text = headers.get(name).map(|value| str::from_utf8(value.as_bytes())).transpose();
    text.map_err(|_| Refusal::invalid(format!("the header {name} is not UTF-8")))
}

pub fn bearer_token(headers: &HeaderMap) -> Result<&str, Refusal> {
    match header(headers, "Authorization").ok().flatten().and_then(|text| text.split_once(' ')) {
        Some((scheme, token)) if scheme.eq_ignore_ascii_case("Bearer") => Ok(token),
        _ => Err(Refusal::new(
            Code::Unauthenticated,
            "send the header `Authorization: Bearer TOKEN`, with the text of bot.token or \
             admin.token in the broker's data folder",
        )),
    }
}

fn idempotency(head: &Parts, caller: &Caller) -> Result<Option<([u8; 16], u64)>, Refusal> {
    let Some(text) = head.headers.get("Idempotency-Key") else { return Ok(None) };
    // An unset variable in a script would otherwise make every call a resend of the first.
    if text.is_empty() {
        return Err(Refusal::invalid("the header Idempotency-Key is empty; give it a new UUID"));
    }
    let address = format!("{} {}?{}", head.method, head.uri.path(), head.uri.query().unwrap_or(""));
    Ok(Some((caller.scoped(text.as_bytes()), xxh3_64(address.as_bytes()))))
}

async fn path_parts(head: &mut Parts) -> Result<Texts, Refusal> {
    let parts = RawPathParams::from_request_parts(head, &()).await;
    let parts = parts.map_err(|error| Refusal::invalid(format!("the path: {error}")))?;
    Ok(parts.iter().map(|(name, value)| (name.into(), vec![value.into()])).collect())
}

fn query(head: &Parts) -> Result<Texts, Refusal> {
    let query = head.uri.query().unwrap_or_default();
    // The parser would put a replacement character in, and so filter by something else.
    if percent_decode_str(query).decode_utf8().is_err() {
        return Err(Refusal::invalid("the query is not percent-encoded UTF-8"));
    }
    let mut texts = Texts::new();
    for (name, value) in form_urlencoded::parse(query.as_bytes()).into_owned() {
        texts.entry(name).or_default().push(value);
    }
    Ok(texts)
}
