//! Reads the file twice: once to check all of it, then to add it in batches.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use botq_protocol::admin::{GetQueue, ImportOptions};
use botq_protocol::{Added, NewItem, Refusal, limits};
use botq_tables::Reader;
use serde::Serialize;
use tokio::task::spawn_blocking;

use super::import_options::ImportFlags;
use crate::admin::Admin;
use crate::cli::exit::Exit;
use crate::cli::output::note;
use crate::cli::text::count;

/// Batches are as large as a request safely holds, so that most files land in one, all or nothing.
const BATCH_BYTES: usize = limits::FRAME_BYTES / 2;

#[derive(clap::Args)]
pub struct Import {
    queue: String,
    /// A table with a header row, or JSON Lines
    file: PathBuf,
    #[command(flatten)]
    flags: ImportFlags,
}

#[derive(Default, Serialize)]
struct Report {
    added: u64,
    /// Rows that the queue held already.
    duplicates: u64,
    repeated_in_file: u64,
}

impl Import {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self { queue, file, flags } = self;
        admin.client.call(GetQueue { queue: queue.clone() }).await?;
        if file.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            bail!(Exit::Invalid.because(format!("{} is not a file; name one", file.display())));
        }
        let (name, options) = (file.display().to_string(), ImportOptions::from(flags));
        let open = || Reader::open(&file, &name, &options);

        let reader = open()?;
        if let (None, false, [first, ..]) = (&options.key_column, options.no_key, reader.columns())
        {
            note(format!("the key is the first column, {first:?}"));
        }
        let spinner = admin.output.progress(None, "checking");
        let checked = spawn_blocking(|| check(reader)).await?;
        drop(spinner);
        let Checked { rows, repeated, notes } = checked.context("nothing was imported")?;
        notes.iter().for_each(note);

        let bar = admin.output.progress(Some(rows), "adding");
        let mut report = Report { repeated_in_file: repeated.len() as u64, ..Report::default() };
        let mut rest =
            items(open()?).filter(|row| !matches!(row, Ok((n, _)) if repeated.contains(n)));
        let outcome = async {
            while let Some(batch) = next_batch(&mut rest)? {
                for added in admin.client.add_many(&queue, batch).await? {
                    *match added {
                        Added::Added(_) => &mut report.added,
                        _ => &mut report.duplicates,
                    } += 1;
                }
                bar.set_position(report.added + report.duplicates);
            }
            anyhow::Ok(())
        }
        .await;
        drop(bar);
        let added = count(report.added, "item");
        outcome.with_context(|| format!("the import stopped after adding {added}"))?;
        let Report { duplicates, repeated_in_file, .. } = report;
        let line = format!(
            "added {added}; {duplicates} already in the queue, {repeated_in_file} repeated in the file"
        );
        admin.output.outcome(&report, &line)
    }
}

#[derive(Default)]
struct Checked {
    /// Without the repeated ones.
    rows: u64,
    /// The rows that have the key and data of an earlier one.
    repeated: HashSet<u64>,
    notes: Vec<String>,
}

fn check(mut reader: Reader) -> Result<Checked> {
    let (mut checked, mut keys, hasher) = (Checked::default(), HashMap::new(), RandomState::new());
    for row in items(&mut reader) {
        let (number, item) = row?;
        let digest = hasher.hash_one(&item.data);
        match item.key.map(|key| keys.entry(key)) {
            Some(Entry::Occupied(first)) => {
                let (first_number, first_digest) = *first.get();
                if first_digest != digest {
                    bail!(Exit::Invalid.because(format!(
                        "row {number} has the key {:?} of row {first_number} but other data; \
                         correct it, or use --key-column or --no-key",
                        first.key()
                    )));
                }
                checked.repeated.insert(number);
                continue;
            }
            Some(Entry::Vacant(place)) => _ = place.insert((number, digest)),
            None => {}
        }
        checked.rows += 1;
    }
    Ok(Checked { notes: reader.notes(), ..checked })
}

type NumberedItem = Result<(u64, NewItem), Refusal>;

fn items(
    rows: impl Iterator<Item = Result<botq_tables::Row, Refusal>>,
) -> impl Iterator<Item = NumberedItem> {
    rows.map(|row| {
        let row = row?;
        Ok((row.number, row.item.map_err(|error| Refusal::invalid(error.to_string()))?))
    })
}

fn next_batch(rest: &mut impl Iterator<Item = NumberedItem>) -> Result<Option<Vec<NewItem>>> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < limits::ITEMS_PER_CALL && bytes < BATCH_BYTES {
        let Some((_, item)) = rest.next().transpose()? else { break };
        let texts = item.tags.iter().chain(&item.key);
        bytes +=
            item.data.len() + texts.map(|text| text.len() + size_of::<String>()).sum::<usize>();
        batch.push(item);
    }
    Ok((!batch.is_empty()).then_some(batch))
}
