//! `botq work`: the client's worker loop, with a program as its handler.

mod environment;
mod program;

use std::cell::{Cell, OnceCell};
use std::ffi::OsString;
use std::io;
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, bail};
use botq_client::{Client, Config, Error, Item, Outcome, Summary};
use botq_protocol::Span;
use indicatif::ProgressBar;
use tokio_util::sync::CancellationToken;
use tracing::Level;

use super::exit::Exit;
use super::output::{Output, note, start_log};
use super::signals::StopSignals;
use super::table::shorten;
use super::text::count;
use program::Program;

/// Workers are often started together with their broker.
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

const AFTER_HELP: &str = "\
The program gets the item's data on stdin, and the rest in BOTQ_QUEUE, BOTQ_ID, BOTQ_KEY,
BOTQ_ATTEMPT, BOTQ_PRIORITY, BOTQ_STATUS, BOTQ_TAGS, BOTQ_HEADERS, BOTQ_LAST_FAILURE and
BOTQ_LOCK_TOKEN. Exit code 0 completes the item, with stdout as its result. Code 65 fails it for
good, and any other has it retried; the end of stderr is the reason.";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Work {
    queue: String,
    /// Exit once nothing is pending or awaits a retry
    #[arg(long)]
    drain: bool,
    /// How many programs run at a time
    #[arg(long, value_name = "N", default_value = "1")]
    concurrency: NonZeroUsize,
    /// Take only items whose tags fit a filter, such as 'urgent; -region:*'
    #[arg(long, value_name = "FILTER", allow_hyphen_values = true)]
    tags: Option<String>,
    /// How soon items return if this worker dies. It is renewed while they run
    #[arg(long, value_name = "SPAN", default_value = "60s")]
    lease: Span,
    /// The bot's name in items' histories [default: BOTQ_BOT, or botq@HOST]
    #[arg(long)]
    name: Option<String>,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

impl Work {
    pub async fn run(self, output: Output) -> Result<()> {
        start_log(Level::WARN);
        let mut config = Config::from_env()?.connect_patience(CONNECT_PATIENCE);
        config.bot = self.name.unwrap_or(config.bot);
        let client = Client::connect(config).await?;
        let mut signals = StopSignals::listen()?;
        let handler = Handler {
            command: self.command,
            stop: CancellationToken::new(),
            cannot_start: OnceCell::new(),
            progress: output.progress(None, "waiting for work"),
            runs: Cell::new(0),
        };
        let mut worker = client
            .worker(self.queue)
            .concurrency(self.concurrency.get())
            .lease(self.lease)
            .drain(self.drain)
            .shutdown(handler.stop.clone().cancelled_owned());
        if let Some(filter) = self.tags {
            worker = worker.tags(filter);
        }
        let second_signal = async {
            signals.next().await;
            handler.say("Stopping when the running items are done. Signal again to end them now.");
            handler.stop.cancel();
            signals.next().await;
        };
        let summary = tokio::select! {
            summary = worker.run(async |item| Ok(handler.handle(item).await)) => summary?,
            // Dropping the worker kills its programs.
            () = second_signal => bail!(Error::Interrupted),
        };
        handler.progress.finish_and_clear();
        if let Some(error) = handler.cannot_start.get() {
            bail!(Exit::CannotRun.because(format!(
                "cannot start {}: {error}; check its path, its permissions and any #! line",
                handler.command[0].display()
            )));
        }
        output.outcome(&summary, &describe(&summary))
    }
}

struct Handler {
    command: Vec<OsString>,
    stop: CancellationToken,
    cannot_start: OnceCell<io::Error>,
    progress: ProgressBar,
    runs: Cell<u64>,
}

impl Handler {
    async fn handle(&self, item: Item) -> Outcome {
        let tell = |message: &str| self.say(&format!("item {}: {message}", item.id));
        let variables = environment::variables(&item.queue, &item, tell);
        let program = match Program::start(&self.command[0], &self.command[1..], variables) {
            Ok(program) => program,
            // The item is not at fault, and the next would fare no better.
            Err(error) => {
                self.cannot_start.get_or_init(|| error);
                self.stop.cancel();
                return Outcome::Release;
            }
        };
        self.runs.set(self.runs.get() + 1);
        self.progress.set_message(format!("started {}", count(self.runs.get(), "item")));
        let verdict = tokio::select! {
            biased;
            verdict = program.finish(&item.data) => verdict,
            () = item.lost() => {
                tell("the lock was lost, so its program was ended");
                // Should the lock stand after all, the half-done work must count as an attempt.
                return program::system_failure("ended, as the lock was lost".into()).into();
            }
        };
        verdict.map_or_else(
            |failure| {
                let last_line = shorten(failure.reason.lines().last().unwrap_or_default(), 200);
                tell(&format!("{} failure on attempt {}: {last_line}", failure.kind, item.attempt));
                failure.into()
            },
            Outcome::from,
        )
    }

    fn say(&self, message: &str) {
        self.progress.suspend(|| note(message));
    }
}

fn describe(&Summary { completed, failed, retried, lost, .. }: &Summary) -> String {
    format!("{completed} completed, {failed} failed, {retried} retried, {lost} lost")
}
