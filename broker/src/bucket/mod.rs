//! A place in S3-compatible storage. Each call is one try.

mod cause;
mod connect;
mod options;

use std::ops::Range;

use botq_protocol::{Refusal, Time};
use bytes::Bytes;
pub use cause::Cause;
use futures_util::TryStreamExt;
use object_store::aws::AmazonS3;
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
pub use options::ShippingOptions;

/// Below the prefix.
pub const BACKUPS: &str = "backups";
pub const BACKUP_SUFFIX: &str = ".botq";

/// For a name that sorts by time, and that no other broker or node makes.
pub fn unique_stamp(time: Time) -> String {
    format!("{}-{:08x}", time.to_string().replace(['-', ':', '.'], ""), rand::random::<u32>())
}

pub struct Bucket {
    s3: AmazonS3,
    name: String,
    pub prefix: Path,
    secrets: Vec<String>,
}

impl Bucket {
    pub fn open(options: &ShippingOptions) -> Result<Self, Refusal> {
        let open = || {
            let (name, prefix) = connect::split_url(&options.url)?;
            let secrets = options.keys().into_iter().flatten().collect();
            anyhow::Ok(Self {
                s3: connect::client(name, options)?,
                name: name.into(),
                prefix,
                secrets,
            })
        };
        open().map_err(|why| Refusal::invalid(format!("{why:#}")))
    }

    /// Below the prefix.
    pub fn path(&self, parts: &[&str]) -> Path {
        self.prefix.parts().chain(parts.iter().map(|&part| part.into())).collect()
    }

    pub fn url(&self, path: &Path) -> String {
        format!("s3://{}/{path}", self.name).trim_end_matches('/').into()
    }

    /// The path of `url`, if it is in this bucket and below the prefix.
    pub fn find(&self, url: &str) -> Option<Path> {
        let (name, path) = connect::split_url(url).ok()?;
        (name == self.name && path.prefix_matches(&self.prefix)).then_some(path)
    }

    fn told<T>(&self, outcome: object_store::Result<T>) -> Result<T, Cause> {
        outcome.map_err(|error| Cause::of(&error, &self.secrets))
    }

    fn unless_missing<T>(&self, outcome: object_store::Result<T>) -> Result<Option<T>, Cause> {
        match self.told(outcome) {
            Err(cause) if [cause::MISSING, "NoSuchUpload"].contains(&&*cause.code) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    pub async fn put(&self, path: &Path, content: Vec<u8>) -> Result<(), Cause> {
        self.told(self.s3.put(path, content.into()).await).map(drop)
    }

    pub async fn delete(&self, path: &Path) -> Result<(), Cause> {
        self.unless_missing(self.s3.delete(path).await).map(drop)
    }

    /// Unless there is no such object. It asks for a byte, since a refusal of HEAD gives no cause.
    pub async fn size(&self, path: &Path) -> Result<Option<u64>, Cause> {
        let first_byte = object_store::GetOptions::new().with_range(Some(0..1));
        let found = self.unless_missing(self.s3.get_opts(path, first_byte).await)?;
        Ok(found.map(|found| found.meta.size))
    }

    pub async fn read(&self, path: &Path, bytes: Range<u64>) -> Result<Bytes, Cause> {
        self.told(self.s3.get_range(path, bytes).await)
    }

    /// The backup whose name sorts last. The prefix may end in the folder of backups, or above it.
    pub async fn newest_backup(&self) -> Result<Option<Path>, Cause> {
        let is_inside = self.prefix.filename() == Some(BACKUPS);
        let folders = [self.path(&[BACKUPS])].into_iter();
        for folder in folders.chain(is_inside.then(|| self.prefix.clone())) {
            let newest = self.s3.list(Some(&folder)).try_fold(None, async |newest, object| {
                let path = Some(object.location).filter(|it| it.as_ref().ends_with(BACKUP_SUFFIX));
                Ok(path.max(newest))
            });
            if let Some(newest) = self.told(newest.await)? {
                return Ok(Some(newest));
            }
        }
        Ok(None)
    }

    /// Gives the id of an upload in parts. No object has the path until it is completed.
    pub async fn begin(&self, path: &Path) -> Result<String, Cause> {
        self.told(self.s3.create_multipart(path).await)
    }

    pub async fn put_part(
        &self,
        (path, upload): (&Path, &String),
        index: usize,
        content: Bytes,
    ) -> Result<PartId, Cause> {
        self.told(self.s3.put_part(path, upload, index, content.into()).await)
    }

    pub async fn complete(
        &self,
        (path, upload): (&Path, &String),
        parts: Vec<PartId>,
    ) -> Result<(), Cause> {
        self.told(self.s3.complete_multipart(path, upload, parts).await).map(drop)
    }

    pub async fn abort(&self, (path, upload): (&Path, &String)) -> Result<(), Cause> {
        self.unless_missing(self.s3.abort_multipart(path, upload).await).map(drop)
    }
}
