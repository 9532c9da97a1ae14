//! An import's file: how it arrives, and how it goes.

use botq_protocol::admin::{ImportInfo, ImportState, RowCounts, StartImport};
use botq_protocol::{Code, Refusal, Span, limits};
use roaring::RoaringTreemap;

use super::Queue;
use super::batches::next_number;
use crate::index::Lease;
use crate::{Answer, BatchWrite, Error, Import, Now, Part, Records, RequestId};

/// How long an import without a batch is kept after its last part, or after it has ended.
const KEEP_UNUSED: Span = Span::hours(1);

impl<R: Records> Queue<R> {
    pub fn start_import(
        &mut self,
        request: RequestId,
        start: StartImport,
        by: &str,
        now: Now,
    ) -> Result<ImportInfo, Error> {
        if let Some(Answer::Batch { number, .. }) = self.recall(request, Part::Batch, now)? {
            return Ok(self.import(number)?.info.clone());
        }
        let StartImport { name, options, dry_run, partial, again, queue: _ } = start;
        Refusal::check_limit("the name's size in bytes", name.len(), limits::KEY_BYTES)?;
        Refusal::check_limit("the options' size in bytes", options.size(), limits::TEXT_BYTES)?;
        let staged = self.batches.imports.values().filter(|import| import.info.batch.is_none());
        let what = "the number of this queue's imports that are under way or not yet discarded";
        Refusal::check_limit(what, staged.count() + 1, limits::STAGED_IMPORTS)?;
        let number = next_number(&mut self.progress.last_import, "imports")?;
        let info = ImportInfo {
            import: number,
            name,
            state: ImportState::Uploading,
            dry_run,
            started: now.wall,
            started_by: by.into(),
            bytes: 0,
            format: None,
            percent: None,
            rows: RowCounts::default(),
            batch: None,
            notes: Vec::new(),
            refusal: None,
        };
        let import = Import {
            info,
            options,
            partial,
            again,
            parts: 0,
            blocks: 0,
            loaded_blocks: 0,
            loaded: RowCounts::default(),
            fruitless_checks: 0,
            digest: None,
            met: RoaringTreemap::new(),
            last_id_before: self.progress.last_id,
            is_erased: false,
        };
        self.keep(request, Answer::Batch { number, secret: 0 }, now);
        Ok(self.put_import(import, now))
    }

    pub fn import(&self, number: u32) -> Result<&Import, Refusal> {
        self.batches.imports.get(&number).ok_or_else(|| {
            let message = format!(
                "the queue {:?} has no import {number}; one that adds nothing is kept for \
                 {KEEP_UNUSED} at most",
                self.profile.name
            );
            Refusal::new(Code::NotFound, message)
        })
    }

    /// A part that has arrived before changes nothing.
    pub fn upload_part(
        &mut self,
        number: u32,
        part: u32,
        data: &[u8],
        now: Now,
    ) -> Result<ImportInfo, Refusal> {
        let mut import = self.import(number)?.clone();
        if part < import.parts || import.is_erased {
            return Ok(import.info);
        }
        if import.info.state != ImportState::Uploading {
            let message = format!("the upload of import {number} has ended; start another");
            return Err(Refusal::new(Code::WrongState, message));
        }
        if part > import.parts {
            return Err(Refusal::invalid(format!("send part {} first", import.parts)));
        }
        Refusal::check_limit("a part's size in bytes", data.len(), limits::PART_BYTES)?;
        import.info.bytes += data.len() as u64;
        let what = "the file's size in bytes, as far as it has arrived,";
        if let Err(refusal) = Refusal::check_limit(what, import.info.bytes, limits::FILE_BYTES) {
            self.remove_import(number);
            return Err(refusal);
        }
        self.records.write_batch(BatchWrite::Part(number, part, Some(data)));
        import.parts += 1;
        if data.len() < limits::PART_BYTES {
            import.info.state = ImportState::Checking;
        }
        Ok(self.put_import(import, now))
    }

