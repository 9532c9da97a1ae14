//! One backup's way from a snapshot to S3, a part at a time. S3 shows no object until the last part
//! is there and the upload is completed.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use botq_protocol::Time;
use botq_protocol::admin::{Event, EventType, ShippedBackup};
use botq_store::backup::Cursor;
use botq_store::{Chronicle, Disk};
use bytes::{Bytes, BytesMut};
use object_store::multipart::PartId;
use object_store::path::Path;
use tokio::time::Instant;

use super::trouble::Cargo;
use super::{Shipping, Upload};
use crate::bucket::{BACKUP_SUFFIX, BACKUPS, Cause, unique_stamp};
use crate::service::Service;

const LEAST_PART_BYTES: u64 = 8 * 1024 * 1024;
/// S3 takes 10,000. The rest is room for rows being larger than on disk.
const PARTS_PLANNED: u64 = 2000;
/// For one part. A snapshot keeps compaction from freeing anything, so it cannot wait for ever.
const PATIENCE: Duration = Duration::from_secs(300);

/// Cuts a backup into parts of one size, which some servers insist on.
struct Parts {
    snapshot: Arc<dyn Disk>,
    cursor: Option<Cursor>,
    gathered: BytesMut,
    size: usize,
}

impl Parts {
    async fn next(&mut self, service: &Service) -> Result<Option<Bytes>, Cause> {
        while self.gathered.len() < self.size
            && let Some(cursor) = self.cursor.take()
        {
            let (snapshot, bytes);
            snapshot = self.snapshot.clone();
            let reading = service.read(move |_| cursor.read(&*snapshot));
            (bytes, self.cursor) = reading.await.map_err(Cause::other)?;
            self.gathered.extend_from_slice(&bytes);
        }
        let part = self.gathered.split_to(self.size.min(self.gathered.len())).freeze();
        Ok(Some(part).filter(|part| !part.is_empty()))
    }
}

impl Service {
    pub(super) async fn upload_backup(&self, shipping: &Shipping) -> Result<ShippedBackup, Cause> {
        let (bucket, time) = (&shipping.to.bucket, Time::now());
        let path = bucket.path(&[BACKUPS, &(unique_stamp(time) + BACKUP_SUFFIX)]);
        let (id, url) = (bucket.begin(&path).await?, bucket.url(&path));
        // On record before the snapshot, so that a broker restored from it finds the order done.
        let beginning = shipping.change(|state, writes| {
            let backup = ShippedBackup { number: state.ordered, url: url.clone(), time, bytes: 0 };
            state.upload = Some(Upload { id: id.clone(), backup: backup.clone() });
            writes.push(Chronicle::Events.append(&Event::new(
                EventType::BackupStarted,
                &url,
                time,
            )));
            backup
        });
        let backup = beginning.await.map_err(Cause::other)?;
        let sent = self.send_snapshot(shipping, (&path, &id)).await;
        shipping.sent_bytes.store(0, Ordering::Relaxed);
        let ended = Event::new(EventType::BackupEnded, &url, Time::now());
        self.emit(&ended.with("complete", sent.is_ok())).await.map_err(Cause::other)?;
        Ok(ShippedBackup { bytes: sent?, ..backup })
    }

    async fn send_snapshot(
        &self,
        shipping: &Shipping,
        upload: (&Path, &String),
    ) -> Result<u64, Cause> {
        let stored = self.store.disk_bytes().map_err(Cause::other)?;
        let mut parts = Parts {
            snapshot: self.read(Ok).await.map_err(Cause::other)?,
            cursor: Some(Cursor::default()),
            gathered: BytesMut::new(),
            size: LEAST_PART_BYTES.max(stored / PARTS_PLANNED) as usize,
        };
        let (mut sent, mut bytes) = (Vec::new(), 0);
        while let Some(part) = parts.next(self).await? {
            bytes += part.len() as u64;
            sent.push(shipping.send_part(upload, sent.len(), part).await?);
            shipping.sent_bytes.store(bytes, Ordering::Relaxed);
        }
        drop(parts);
        shipping.to.bucket.complete(upload, sent).await.map(|()| bytes)
    }
}

impl Shipping {
    /// Waits out a short outage, so that it does not cost the parts before.
    async fn send_part(
        &self,
        upload: (&Path, &String),
        index: usize,
        part: Bytes,
    ) -> Result<PartId, Cause> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.to.bucket.put_part(upload, index, part.clone()).await {
                Err(cause) if cause.is_passing() && Instant::now() < deadline => {
                    let pause = self.note_failure(Cargo::Backups, cause).await;
                    tokio::time::sleep(pause.map_err(Cause::other)?).await;
                }
                outcome => return outcome,
            }
        }
    }
}
