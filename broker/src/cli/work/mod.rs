//! `botq work`: the client's worker loop, with a program as its handler.

mod environment;
pub(crate) mod program;

use std::cell::{Cell, OnceCell};
use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::{Result, bail};
use botq_client::StopSignals;
use botq_client::{Client, Config, Error, Item, Outcome, RUN_VARIABLE, Run, Summary};
use botq_protocol::Span;
use botq_protocol::admin::{LogLevel, NewLogLine};
use indicatif::ProgressBar;
use tokio_util::sync::CancellationToken;
use tracing::Level;

use super::exit::Exit;
use super::output::{Output, note, start_log};
use super::table::shorten;
use super::text::count;
use program::{Finished, Program};

/// Workers are often started together with their broker.
const CONNECT_PATIENCE: Duration = Duration::from_secs(10);

const AFTER_HELP: &str = "\
The program gets the item's data on stdin, and the rest in BOTQ_QUEUE, BOTQ_ID, BOTQ_KEY,
BOTQ_ATTEMPT, BOTQ_PRIORITY, BOTQ_STATUS, BOTQ_TAGS, BOTQ_HEADERS, BOTQ_LAST_FAILURE, BOTQ_STEP,
BOTQ_EARLIER, BOTQ_APPROVED_BY, BOTQ_GROUP and BOTQ_LOCK_TOKEN. Exit code 0 completes the item or
its step, with stdout as the result. Code 65 fails it for good, and any other has it retried; the
end of stderr is the reason.";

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
    /// How many further items are held ready. They use no attempt until their programs start
    #[arg(long, value_name = "N", default_value = "0")]
    prefetch: usize,
    /// Take only items at this step. Can be repeated
    #[arg(long = "step", value_name = "STEP", value_delimiter = ',')]
    steps: Vec<String>,
    /// Take only items whose tags fit a filter, such as 'urgent; -region:*'
    #[arg(long, value_name = "FILTER", allow_hyphen_values = true)]
    tags: Option<String>,
    /// How soon items return if this worker dies. It is renewed while they run
    #[arg(long, value_name = "SPAN", default_value = "60s")]
    lease: Span,
    /// The bot's name in items' histories [default: BOTQ_BOT, or botq@HOST]
    #[arg(long)]
    name: Option<String>,
    /// Record the work as a run, with each program's stderr in its log. So by itself under an agent
    #[arg(long)]
    run: bool,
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
            is_log_closed: Cell::new(false),
        };
        let mut worker = client
            .worker(&self.queue)
            .concurrency(self.concurrency.get())
            .prefetch(self.prefetch)
            .lease(self.lease)
            .drain(self.drain)
            .shutdown(handler.stop.clone().cancelled_owned());
        if let Some(filter) = self.tags {
            worker = worker.tags(filter);
        }
        worker = self.steps.into_iter().fold(worker, |worker, step| worker.step(step));
        let second_signal = async {
            signals.next().await;
            handler.say("Stopping when the running items are done. Signal again to end them now.");
            handler.stop.cancel();
            signals.next().await;
        };
        // Not left to the worker, which knows nothing of a program that cannot start.
        let run = match self.run || Run::requested()?.is_some() {
            true => Some(client.start_run(Some(&self.queue)).await?),
            false => None,
        };
        if let Some(run) = &run {
            worker = worker.in_run(run);
        }
        let mut worked = tokio::select! {
            worked = worker.run(async |item| Ok(handler.handle(item).await)) => worked,
            // Dropping the worker kills its programs.
            () = second_signal => Err(Error::Interrupted),
        };
        handler.progress.finish_and_clear();
        if let Some(message) = handler.cannot_start.get() {
            if let Some(run) = &run {
                run.fail(message).await?;
            }
            bail!(Exit::CannotRun.because(message));
        }
        if let Some(run) = &run {
            worked = run.conclude(worked, self.drain).await;
        }
        let summary = worked?;
        output.outcome(&summary, &describe(&summary))
    }
}

struct Handler {
    command: Vec<OsString>,
    stop: CancellationToken,
    cannot_start: OnceCell<String>,
    progress: ProgressBar,
    runs: Cell<u64>,
    /// Once it has been refused, as when it is full.
    is_log_closed: Cell<bool>,
}

impl Handler {
    async fn handle(&self, item: Item) -> Outcome {
        let tell = |message: &str| self.say(&format!("item {}: {message}", item.id));
        let mut command = tokio::process::Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        let run = (RUN_VARIABLE, item.run.as_ref().map(|run| run.id().to_string()));
        for (name, value) in environment::variables(&item, tell).into_iter().chain([run]) {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let program = match Program::start(command) {
            Ok(program) => program,
            // The item is not at fault, and the next would fare no better.
            Err(error) => {
                let message = format!(
                    "cannot start {}: {error}; check its path, its permissions and any #! line",
                    self.command[0].display()
                );
                self.cannot_start.get_or_init(|| message);
                self.stop.cancel();
                return Outcome::Release;
            }
        };
        self.runs.set(self.runs.get() + 1);
        self.progress.set_message(format!("started {}", count(self.runs.get(), "item")));
        let finished = tokio::select! {
            biased;
            finished = program.finish(&item.data) => finished,
            () = item.lost() => {
                tell("the lock was lost, so its program was ended");
                // Should the lock stand after all, the half-done work must count as an attempt.
                return program::system_failure("ended, as the lock was lost".into()).into();
            }
        };
        if let Some(run) = item.run.as_ref().filter(|_| !self.is_log_closed.get())
            && let Err(error) = run.log_many(log_lines(&item, &finished)).await
        {
            self.is_log_closed.set(error.code().is_some());
            tell(&format!("the run's log was not written: {error}"));
        }
        finished.verdict.map_or_else(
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

fn log_lines(item: &Item, finished: &Finished) -> Vec<NewLogLine> {
    let line = |level, text: &str| NewLogLine { level, text: format!("item {}: {text}", item.id) };
    let last = match &finished.verdict {
        Ok(_) => line(LogLevel::Info, "completed"),
        Err(failure) => line(LogLevel::Error, &format!("{} failure", failure.kind)),
    };
    finished.stderr.lines().map(|text| line(LogLevel::Info, text)).chain([last]).collect()
}

fn describe(&Summary { completed, failed, retried, lost, .. }: &Summary) -> String {
    format!("{completed} completed, {failed} failed, {retried} retried, {lost} lost")
}
