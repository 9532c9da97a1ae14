use std::ffi::{OsStr, OsString};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use botq_client::local::{ADMIN_TOKEN_FILE, BOT_TOKEN_FILE, CA_FILE};
use botq_client::{Client, Config};
use botq_protocol::admin::{CreateQueue, GetQueue, QueueInfo, Role};
use serde_json::Value;

use crate::home::read_text;
use crate::port::Port;
use crate::{Finished, Home, PATIENCE, Process};

/// How a [`Broker`] differs from the usual.
#[derive(Default)]
pub struct Setup {
    /// Further arguments of `botq serve`.
    pub arguments: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    /// A folder in the broker's home if absent.
    pub data: Option<PathBuf>,
}

impl Setup {
    #[must_use]
    pub fn argument(mut self, argument: impl Into<OsString>) -> Self {
        self.arguments.push(argument.into());
        self
    }

    #[must_use]
    pub fn variable(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    #[must_use]
    pub fn data(mut self, folder: impl Into<PathBuf>) -> Self {
        self.data = Some(folder.into());
        self
    }

    pub async fn start(self) -> Broker {
        self.try_start().await.unwrap_or_else(|run| panic!("the broker did not start: {run:#?}"))
    }

    /// The broker, or what it said instead of starting.
    pub async fn try_start(self) -> Result<Broker, Finished> {
        let home = Home::default();
        let mut broker = Broker {
            runs: Vec::new(),
            data: self.data.clone().unwrap_or_else(|| home.path().join("data")),
            ports: [Port::reserve(), Port::reserve()],
            tokens: Default::default(),
            setup: self,
            home,
        };
        broker.try_restart().await.map(|()| broker)
    }
}

/// `botq serve` on ports and in a folder of its own. Dropping it kills it, and prints its log if
/// the test failed.
pub struct Broker {
    /// Oldest first. Declared before `home`, so that the broker dies before its folder goes.
    runs: Vec<Process>,
    /// Can be changed between restarts.
    pub setup: Setup,
    data: PathBuf,
    ports: [Port; 2],
    tokens: [String; 2],
    home: Home,
}

impl Broker {
    pub async fn start() -> Self {
        Setup::default().start().await
    }

    /// `kill -9`. It is gone when this returns.
    pub fn kill(&mut self) {
        self.runs.iter_mut().for_each(Process::kill);
    }

    /// Sends SIGTERM, and waits for the exit.
    #[cfg(unix)]
    pub async fn terminate(&mut self) -> Finished {
        self.process().terminate();
        self.process().wait().await
    }

    /// Starts it again on the same ports and data, killing it first if it still runs.
    pub async fn restart(&mut self) {
        self.try_restart().await.unwrap_or_else(|run| panic!("the broker did not start: {run:#?}"));
    }

    /// Like [`Self::restart`], for a broker that may refuse to start.
    pub async fn try_restart(&mut self) -> Result<(), Finished> {
        self.kill();
        let (listen, http) = (self.address().to_string(), self.http_address().to_string());
        let mut command = self.home.command(["serve", "--listen", &listen, "--http", &http]);
        command.arg("--data").arg(&self.data).args(&self.setup.arguments);
        self.runs.push(Process::spawn(command.envs(self.setup.variables.clone())));
        let Some(line) = self.process().first_line().await else {
            return Err(self.process().wait().await);
        };
        assert_eq!(line, format!("listening on {} and {}", self.url(), self.http_url()));
        let read = |name| read_text(&self.data.join(name)).trim().to_string();
        self.tokens = [ADMIN_TOKEN_FILE, BOT_TOKEN_FILE].map(read);
        Ok(())
    }

    /// The latest run of `botq serve`.
    pub fn process(&mut self) -> &mut Process {
        self.runs.last_mut().expect("it was started")
    }

    pub fn pid(&self) -> u32 {
        self.runs.last().expect("it was started").pid()
    }

    /// Its stderr, over all restarts.
    pub fn log(&self) -> String {
        self.runs.iter().map(Process::stderr).collect()
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn data(&self) -> &Path {
        &self.data
    }

    pub fn address(&self) -> SocketAddr {
        self.ports[0].address
    }

    pub fn http_address(&self) -> SocketAddr {
        self.ports[1].address
    }

    pub fn url(&self) -> String {
        format!("botq{}://{}", self.secure(), self.address())
    }

    pub fn http_url(&self) -> String {
        format!("http{}://{}", self.secure(), self.http_address())
    }

    /// What a scheme ends in.
    fn secure(&self) -> &str {
        let is_tls = |argument: &OsString| argument == "--tls" || argument == "--tls-cert";
        if self.setup.arguments.iter().any(is_tls) { "s" } else { "" }
    }

    pub fn admin_token(&self) -> &str {
        &self.tokens[0]
    }

    pub fn bot_token(&self) -> &str {
        &self.tokens[1]
    }

    /// A client's configuration, quick to reconnect and slow to give up.
    pub fn config(&self, role: Role) -> Config {
        let token = if role > Role::Bot { self.admin_token() } else { self.bot_token() };
        let config = Config::new(self.url()).token(token).role(role).bot(format!("test-{role}"));
        let ca = Some(self.data.join(CA_FILE)).filter(|file| file.exists());
        Config { ca, ..config }.reconnect_delay(Duration::from_millis(20)).heartbeat(PATIENCE)
    }

    /// A new connection with the bots' token.
    pub async fn client(&self) -> Client {
        Client::connect(self.config(Role::Bot)).await.expect("a bot's connection")
    }

    /// A new connection with the admin's token.
    pub async fn admin(&self) -> Client {
        Client::connect(self.config(Role::Admin)).await.expect("an admin's connection")
    }

    /// Makes a queue with settings such as `json!({"attempts": 1})`.
    pub async fn create_queue(&self, name: &str, settings: Value) -> QueueInfo {
        let settings = serde_json::from_value(settings).expect("settings in an object");
        let create = CreateQueue { queue: name.into(), settings };
        self.admin().await.call(create).await.expect("a new queue")
    }

    /// A queue as it is now.
    pub async fn queue(&self, name: &str) -> QueueInfo {
        self.admin().await.call(GetQueue { queue: name.into() }).await.expect("the queue")
    }

    /// `botq` aimed at this broker: `botq admin` with the admin's token, the rest with the bots'.
    pub fn command(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.home.command(arguments);
        let is_admin = command.get_args().next().is_some_and(|first| first == "admin");
        let token = if is_admin { self.admin_token() } else { self.bot_token() };
        command.env("BOTQ_URL", self.url()).env("BOTQ_TOKEN", token);
        command
    }

    /// Starts a [`Self::command`] in the background.
    pub fn spawn(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Process {
        Process::spawn(&mut self.command(arguments))
    }

    /// Runs a [`Self::command`] to its end.
    pub async fn run(&self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Finished {
        self.spawn(arguments).wait().await
    }
}
