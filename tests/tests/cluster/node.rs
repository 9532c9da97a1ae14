//! One `botq serve` on a host of its own.

use std::path::PathBuf;

use botq_tests::{Finished, Home, Process};
use rustix::process::{Pid, Signal, kill_process};

use crate::network::Host;

pub const SECRET: &str = "a secret that all the nodes of a test share";

pub struct Node {
    /// Oldest first. Declared before `home`, so that the node dies before its folder goes.
    runs: Vec<Process>,
    pub host: Host,
    pub data: PathBuf,
    pub home: Home,
    pub variables: Vec<(&'static str, PathBuf)>,
}

impl Node {
    pub fn new(host: Host) -> Self {
        let home = Home::default();
        home.write("secret", SECRET);
        Self { runs: Vec::new(), host, data: home.path().join("data"), home, variables: Vec::new() }
    }

    pub fn peer(&self) -> String {
        format!("{}:7435", self.host.address)
    }

    pub fn url(&self) -> String {
        format!("botqs://{}:7433", self.host.address)
    }

    pub fn http_url(&self) -> String {
        format!("https://{}:7434", self.host.address)
    }

    /// As a broker that is alone, unless `more` says otherwise.
    pub async fn serve(&mut self, more: &[&str]) -> Result<(), Finished> {
        self.kill();
        let [listen, http] = [7433, 7434].map(|port| format!("{}:{port}", self.host.address));
        let mut command = self.home.command(["serve", "--listen", &listen, "--http", &http]);
        command.args(more).arg("--data").arg(&self.data).envs(self.variables.clone());
        self.runs.push(self.host.within(|| Process::spawn(&mut command)));
        match self.process().first_line().await {
            Some(_) => Ok(()),
            None => Err(self.process().wait().await),
        }
    }

    /// With a short log, so that a node which has missed much needs a snapshot.
    pub async fn serve_in_cluster(&mut self, more: &[&str]) -> Result<(), Finished> {
        let peer = self.peer();
        let flags = ["--peer", &peer, "--cluster-secret", "secret", "--cluster-log", "256KiB"];
        self.serve(&[&flags, more].concat()).await
    }

    /// As the member that it is, or else waiting to be added.
    pub async fn start(&mut self) {
        self.serve_in_cluster(&["--join"]).await.unwrap();
    }

    pub fn process(&mut self) -> &mut Process {
        self.runs.last_mut().unwrap()
    }

    pub fn kill(&mut self) {
        self.runs.iter_mut().for_each(Process::kill);
    }

    /// As if the machine were replaced.
    pub fn wipe(&mut self) {
        self.kill();
        std::fs::remove_dir_all(&self.data).unwrap();
    }

    pub fn pause(&mut self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&mut self) {
        self.signal(Signal::CONT);
    }

    fn signal(&mut self, signal: Signal) {
        let process = self.process();
        assert!(process.is_running(), "{}", process.stderr());
        kill_process(Pid::from_raw(process.pid() as i32).unwrap(), signal).unwrap();
    }
}
