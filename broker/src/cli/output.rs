//! Data goes to stdout and messages to stderr. Nothing here panics when either is closed.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::text;

/// Prints for programs or for people, as `--json` says.
#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

/// Whoever read stdout has gone, as `head` does once it has enough.
#[derive(Debug, thiserror::Error)]
#[error("stdout is closed")]
pub struct ReaderGone;

impl Output {
    /// Prints `value`, or for people what `render` makes of it.
    pub fn object<T: Serialize>(self, value: &T, render: impl FnOnce(&T) -> String) -> Result<()> {
        print(&if self.json { text::json_line(value)? } else { render(value) })
    }

    /// Prints what a command did: `value`, or for people one line.
    pub fn outcome(self, value: &impl Serialize, line: &str) -> Result<()> {
        self.object(value, |_| text::escape(line) + "\n")
    }

    /// A bar on stderr that shows only on a terminal, and clears itself when dropped.
    pub fn progress(self, length: Option<u64>, message: &'static str) -> ProgressBar {
        if !io::stderr().is_terminal() {
            return ProgressBar::hidden();
        }
        let (bar, template) = match length {
            Some(length) => (ProgressBar::new(length), "{msg} {wide_bar} {human_pos}/{human_len}"),
            None => (ProgressBar::no_length(), "{spinner} {msg}"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = bar.with_style(style).with_message(message).with_finish(ProgressFinish::AndClear);
        bar.enable_steady_tick(Duration::from_millis(200));
        bar
    }
}

/// Writes text that is already escaped to stdout.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ReaderGone.into()),
        other => other.context("cannot write to stdout"),
    }
}

/// Writes a message to stderr.
pub fn note(message: impl AsRef<str>) {
    let lines: String =
        message.as_ref().split('\n').map(|line| text::escape(line) + "\n").collect();
    // With stderr gone there is nowhere to say so.
    _ = io::stderr().write_all(lines.as_bytes());
}

/// Sends the log to stderr, from the level in `BOTQ_LOG` or else `default`.
pub fn start_log(default: Level) {
    let level = std::env::var("BOTQ_LOG").ok().and_then(|level| level.parse().ok());
    let level = level.unwrap_or(default);
    // openraft reports each heartbeat that fails, as an error.
    let of_raft = (level >= Level::DEBUG).then_some(Level::INFO);
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_ansi(console::colors_enabled_stderr())
        .with_writer(io::stderr)
        .log_internal_errors(false)
        .finish()
        .with(Targets::new().with_default(level).with_target("openraft", of_raft))
        .init();
}
