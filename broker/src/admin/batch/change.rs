use anyhow::{Result, bail};
use botq_protocol::Span;
use botq_protocol::admin::*;

use super::{Which, tell};
use crate::admin::Admin;
use crate::admin::confirm::Confirm;
use crate::cli::exit::Exit;

#[derive(clap::Args)]
pub struct Open {
    queue: String,
    #[arg(long, default_value = "", hide_default_value = true)]
    name: String,
}

impl Open {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        tell(admin, &admin.client.call(OpenBatch { queue: self.queue, name: self.name }).await?)
    }
}

#[derive(clap::Args)]
pub struct Seal {
    #[command(flatten)]
    which: Which,
}

impl Seal {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Which { queue, batch } = self.which;
        tell(admin, &admin.client.call(SealBatch { queue, batch }).await?)
    }
}

#[derive(clap::Args)]
pub struct Reserve {
    queue: String,
    /// The batch's number [default: the oldest finished one]
    batch: Option<u32>,
    /// How long to hold it [default: the queue's lease]
    #[arg(long, value_name = "SPAN")]
    lease: Option<Span>,
}

impl Reserve {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { queue, batch, lease } = self;
        let reservation = admin.client.call(ReserveBatch { queue, batch, lease }).await?;
        let Reservation { batch: Some(BatchInfo { batch, .. }), token: Some(token) } = &reservation
        else {
            bail!(
                Exit::Conflict.because("no such batch is finished; `batch list` shows the states")
            );
        };
        admin
            .output
            .outcome(&reservation, &format!("reserved batch {batch} with the token {token}"))
    }
}

#[derive(clap::Args)]
pub struct Close {
    #[command(flatten)]
    which: Which,
    /// From `batch reserve`. To close a batch without one, use `batch set-state`
    #[arg(long)]
    token: String,
}

impl Close {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { which: Which { queue, batch }, token } = self;
        tell(admin, &admin.client.call(CloseBatch { queue, batch, token }).await?)
    }
}

#[derive(clap::Args)]
pub struct SetState {
    #[command(flatten)]
    which: Which,
    /// pending, in_process, finished or closed
    state: BatchState,
    /// Why
    #[arg(long)]
    comment: Option<String>,
}

impl SetState {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { which: Which { queue, batch }, state, comment } = self;
        tell(admin, &admin.client.call(SetBatchState { queue, batch, state, comment }).await?)
    }
}

#[derive(clap::Args)]
pub struct Delete {
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    confirm: Confirm,
}

impl Delete {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Which { queue, batch } = self.which;
        let what = format!("batch {batch} of {queue} and its file, but not its items");
        let mut outcome =
            admin.client.call(DeleteBatch { queue: queue.clone(), batch, dry_run: true }).await?;
        if !self.confirm.dry_run {
            self.confirm.ask(&format!("delete {what}"))?;
            outcome = admin.client.call(DeleteBatch { queue, batch, dry_run: false }).await?;
        }
        let verb = if outcome.deleted { "deleted" } else { "would delete" };
        admin.output.outcome(&outcome, &format!("{verb} {what}"))
    }
}
