//! A broker with the queue `jobs`, and the bots and agents around it.

use std::fmt::Debug;

use botq_client::{Client, Error};
use botq_protocol::admin::{
    CreateToken, Event, GetRun, Grant, ListEvents, RequestRuns, Role, RunInfo, RunState,
};
use botq_protocol::{Code, NewItem};
use botq_tests::{Broker, Finished, Process, Setup, binary, eventually, eventually_some};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub struct Fleet {
    pub broker: Broker,
    pub admin: Client,
}

impl Fleet {
    /// `flags` are for `botq serve`.
    pub async fn start(flags: &str) -> Self {
        let broker = flags.split_whitespace().fold(Setup::default(), Setup::argument).start().await;
        broker.create_queue("jobs", json!({})).await;
        Self { admin: broker.admin().await, broker }
    }

    pub async fn bot(&self, name: &str) -> Client {
        Client::connect(self.broker.config(Role::Bot).bot(name)).await.unwrap()
    }

    /// With a new token, which may be for one queue and may fix its holder's name.
    pub async fn holder(
        &self,
        role: Role,
        queue: Option<&str>,
        fixed: &str,
        given: &str,
    ) -> Client {
        let grants = vec![Grant { role, queue: queue.map(Into::into), label: None }];
        let create = CreateToken {
            name: fixed.into(),
            grants,
            bot: Some(fixed.into()),
            ..Default::default()
        };
        let token = self.admin.call(create).await.unwrap().token;
        Client::connect(self.broker.config(role).token(token).bot(given)).await.unwrap()
    }

    pub async fn add(&self, count: usize) {
        self.admin.add_many("jobs", vec![NewItem::new("{}"); count]).await.unwrap();
    }

    /// Runs `botq admin` with arguments in which `~` stands for a space.
    pub async fn command(&self, arguments: &str) -> Finished {
        let arguments = arguments.split(' ').map(|word| word.replace('~', " "));
        self.broker.run(["admin".to_string()].into_iter().chain(arguments)).await
    }

    pub async fn json(&self, arguments: &str) -> Value {
        self.command(&format!("{arguments} --json")).await.succeeded().json()
    }

    pub async fn until_waiting(&self, locks: u64) {
        eventually("the locks wait", async || {
            self.broker.queue("jobs").await.waiting_locks == locks
        })
        .await;
    }

    pub async fn request(&self, bot: &str, queue: Option<&str>, count: u32) -> Vec<u64> {
        let (bot, queue, count) = (bot.into(), queue.map(Into::into), Some(count));
        let list = self.admin.call(RequestRuns { bot, queue, count, ..Default::default() }).await;
        list.unwrap().runs.iter().map(|run| run.id).collect()
    }

    pub async fn run(&self, run: u64) -> RunInfo {
        self.admin.call(GetRun { run }).await.unwrap()
    }

    pub async fn run_in(&self, run: u64, state: RunState) -> RunInfo {
        let check = async || Some(self.run(run).await).filter(|run| run.state == state);
        eventually_some(&format!("run {run} is {state}"), check).await
    }

    pub async fn events(&self, kind: &str) -> Vec<Event> {
        let list = ListEvents { kind: Some(kind.into()), ..Default::default() };
        self.admin.call(list).await.unwrap().events
    }

    /// The last of them, once there are exactly so many.
    pub async fn event(&self, kind: &str, count: usize) -> Event {
        let check = async || Some(self.events(kind).await).filter(|events| events.len() >= count);
        let mut events = eventually_some(&format!("{count} events of {kind}"), check).await;
        assert_eq!(events.len(), count, "{events:#?}");
        events.pop().unwrap()
    }

    /// Writes the agent's file, in which `BOTQ` stands for the binary.
    pub fn configure(&self, node: &str, rest: &str) {
        let rest = rest.replace("'BOTQ'", &format!("'{}'", binary().display()));
        let common = "interval = '50ms'\nbot_token_file = 'data/bot.token'";
        self.broker
            .home()
            .write(&format!("{node}.toml"), format!("name = '{node}'\n{common}\n{rest}"));
    }

    pub fn agent(&self, node: &str, rest: &str) -> Process {
        self.configure(node, rest);
        self.broker.spawn(["agent", "--config", &format!("{node}.toml")])
    }

    /// The lines that programs have written to a file.
    pub fn lines(&self, file: &str) -> Vec<String> {
        self.broker.home().read(file).lines().map(Into::into).collect()
    }

    /// Calls the HTTP API as the bot `web`, with `key` as the `Idempotency-Key`.
    pub async fn http(&self, route: &str, key: &str, body: Value) -> Value {
        let (token, body) = (self.broker.admin_token(), body.to_string());
        let request = format!(
            "{route} HTTP/1.1\r\nHost: botq\r\nConnection: close\r\nAuthorization: Bearer {token}\r\n\
             Botq-Bot: web\r\nIdempotency-Key: {key}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut socket = tokio::net::TcpStream::connect(self.broker.http_address()).await.unwrap();
        let mut response = String::new();
        socket.write_all(request.as_bytes()).await.unwrap();
        socket.read_to_string(&mut response).await.unwrap();
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }
}

#[track_caller]
pub fn refused(outcome: Result<impl Debug, Error>, code: Code, says: &str) {
    let error = outcome.unwrap_err();
    assert!(error.code() == Some(code) && error.to_string().contains(says), "{error:?}");
}

#[track_caller]
pub fn assert_details(event: &Event, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(event.details.get(name), Some(value), "{name} of {event:#?}");
    }
}
