//! Reading a backup from a file or straight from S3, with no broker.

use std::cell::Cell;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use botq_store::backup::Backup;
use bytes::{Buf, Bytes};
use tokio::runtime::Handle;

use crate::bucket::{BACKUP_SUFFIX, Bucket, Cause, ShippingOptions};
use crate::cli::exit::Exit;
use crate::cli::output::note;
use crate::cli::serve_options::ServeOptions;

const PIECE_BYTES: u64 = 8 * 1024 * 1024;
/// Between the tries for one piece, in seconds.
const PAUSES: [u64; 7] = [1, 1, 2, 4, 8, 16, 28];

#[derive(clap::Args)]
pub struct Access {
    /// For s3://: the broker's configuration file, whose [shipping] has the endpoint and credentials
    /// [default: the AWS_* variables]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

/// The text of `place` if it is meant as an address in S3.
pub fn url_of(place: &Path) -> Option<&str> {
    place.to_str().filter(|text| text.get(..5).is_some_and(|it| it.eq_ignore_ascii_case("s3://")))
}

impl Access {
    /// Hands the backup at `place` to `take`. A prefix stands for the newest backup below it.
    /// This blocks, and needs another thread to run the runtime.
    pub fn read<T>(&self, place: &Path, take: impl FnOnce(Backup) -> Result<T>) -> Result<T> {
        let Some(url) = url_of(place) else {
            return take(Backup::open(place)?);
        };
        let options = match &self.config {
            None => ShippingOptions::from_variables(),
            Some(file) => ServeOptions::read(file)?.shipping.ok_or_else(|| {
                Exit::Invalid.because(format!("{} has no table [shipping]", file.display()))
            })?,
        };
        let bucket = Bucket::open(&ShippingOptions { url: url.into(), ..options })?;
        let found = Handle::current().block_on(find(&bucket)).map_err(explain)?;
        let (path, size) = found.ok_or_else(|| {
            let advice = "name one, or the url in the broker's [shipping]";
            Exit::NotFound.because(format!("there is no backup at {url}; {advice}"))
        })?;
        let name = bucket.url(&path);
        if name != url {
            note(format!("The newest backup is {name}"));
        }
        let (piece, failure) = (Bytes::new(), Rc::default());
        let object = Object { bucket, path, unread: 0..size, piece, failure: Rc::clone(&failure) };
        let outcome = Backup::from_reader(name.as_ref(), object).map_err(Into::into).and_then(take);
        failure.take().map_or(outcome, |cause| Err(explain(cause)))
    }
}

async fn find(bucket: &Bucket) -> Result<Option<(object_store::path::Path, u64)>, Cause> {
    let is_named = bucket.prefix.as_ref().ends_with(BACKUP_SUFFIX);
    let path = if is_named { Some(bucket.prefix.clone()) } else { bucket.newest_backup().await? };
    let Some(path) = path else { return Ok(None) };
    Ok(bucket.size(&path).await?.map(|size| (path, size)))
}

fn explain(cause: Cause) -> anyhow::Error {
    let exit = match &*cause.code {
        _ if cause.is_passing() => Exit::Unreachable,
        "NoSuchBucket" => Exit::NotFound,
        _ => Exit::Denied,
    };
    exit.because(cause.message).into()
}

struct Object {
    bucket: Bucket,
    path: object_store::path::Path,
    unread: std::ops::Range<u64>,
    piece: Bytes,
    /// Kept apart, since the store takes a backup that cannot be read for a damaged one.
    failure: Rc<Cell<Option<Cause>>>,
}

impl Object {
    async fn fetch(&self) -> Result<Bytes, Cause> {
        let bytes = self.unread.start..self.unread.end.min(self.unread.start + PIECE_BYTES);
        let mut pauses = PAUSES.into_iter().map(Duration::from_secs);
        loop {
            match (self.bucket.read(&self.path, bytes.clone()).await, pauses.next()) {
                (Err(cause), Some(pause)) if cause.is_passing() => tokio::time::sleep(pause).await,
                (outcome, _) => return outcome,
            }
        }
    }
}

impl Read for Object {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.is_empty() && !self.unread.is_empty() {
            self.piece = Handle::current().block_on(self.fetch()).map_err(|cause| {
                self.failure.set(Some(cause));
                io::ErrorKind::Other
            })?;
            self.unread.start += self.piece.len() as u64;
        }
        (&mut self.piece).reader().read(buffer)
    }
}
