//! `botq admin run`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use botq_protocol::admin::{
    GetRun, ListRuns, LogLine, ReadRunFile, ReadRunLog, RequestRuns, RunInfo, RunState, StopRun,
};
use botq_protocol::{Time, json};

use super::Admin;
use super::download::{draft_for, unwritable};
use super::listing::{Listing, Row};
use crate::cli::table::fields;
use crate::cli::text::{count, optional};

super::commands! {
    /// Ask for runs of a bot, which nodes then start
    Request(Request),
    /// List runs, newest first
    List(List),
    /// Show a run, with its counts and files
    Show(Show),
    /// Print a run's log
    Log(Log),
    /// Fetch one of a run's output files
    File(File),
    /// Ask a run to stop, or withdraw one that has not started
    Stop(Stop),
}

#[derive(clap::Args)]
pub struct Request {
    bot: String,
    /// The queue that it is to work on
    #[arg(long)]
    queue: Option<String>,
    /// How many runs
    #[arg(long, value_name = "N", default_value = "1")]
    count: u32,
    /// Only on this node
    #[arg(long)]
    node: Option<String>,
    /// Only on a node with this label. Repeat it for more
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
}

#[derive(clap::Args)]
pub struct List {
    #[arg(long)]
    bot: Option<String>,
    #[arg(long)]
    queue: Option<String>,
    #[arg(long)]
    node: Option<String>,
    /// requested, running, ended, aborted or lost
    #[arg(long)]
    state: Option<RunState>,
    #[command(flatten)]
    listing: Listing,
}

#[derive(clap::Args)]
pub struct Show {
    run: u64,
}

#[derive(clap::Args)]
pub struct Log {
    run: u64,
    /// Start here, such as at an attempt's time in `botq admin item show`
    #[arg(long, value_name = "TIME")]
    since: Option<Time>,
    /// Go on printing until the run is over
    #[arg(long, short)]
    follow: bool,
}

#[derive(clap::Args)]
pub struct File {
    run: u64,
    name: String,
    /// The file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

#[derive(clap::Args)]
pub struct Stop {
    run: u64,
    /// Abort it now: its items count as lost locks, and its node ends the program
    #[arg(long)]
    force: bool,
}

impl Request {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { bot, queue, count: runs, node, labels } = self;
        let list =
            admin.client.call(RequestRuns { bot, queue, count: Some(runs), node, labels }).await?;
        let ids: Vec<_> = list.runs.iter().map(|run| run.id.to_string()).collect();
        let line = format!("requested {}: {}", count(runs.into(), "run"), ids.join(", "));
        admin.output.outcome(&list, &line)
    }
}

impl List {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { bot, queue, node, state, listing } = self;
        let list = ListRuns { bot, queue, node, state, cursor: None };
        let fetch = async |cursor, _| {
            let page = admin.client.call(ListRuns { cursor, ..list.clone() }).await?;
            Ok((page.runs, page.next))
        };
        listing.print(admin.output, "No run matches.", fetch).await
    }
}

impl Show {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let run = admin.client.call(GetRun { run: self.run }).await?;
        admin.output.object(&run, |run| {
            let requested = run.requested.zip(run.requested_by.as_ref());
            let files = run.files.iter().filter(|file| file.is_whole);
            let files: Vec<_> =
                files.map(|it| format!("{} ({} bytes)", it.name, it.bytes)).collect();
            let more = [
                ("lost locks", run.counts.lost.to_string()),
                ("held", run.counts.held.to_string()),
                ("labels", run.labels.join(", ")),
                ("requested", optional(requested.map(|(time, by)| format!("{time} by {by}")))),
                ("ended", optional(run.ended)),
                ("stop asked by", optional(run.stop_asked_by.as_ref())),
                ("error", optional(run.error.as_ref())),
                ("log lines", run.log_lines.to_string()),
                ("files", files.join(", ")),
            ];
            fields(RunInfo::HEADER.iter().copied().zip(run.cells()).chain(more))
        })
    }
}

impl Log {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let mut cursor = None;
        loop {
            let page =
                admin.client.call(ReadRunLog { run: self.run, since: self.since, cursor }).await?;
            for line in &page.lines {
                let LogLine { time, level, text, .. } = line;
                admin.output.outcome(line, &format!("{time}  {level:7}  {text}"))?;
            }
            cursor = match (page.next, page.end) {
                (None, Some(end)) if self.follow => {
                    tokio::time::sleep(Duration::from_millis(500)).await;
                    Some(end)
                }
                (None, _) => return Ok(()),
                (next, _) => next,
            };
        }
    }
}

impl File {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let (path, mut bytes) = (&self.output, 0);
        let mut draft = draft_for(path)?;
        for part in 0.. {
            let read = ReadRunFile { run: self.run, name: self.name.clone(), part };
            let part = admin.client.call(read).await?;
            let data = json::extract("data", None, Some(&part.data_base64))?.unwrap_or_default();
            draft.write_all(&data).with_context(|| unwritable(path))?;
            bytes += data.len();
            if part.is_last {
                break;
            }
        }
        draft.persist(path).with_context(|| unwritable(path))?;
        let report = serde_json::json!({"file": path.display().to_string(), "bytes": bytes});
        admin.output.outcome(&report, &format!("wrote {}", path.display()))
    }
}

impl Stop {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let run = admin.client.call(StopRun { run: self.run, force: self.force }).await?;
        let state = if run.state.is_over() { run.state.into() } else { "asked to stop" };
        admin.output.outcome(&run, &format!("run {} is {state}", run.id))
    }
}

impl Row for RunInfo {
    const HEADER: &[&str] =
        &["run", "bot", "state", "result", "ok", "warning", "failed", "started", "node", "queues"];

    fn cells(&self) -> Vec<String> {
        vec![
            self.id.to_string(),
            self.bot.clone(),
            self.state.to_string(),
            optional(self.result),
            self.counts.ok.to_string(),
            self.counts.warning.to_string(),
            self.counts.failed.to_string(),
            optional(self.started),
            optional(self.node.as_ref()),
            self.queues.join(", "),
        ]
    }
}
