//! A system's server on loopback. Dropping it ends the process and removes its folder.

mod program;
mod replicas;
mod site;
mod usage;

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tempfile::TempDir;

pub use program::Program;
pub use site::Site;
pub use usage::Usage;

use crate::driver::{Address, Beanstalkd, Driver, Nats, Postgres, Redis, System};

/// Long enough to load a large backlog.
const START_LIMIT: Duration = Duration::from_mins(10);

pub struct Server<'a> {
    site: &'a Site,
    program: &'a Program,
    /// One, or the replicas.
    nodes: Vec<Node>,
}

struct Node {
    folder: TempDir,
    /// For clients, or with botq for the other replicas.
    port: u16,
    process: Option<Child>,
}

impl<'a> Server<'a> {
    pub fn new(site: &'a Site, program: &'a Program) -> Result<Self> {
        let count = if program.system == System::Replicas { replicas::NODES } else { 1 };
        // All are held until all are chosen, so that they differ.
        let ports = (0..count).map(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)));
        let ports = ports.collect::<Result<Vec<_>, _>>()?;
        let node = |port: &TcpListener| {
            let folder = TempDir::with_prefix_in(format!("{}-", program.system), &site.folder)?;
            program.install(folder.path())?;
            Ok(Node { folder, port: port.local_addr()?.port(), process: None })
        };
        Ok(Self { site, program, nodes: ports.iter().map(node).collect::<Result<_>>()? })
    }

    /// Starts the server on whatever its folder holds, and returns once it answers.
    pub async fn start(&mut self) -> Result<Address> {
        if self.program.system == System::Replicas {
            return self.start_replicas().await;
        }
        let node = &mut self.nodes[0];
        node.port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let command = self.program.serve(node.folder.path(), node.port)?;
        self.launch(0, command).await
    }

    async fn launch(&mut self, index: usize, mut command: Command) -> Result<Address> {
        let log = File::create(self.nodes[index].log())?;
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        command.envs(self.site.preload.iter().map(|library| ("LD_PRELOAD", library)));
        let process = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
        self.nodes[index].process = Some(process);
        let deadline = Instant::now() + START_LIMIT;
        loop {
            let (reached, node) = (self.reach(index).await, &mut self.nodes[index]);
            match reached {
                Ok(address) => {
                    // The loader only warns, and the figures would be those of the fast disk.
                    ensure!(!node.printed().contains("LD_PRELOAD"), "cannot delay its fsync");
                    return Ok(address);
                }
                Err(error) if Instant::now() > deadline => return Err(error),
                Err(_) => tokio::time::sleep(Duration::from_millis(5)).await,
            }
            if let Some(Ok(Some(status))) = node.process.as_mut().map(Child::try_wait) {
                bail!("the server ended as it started, with {status}");
            }
        }
    }

    /// Starts botq anew, with this as its configuration file.
    pub async fn restart_with(&mut self, configuration: &str) -> Result<Address> {
        self.kill();
        let Node { folder, port, .. } = &self.nodes[0];
        fs::write(folder.path().join("botq.toml"), configuration)?;
        let mut command = self.program.serve(folder.path(), *port)?;
        command.args(["--config", "botq.toml"]);
        self.launch(0, command).await
    }

    async fn reach(&self, index: usize) -> Result<Address> {
        let address = Address::Local { port: self.nodes[index].port, token: String::new() };
        match self.program.system {
            System::Botq | System::Replicas | System::Http | System::Python => {
                return self.announced(index).context("the broker announced no address");
            }
            System::Redis => drop(Redis::connect(&address, 1).await?),
            System::Beanstalkd => drop(Beanstalkd::connect(&address, 1).await?),
            System::Nats => drop(Nats::connect(&address, 1).await?),
            System::Postgres => drop(Postgres::connect(&address, 1).await?),
        }
        Ok(address)
    }

    fn announced(&self, index: usize) -> Option<Address> {
        let printed = self.nodes[index].printed();
        let scheme = if self.program.system == System::Http { "http" } else { "botq" };
        let (_, rest) = printed.split_once(&format!(" {scheme}://127.0.0.1:"))?;
        let (port, _) = rest.split_once(char::is_whitespace)?;
        let token = self.nodes[0].folder.path().join("data/admin.token");
        let token = fs::read_to_string(token).ok()?;
        Some(Address::Local { port: port.parse().ok()?, token: token.trim().into() })
    }

    /// Ends the server with no chance to save anything.
    pub fn kill(&mut self) {
        for node in self.nodes.iter_mut().filter(|node| node.process.is_some()) {
            // It fails only if the server has ended already.
            let _ = self.program.crash_helpers(node.folder.path());
            node.kill();
        }
    }

    /// Of the replicas that run, together. Absent for PostgreSQL, whose work is spread over
    /// processes that share memory.
    pub fn usage(&self) -> Option<Usage> {
        let processes = self.nodes.iter().filter_map(|node| node.process.as_ref());
        let usage = processes.filter_map(|process| Usage::of(process.id())).reduce(Usage::plus);
        usage.filter(|_| self.program.system != System::Postgres)
    }

    /// Adds the server's last words to an error, since its log is about to be removed.
    pub fn explain(&self, error: &anyhow::Error) -> anyhow::Error {
        let last_words = |node: &Node| {
            let printed = node.printed();
            let lines: Vec<&str> = printed.lines().collect();
            let last = lines[lines.len().saturating_sub(10)..].join("\n  ");
            format!("\nthe end of the server's log:\n  {last}")
        };
        anyhow!("{error:#}{}", self.nodes.iter().map(last_words).collect::<String>())
    }
}

impl Node {
    fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            // Each of these fails only if it has ended already.
            let _ = process.kill();
            let _ = process.wait();
        }
    }

    fn log(&self) -> PathBuf {
        self.folder.path().join("server.log")
    }

    fn printed(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log()).unwrap_or_default()).into_owned()
    }
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Runs a tool to its end.
fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().to_owned();
    let output = command.output().with_context(|| format!("cannot start {name:?}"))?;
    ensure!(output.status.success(), "{name:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}
