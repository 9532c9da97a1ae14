mod change;
mod export;
mod show;

use anyhow::Result;
use botq_protocol::admin::BatchInfo;

use super::{Admin, describe_counts};

super::commands! {
    /// List a queue's batches
    List(show::List),
    /// Show a batch, with its statistics
    Show(show::Show),
    /// Write a batch's table in its own order, with the outcomes
    Export(export::Export),
    /// Write the file that was imported as this batch
    Download(export::Download),
    /// Make an empty batch, for `item add --batch` to fill
    Open(change::Open),
    /// End the filling of a batch, so that it can finish
    Seal(change::Seal),
    /// Take a finished batch under a lease, to write its report
    Reserve(change::Reserve),
    /// Say that a reserved batch's report is written
    Close(change::Close),
    /// Set a batch's state by hand
    SetState(change::SetState),
    /// Delete a batch and its file; its items stay
    Delete(change::Delete),
}

#[derive(clap::Args)]
struct Which {
    queue: String,
    /// The batch's number
    batch: u32,
}

fn describe_state(batch: &BatchInfo) -> String {
    format!("{}{}", batch.state, if batch.sealed { "" } else { " (open)" })
}

fn tell(admin: &Admin, batch: &BatchInfo) -> Result<()> {
    let (state, items) = (describe_state(batch), describe_counts(&batch.counts));
    admin.output.outcome(batch, &format!("batch {} is {state}; items: {items}", batch.batch))
}
