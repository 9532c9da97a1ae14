//! Backups under way: each is a snapshot, and how far it has been read.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use botq_engine::Fault;
use botq_protocol::admin::{
    BackupInfo, BackupPart, EndBackup, Event, EventType, ReadBackup, StartBackup,
};
use botq_protocol::{Code, Refusal, Time};
use botq_store::backup::Cursor;
use botq_store::{Chronicle, Committer, Disk, Write};
use hashbrown::HashMap;
use tokio::time::Instant;

use super::{Call, Perform, Service};
use crate::actors::commit;

/// A snapshot keeps compaction from freeing anything, so one that is abandoned must go soon.
const PATIENCE: Duration = Duration::from_secs(30);
const BACKUPS_AT_ONCE: usize = 4;

#[derive(Default)]
pub struct Backups(Mutex<HashMap<String, Reading>>);

struct Reading {
    snapshot: Arc<dyn Disk>,
    /// The latest part, which a resend asks for again, and the next, by their numbers.
    parts: Vec<(u64, Cursor)>,
    released_at: Instant,
    /// Whether its last part was read.
    is_complete: bool,
    by: String,
}

impl Reading {
    fn ended(self, backup: &str) -> Vec<Write> {
        let event = Event::new(EventType::BackupEnded, backup, Time::now()).by(self.by);
        vec![Chronicle::Events.append(&event.with("complete", self.is_complete))]
    }
}

impl Backups {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, Reading>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn touch<T>(&self, backup: &str, act: impl FnOnce(&mut Reading) -> T) -> Result<T, Refusal> {
        let mut backups = self.lock();
        let reading = backups.get_mut(backup).ok_or_else(|| {
            let message = "the backup has ended, was left unread or was cut short by a restart; \
                           start another";
            Refusal::new(Code::NotFound, message)
        })?;
        reading.released_at = Instant::now() + PATIENCE;
        Ok(act(reading))
    }
}

async fn release_when_abandoned(
    backups: Weak<Backups>,
    backup: String,
    committer: Committer,
) -> Option<()> {
    loop {
        let released_at = backups.upgrade()?.lock().get(&backup)?.released_at;
        if released_at <= Instant::now() {
            let reading = backups.upgrade()?.lock().remove(&backup)?;
            return commit(&committer, reading.ended(&backup)).await.ok();
        }
        tokio::time::sleep_until(released_at).await;
    }
}

impl Perform<StartBackup> for Service {
    async fn perform(&self, call: Call<'_>, _: StartBackup) -> Result<BackupInfo, Refusal> {
        let snapshot = self.read(Ok).await?;
        // Random, so that a reader cannot go on in another's snapshot after a restart.
        let backup = format!("{:016x}", rand::random::<u64>());
        let mut backups = self.backups.lock();
        Refusal::check_limit(
            "the number of backups under way",
            backups.len() + 1,
            BACKUPS_AT_ONCE,
        )?;
        let (parts, released_at) = (vec![(0, Cursor::default())], Instant::now() + PATIENCE);
        let (by, committer) = (call.caller.name().to_owned(), self.store.committer().clone());
        let event = Event::new(EventType::BackupStarted, &backup, Time::now()).by(&by);
        committer.commit(vec![Chronicle::Events.append(&event)], drop);
        backups.insert(
            backup.clone(),
            Reading { snapshot, parts, released_at, is_complete: false, by },
        );
        tokio::spawn(release_when_abandoned(
            Arc::downgrade(&self.backups),
            backup.clone(),
            committer,
        ));
        Ok(BackupInfo { backup })
    }
}

impl Perform<ReadBackup> for Service {
    async fn perform(&self, _: Call<'_>, read: ReadBackup) -> Result<BackupPart, Refusal> {
        let ReadBackup { backup, part } = read;
        let found = self.backups.touch(&backup, |reading| {
            let (_, cursor) = reading.parts.iter().find(|(number, _)| *number == part)?;
            Some((reading.snapshot.clone(), cursor.clone()))
        })?;
        let (snapshot, cursor) = found.ok_or_else(|| {
            Refusal::invalid(format!(
                "part {part} is neither the latest nor the next of this backup"
            ))
        })?;
        let start = cursor.clone();
        let encode = move |_| {
            let (bytes, next) = start.read(&*snapshot)?;
            Ok::<_, Fault>((BASE64_STANDARD.encode(bytes), next))
        };
        let (data_base64, next) = self.read(encode).await?;
        let last = next.is_none();
        let parts = (part..).zip(std::iter::once(cursor).chain(next)).collect();
        self.backups
            .touch(&backup, |reading| (reading.parts, reading.is_complete) = (parts, last))?;
        Ok(BackupPart { data_base64, last })
    }
}

impl Perform<EndBackup> for Service {
    async fn perform(&self, _: Call<'_>, end: EndBackup) -> Result<BackupInfo, Refusal> {
        let reading = self.backups.lock().remove(&end.backup);
        if let Some(reading) = reading {
            // A backup that was read to its end is good, even if the store has failed since.
            _ = commit(self.store.committer(), reading.ended(&end.backup)).await;
        }
        Ok(BackupInfo { backup: end.backup })
    }
}
