//! `botq agent`: reports on its machine, and carries out the broker's requests by name.

mod config;
mod health;
mod programs;
mod relaunch;
mod template;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use botq_client::{Client, Error, StopSignals};
use botq_protocol::admin::{
    NodeAction, NodeOrders, NodeRequest, ProgramEnd, ProgramExit, ReportNode, RequestOutcome,
};
use botq_protocol::{Code, limits};
use config::Config;
use health::Gauges;
use programs::Programs;
use relaunch::Handover;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tracing::Level;

use crate::cli::output::start_log;
use crate::cli::table::shorten;
use crate::cli::work::program::Program;

/// How often the programs are looked at between reports.
const GLANCE: Duration = Duration::from_millis(100);
const FAREWELL: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Arguments {
    /// A TOML file with this node's bots and containers, and their commands
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

struct Agent {
    config_path: PathBuf,
    config: Config,
    /// Noted at the start, since the system forgets it once the file is replaced.
    own_program: PathBuf,
    node: String,
    url: String,
    client: Client,
    gauges: Gauges,
    programs: Programs,
    /// The container command under way, if any.
    command: JoinSet<RequestOutcome>,
    /// The next report, whose exits and outcomes stay until the broker has answered them.
    report: ReportNode,
}

impl Arguments {
    pub async fn run(self) -> Result<()> {
        start_log(Level::INFO);
        let (config, handover) = (Config::read(&self.config)?, Handover::received());
        let programs =
            Programs::adopt(handover.processes, self.config.with_added_extension("running"));
        let mut signals = StopSignals::listen()?;
        let mut connection = botq_client::Config::from_env()?.connect_patience(Duration::MAX);
        let name = config.name.clone().or_else(|| sysinfo::System::host_name().ok());
        connection.bot = name.context("this machine has no name; set `name` in the file")?;
        connection.url = config.url.clone().unwrap_or(connection.url);
        if let Some(file) = &config.token_file {
            connection.token = Some(config.token(file)?);
        }
        let url = connection.url.clone();
        tracing::info!("connecting to {url}");
        let client = tokio::select! {
            client = Client::connect(connection) => client?,
            () = signals.next() => return Ok(()),
        };
        // The token may fix another name than the one given.
        let node = client.call(botq_protocol::admin::WhoAmI {}).await?.bot;
        tracing::info!("reporting as node {node:?}");
        let relaunched = handover.request.map(|request| RequestOutcome { request, error: None });
        let mut agent = Agent {
            report: ReportNode {
                agent: format!("{:016x}", rand::random::<u64>()),
                offer: config.offer(),
                outcomes: relaunched.into_iter().collect(),
                ..ReportNode::default()
            },
            config_path: self.config,
            own_program: std::env::current_exe()?,
            gauges: Gauges::new()?,
            command: JoinSet::new(),
            config,
            node,
            url,
            client,
            programs,
        };
        tokio::select! {
            failure = agent.serve() => return Err(failure),
            () = signals.next() => {}
        }
        agent.report.leaving = true;
        if !matches!(timeout(FAREWELL, agent.exchange()).await, Ok(Ok(_))) {
            tracing::warn!("the broker could not be told that this agent is stopping");
        }
        Ok(())
    }
}

impl Agent {
    /// Cancel safe. Ends only with what trying again would not mend.
    async fn serve(&mut self) -> anyhow::Error {
        loop {
            self.report.health = self.gauges.read(&self.config, &self.node).await;
            let mut pause = Duration::from(self.config.interval);
            match self.exchange().await {
                Ok(orders) => {
                    pause = pause.min(Duration::from(orders.timeout) / 4);
                    self.obey(orders);
                }
                Err(error) if is_passing(&error) => tracing::warn!("{error}"),
                Err(error) => return error.into(),
            }
            let due = Instant::now() + pause;
            while !self.gather() && Instant::now() < due {
                sleep(GLANCE.min(pause)).await;
            }
        }
    }

    /// Whether anything has finished since the last look.
    fn gather(&mut self) -> bool {
        let (exits, outcome) = (self.programs.take_exits(), self.command.try_join_next());
        let has_news = !exits.is_empty() || outcome.is_some();
        self.report.exits.extend(exits);
        self.report.outcomes.extend(outcome.and_then(Result::ok));
        has_news
    }

    async fn exchange(&mut self) -> botq_client::Result<NodeOrders> {
        self.gather();
        self.report.running = self.programs.runs();
        self.report.room = self.config.max_runs.saturating_sub(self.report.running.len() as u32);
        let orders = self.client.call(self.report.clone()).await?;
        (self.report.exits, self.report.outcomes) = Default::default();
        Ok(orders)
    }

    fn obey(&mut self, orders: NodeOrders) {
        orders.kill.into_iter().for_each(|run| self.programs.kill(run));
        for order in orders.start {
            let started = self.programs.start(&self.config, &self.node, &self.url, &order);
            let what = format!("run {} of {:?}", order.run, order.bot);
            if let Some(error) = verdict(&what, started) {
                let refusal =
                    ProgramExit { run: order.run, end: ProgramEnd::Refused, error: Some(error) };
                self.report.exits.push(refusal);
            }
        }
        // A relaunch would lose a refusal that is not reported yet.
        let is_free = self.command.is_empty() && self.report.exits.is_empty();
        if let Some(request) = orders.request.filter(|_| is_free) {
            let (started, patience) = (self.begin(&request), self.config.command_timeout);
            self.command.spawn(async move {
                let done = async {
                    let finished = timeout(patience.into(), started?.finish(&[])).await;
                    let finished =
                        finished.map_err(|_| anyhow!("the command took over {patience}"))?;
                    finished.verdict.map(drop).map_err(|failure| anyhow!(failure.reason))
                };
                let what = format!("request {} ({})", request.id, request.action);
                RequestOutcome { request: request.id, error: verdict(&what, done.await) }
            });
        }
    }

    fn begin(&self, request: &NodeRequest) -> Result<Program> {
        if request.action == NodeAction::Relaunch {
            // With a bad file the new agent would not start, and nobody could relaunch it.
            Config::read(&self.config_path)?;
            tracing::info!("relaunching");
            let handover =
                Handover { request: Some(request.id), processes: self.programs.children() };
            match handover.relaunch(&self.own_program)? {}
        }
        let name = request.container.as_deref().unwrap_or_default();
        let Some(container) = self.config.containers.get(name) else {
            bail!("the agent's file has no container {name:?}");
        };
        let is_start = request.action == NodeAction::StartContainer;
        let template = if is_start { &container.start } else { &container.stop };
        let command =
            template.fill(&self.config.folder, &[("node", &self.node), ("container", name)])?;
        Program::start(command).with_context(|| template.cannot_start())
    }
}

/// Logs an outcome, and gives its error in a size that the broker takes.
fn verdict(what: &str, outcome: Result<()>) -> Option<String> {
    let error = outcome.err().map(|error| shorten(&format!("{error:#}"), limits::TEXT_BYTES / 4));
    match &error {
        Some(error) => tracing::warn!("{what} failed: {error:?}"),
        None => tracing::info!("carried out {what}"),
    }
    error
}

fn is_passing(error: &Error) -> bool {
    error.is_outage() || matches!(error.code(), Some(Code::StorageFault | Code::ResendTooOld))
}
