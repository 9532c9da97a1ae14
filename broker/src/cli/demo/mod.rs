//! `botq demo`: something to look at and to try commands on.

#[path = "../../../../client/examples/invoices/process.rs"]
mod invoices;
mod office;
mod supervision;

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use botq_client::StopSignals;
use botq_client::{Client, Config};
use botq_protocol::admin::{ListQueues, QueueInfo, Role};
use console::Term;
use tempfile::TempDir;
use tracing::Level;

use super::output::{Output, note, print, start_log};
use super::serve::{DEFAULT_HTTP, DEFAULT_LISTEN, Running, address, is_free};
use super::table::Table;
use crate::Options;
use crate::admin::Row;

#[derive(clap::Args)]
pub struct Demo {
    /// Where clients connect [default: 127.0.0.1:7433, or another port if that is taken]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    listen: Option<SocketAddr>,
    /// Where the console and the HTTP API are served [default: 127.0.0.1:7434, or another port if that is taken]
    #[arg(long, value_name = "HOST:PORT", value_parser = address)]
    http: Option<SocketAddr>,
}

impl Demo {
    pub async fn run(self, output: Output) -> Result<()> {
        // The bots would warn of their broker going away, which here is the plan.
        start_log(Level::ERROR);
        let mut signals = StopSignals::listen()?;
        let folder = TempDir::with_prefix("botq-demo-").context("cannot make a scratch folder")?;
        let listen = self.listen.unwrap_or_else(|| this_or_any_port(DEFAULT_LISTEN));
        let http = self.http.unwrap_or_else(|| this_or_any_port(DEFAULT_HTTP));
        let running =
            Running::start(Options { listen, http, ..Options::new(folder.path()) }, output).await?;
        let outcome = tokio::select! {
            outcome = perform(&running, &folder, output) => outcome,
            () = signals.next() => Ok(()),
        };
        running.stop(&mut signals).await?;
        outcome
    }
}

fn this_or_any_port(address: SocketAddr) -> SocketAddr {
    if is_free(address) { address } else { SocketAddr::new(address.ip(), 0) }
}

async fn perform(running: &Running, folder: &TempDir, output: Output) -> Result<()> {
    let config = Config::new(running.broker.url());
    let admin = config.clone().bot("demo").token(running.broker.token(Role::Admin));
    let admin = Client::connect(admin).await?;
    office::furnish(&admin).await?;
    supervision::furnish(&admin).await?;
    note(format!(
        "Bots are working on `invoices`, `emails` and `ledger`; `reports` waits for you,\n\
         and large invoices for your approval.\n\
         Try, in another terminal:\n{}  \
         botq admin item list invoices --state failed\n  \
         botq admin item show invoices 1\n  \
         botq admin queue pause emails\n  \
         botq work reports --drain -- cat\n\
         Ctrl-C ends the demo and removes its data and tokens, which are in {}\n",
        running.url_hint(),
        folder.path().display(),
    ));
    let bots = config.token(running.broker.token(Role::Bot));
    tokio::try_join!(office::run(&bots), watch(&admin, output)).map(drop)
}

/// Keeps the queues' counts on show: redrawn on a terminal, and elsewhere printed now and then.
async fn watch(admin: &Client, output: Output) -> Result<()> {
    let live = io::stdout().is_terminal() && !output.json;
    let (terminal, mut drawn) = (Term::stdout(), 0);
    loop {
        let list = admin.call(ListQueues::default()).await?;
        let table = Table::new(QueueInfo::HEADER).page(list.queues.iter().map(Row::cells));
        if live {
            // A line that wrapped would be cleared only in part.
            let width = usize::from(terminal.size().1);
            let fit = |line| console::truncate_str(line, width, "").into_owned() + "\n";
            terminal.clear_last_lines(drawn)?;
            print(&table.lines().map(fit).collect::<String>())?;
            drawn = table.lines().count();
        } else {
            output.object(&list, |_| table + "\n")?;
        }
        tokio::time::sleep(Duration::from_millis(if live { 500 } else { 5000 })).await;
    }
}
