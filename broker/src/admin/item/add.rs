use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use botq_protocol::{Added, Flow, NewItem, Priority, When, limits};
use serde_json::json;
use serde_json::value::RawValue;

use crate::admin::{Admin, name_and_value};
use crate::cli::exit::Exit;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("content").args(["data", "data_file"]).required(true))]
pub struct Add {
    queue: String,
    /// The item's data, such as '{"invoice": 17}'
    #[arg(long, value_name = "JSON", value_parser = checked_json, allow_negative_numbers = true)]
    data: Option<String>,
    /// A file with the item's data, which can be any bytes; - is stdin
    #[arg(long, value_name = "FILE")]
    data_file: Option<PathBuf>,
    /// Keeps the item from being added twice
    #[arg(long)]
    key: Option<String>,
    /// Can be repeated
    #[arg(long = "tag", value_name = "TAG")]
    tags: Vec<String>,
    /// Can be repeated
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = name_and_value)]
    headers: Vec<(String, String)>,
    /// highest, higher, high, normal, low, lower or lowest
    #[arg(long, default_value_t)]
    priority: Priority,
    /// Hold it back until a time (2027-03-09T14:30:00Z) or for a span (2h)
    #[arg(long, value_name = "WHEN")]
    defer: Option<When>,
    /// The checkpoint that it starts from
    #[arg(long)]
    status: Option<String>,
    /// Only a bot whose token holds this label gets it
    #[arg(long)]
    label: Option<String>,
    /// Items of one group run one at a time, in order
    #[arg(long)]
    group: Option<String>,
    /// Mark it late if it is unfinished at this time, or after this span
    #[arg(long, value_name = "WHEN")]
    due: Option<When>,
    /// Cancel it if it is unworked at this time, or after this span
    #[arg(long, value_name = "WHEN")]
    expires: Option<When>,
    /// The number of an open batch that it joins
    #[arg(long)]
    batch: Option<u32>,
}

impl Add {
    pub async fn run(self, admin: &Admin) -> Result<()> {
        let Self {
            queue,
            data,
            data_file,
            key,
            tags,
            headers,
            priority,
            defer,
            status,
            label,
            group,
            due,
            expires,
            batch,
        } = self;
        let data = match data_file {
            Some(path) => read_data(&path)?.into(),
            None => data.unwrap_or_default().into(),
        };
        let flow = Flow { group, due, expires }.boxed();
        let item = NewItem { data, key, tags, headers, priority, defer, status, label, flow };
        let added = match batch {
            Some(batch) => admin.client.add_to_batch(&queue, batch, vec![item]).await?.remove(0),
            None => admin.client.add(&queue, item).await?,
        };
        let (outcome, id, line) = match added {
            Added::Added(id) => ("added", id, format!("added item {id}")),
            Added::Duplicate(id) => ("duplicate", id, format!("duplicate of item {id}; not added")),
            other => bail!("the broker gave an answer meant for a partial add: {other:?}"),
        };
        admin.output.outcome(&json!({"id": id, "outcome": outcome}), &line)
    }
}

pub(super) fn checked_json(text: &str) -> Result<String, String> {
    serde_json::from_str::<&RawValue>(text).map(|json| json.get().into()).map_err(|error| {
        format!(
            "not JSON ({error}); check the shell's quoting, or give other data with --data-file"
        )
    })
}

pub(super) fn read_data(path: &Path) -> Result<Vec<u8>> {
    let limit = limits::DATA_BYTES;
    let mut data = Vec::new();
    let mut read = |source: &mut dyn Read| source.take(limit as u64 + 1).read_to_end(&mut data);
    let outcome = match path.to_str() {
        Some("-") => read(&mut io::stdin()),
        _ => File::open(path).and_then(|mut file| read(&mut file)),
    };
    let (exit, trouble) = match outcome {
        Ok(size) if size <= limit => return Ok(data),
        Ok(_) => (Exit::Invalid, format!("above the limit of {limit} bytes; add its path instead")),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            (Exit::NotFound, error.to_string())
        }
        Err(error) => (Exit::Invalid, error.to_string()),
    };
    bail!(exit.because(format!("{}: {trouble}", path.display())))
}
