//! A broker, and ways to be somebody else on it.

use std::fmt::Debug;

use botq_client::{Client, Config};
use botq_protocol::admin::*;
use botq_protocol::{Code, for_each_operation};
use botq_tests::Broker;
use serde_json::{Value, json};

use crate::caller::{Caller, Response};

pub const PASSWORD: &str = "correct horse";

pub struct Scene {
    pub broker: Broker,
    pub admin: Client,
}

pub fn grants(texts: &[&str]) -> Vec<Grant> {
    texts.iter().map(|text| text.parse().expect("a grant")).collect()
}

#[track_caller]
pub fn refused<T: Debug>(outcome: botq_client::Result<T>, code: Code) -> String {
    let error = outcome.expect_err("a refusal");
    assert_eq!(error.code(), Some(code), "{error}");
    error.to_string()
}

impl Scene {
    /// With the queues `mine`, which has the label `team`, and `secret`.
    pub async fn start() -> Self {
        Self::on(Broker::start().await).await
    }

    pub async fn on(broker: Broker) -> Self {
        broker.create_queue("mine", json!({"labels": ["team"]})).await;
        broker.create_queue("secret", json!({})).await;
        Self { admin: broker.admin().await, broker }
    }

    pub async fn token(&self, name: &str, given: &[&str]) -> String {
        let create = CreateToken { name: name.into(), grants: grants(given), ..Default::default() };
        self.admin.call(create).await.expect("a token").token
    }

    pub async fn try_connect(&self, token: &str) -> botq_client::Result<Client> {
        Client::connect(Config::new(self.broker.url()).token(token).bot("asked")).await
    }

    pub async fn connect(&self, token: &str) -> Client {
        self.try_connect(token).await.expect("a connection")
    }

    pub async fn client(&self, name: &str, given: &[&str]) -> Client {
        self.connect(&self.token(name, given).await).await
    }

    pub fn http(&self, token: &str) -> Caller {
        Caller::new(&self.broker).token(token)
    }

    pub async fn post(&self, path: &str, body: Value) -> Response {
        let nobody = Caller::new(&self.broker).with("Content-Type: application/json");
        nobody.send(&format!("POST {path}"), body.to_string()).await
    }

    pub async fn sign_in(&self, name: &str, password: &str) -> Response {
        self.post("/v1/sessions", json!({"name": name, "password": password})).await
    }

    pub async fn follow(&self, link: &str, password: &str) -> Response {
        self.post("/v1/sessions", json!({"link": link, "password": password})).await
    }

    /// Makes a user with [`PASSWORD`], and gives their session.
    pub async fn user(&self, name: &str, given: &[&str]) -> String {
        let create = CreateUser { name: name.into(), grants: grants(given), ..Default::default() };
        let invitation = self.admin.call(create).await.expect("a user");
        session(&self.follow(&invitation.link, PASSWORD).await)
    }

    pub async fn events(&self, kind: &str) -> Vec<Event> {
        let list = ListEvents { kind: Some(kind.into()), limit: Some(1000), ..Default::default() };
        self.admin.call(list).await.expect("events").events
    }
}

#[track_caller]
pub fn session(response: &Response) -> String {
    response.json()["session"].as_str().expect("a session").into()
}

/// A row of the table of operations.
pub struct Row {
    pub name: &'static str,
    pub reach: Reach,
    pub method: &'static str,
    path: &'static str,
    defaults: Value,
}

pub fn rows() -> Vec<Row> {
    fn row<O: Operation + Default>() -> Row {
        let defaults = serde_json::to_value(O::default()).expect("JSON");
        let (name, method, path) = (O::NAME, O::METHOD, O::PATH);
        Row { name, reach: O::reach(), method, path, defaults }
    }
    macro_rules! all {
        ($($operation:ident -> $reply:ident, $name:literal, $role:ident, $method:ident $path:literal;)*) => {
            vec![$(row::<$operation>()),*]
        };
    }
    for_each_operation!(all)
}

impl Row {
    /// A route and arguments that can be read, about `queue`, `name`, and an id that is unused.
    pub fn call(&self, queue: &str, name: &str) -> (String, Value) {
        let (mut path, mut arguments) = (self.path.to_owned(), self.defaults.clone());
        for (field, value) in arguments.as_object_mut().expect("an object") {
            let part = format!("{{{field}}}");
            if field == "queue" || path.contains(&part) {
                let text = if field == "queue" { queue } else { name };
                path = path.replace(&part, if value.is_number() { "9999" } else { text });
                *value = if value.is_number() { json!(9999) } else { json!(text) };
            }
        }
        (format!("{} {path}", self.method), arguments)
    }
}