    pub(super) fn put_import(&mut self, import: Import, now: Now) -> ImportInfo {
        let info = import.info.clone();
        let was_running = self.import(info.import).is_ok_and(|old| !old.info.state.has_ended());
        if was_running && info.state.has_ended() && !info.dry_run {
            self.announce_import(&info, now);
        }
        self.records.write_batch(BatchWrite::Import(info.import, Some(&import)));
        self.restore_import(import, now);
        info
    }

    pub fn restore_import(&mut self, import: Import, now: Now) {
        let ImportInfo { import: number, state, batch, .. } = import.info;
        match batch.is_none() && state != ImportState::Checking {
            true => self.batches.expiries.set(number.into(), Lease::ending(now, KEEP_UNUSED)),
            false => self.batches.expiries.remove(number.into()),
        }
        self.batches.imports.insert(number, import);
    }

    /// Whether there was such an import, without a batch.
    pub fn discard_import(&mut self, number: u32) -> bool {
        let is_staged = self.import(number).is_ok_and(|import| import.info.batch.is_none());
        if is_staged {
            self.remove_import(number);
        }
        is_staged
    }

    pub(super) fn remove_import(&mut self, number: u32) {
        self.batches.expiries.remove(number.into());
        if let Some(mut import) = self.batches.imports.remove(&number) {
            self.delete_file(&mut import);
            self.records.write_batch(BatchWrite::Import(number, None));
        }
    }

    pub(super) fn delete_file(&mut self, import: &mut Import) {
        let number = import.info.import;
        for part in 0..std::mem::take(&mut import.parts) {
            self.records.write_batch(BatchWrite::Part(number, part, None));
        }
        for block in 0..std::mem::take(&mut import.blocks) {
            self.records.write_batch(BatchWrite::Verdicts(number, block, None));
        }
    }

    /// A file that is being read goes when its import ends.
    pub(super) fn erase_file(&mut self, number: u32, now: Now) {
        let Ok(mut import) = self.import(number).cloned() else { return };
        import.is_erased = true;
        if import.info.state.has_ended() {
            self.delete_file(&mut import);
        }
        self.put_import(import, now);
    }

    /// Leaves nothing of an import without a batch but the reason, for whoever is waiting for it.
    pub(super) fn refuse_for_erasure(&mut self, mut import: Import, now: Now) -> ImportInfo {
        self.delete_file(&mut import);
        import.is_erased = true;
        let message = "an item of the queue was erased during this import, and the file was \
                       discarded in case it holds that item; import it again";
        import.info = ImportInfo {
            state: ImportState::Refused,
            format: None,
            percent: None,
            rows: RowCounts::default(),
            notes: Vec::new(),
            refusal: Some(Refusal::new(Code::Conflict, message)),
            ..import.info
        };
        self.put_import(import, now)
    }

    /// Deletes the files that may hold the text of item `id`, and gives the batches that lose theirs.
    pub fn erase_files_of(&mut self, id: u64, dry_run: bool, now: Now) -> Result<Vec<u32>, Error> {
        if self.batches.imports.is_empty() {
            return Ok(Vec::new());
        }
        let own = self.records.item(id)?.and_then(|item| item.batch);
        let holders = self.batches.imports.values().filter(|import| import.may_hold(id, own));
        let holders: Vec<_> =
            holders.map(|Import { info, .. }| (info.import, info.state, info.batch)).collect();
        for &(number, state, batch) in holders.iter().filter(|_| !dry_run) {
            match state {
                ImportState::Uploading => {
                    self.refuse_for_erasure(self.import(number)?.clone(), now);
                }
                _ if state.has_ended() && batch.is_none() => self.remove_import(number),
                _ => self.erase_file(number, now),
            }
        }
        Ok(holders.into_iter().filter_map(|(.., batch)| batch).collect())
    }
}
