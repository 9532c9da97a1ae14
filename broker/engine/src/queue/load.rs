//! An import's rows: checked block by block, made certain by one record, and loaded likewise.

use botq_protocol::admin::{ImportInfo, ImportRow, ImportState, RowCounts};
use botq_protocol::{Added, Code, Refusal};

use super::Queue;
use crate::{BatchWrite, Candidate, Error, Fate, Findings, Import, Now, Records, Verdict};

/// Opening a file may be what stopped the broker, which must not happen at every start.
const FRUITLESS_CHECKS: u32 = 5;

impl<R: Records> Queue<R> {
    fn import_in(&self, number: u32, state: ImportState) -> Result<Import, Refusal> {
        let import = self.import(number)?;
        if import.info.state != state {
            let message = format!("import {number} is {}, not {state}", import.info.state);
            return Err(Refusal::new(Code::WrongState, message));
        }
        Ok(import.clone())
    }

    /// Starts the check afresh. A dry run goes on with a known file, to list its duplicates.
    pub fn begin_check(&mut self, number: u32, digest: [u8; 16], now: Now) -> Result<(), Refusal> {
        let mut import = self.import_in(number, ImportState::Checking)?;
        (import.digest, import.info.rows) = (Some(digest), RowCounts::default());
        import.met.clear();
        import.fruitless_checks += 1;
        if import.fruitless_checks > FRUITLESS_CHECKS {
            return Err(Refusal::invalid(format!(
                "the broker stopped {FRUITLESS_CHECKS} times while opening this file, perhaps for \
                 lack of memory; save it as CSV, or split it"
            )));
        }
        if !import.info.dry_run {
            self.refuse_known_file(&import)?;
        }
        self.put_import(import, now);
        Ok(())
    }

    fn refuse_known_file(&self, import: &Import) -> Result<(), Refusal> {
        let same = self.batches.imports.values().rev().filter(|old| old.digest == import.digest);
        match same.filter_map(|old| Some((old.info.batch?, &old.info))).next() {
            Some((batch, ImportInfo { started, started_by, .. })) if !import.again => {
                let message = format!(
                    "this file was already imported as batch {batch}, by {started_by} at \
                     {started}; to import it once more, use --again"
                );
                Err(Refusal::new(Code::Conflict, message))
            }
            _ => Ok(()),
        }
    }

    /// Stores what loading these rows would do, and gives the first that is rejected.
    pub fn check_rows(
        &mut self,
        number: u32,
        block: u32,
        rows: Vec<Candidate>,
        percent: Option<u8>,
        now: Now,
    ) -> Result<Option<ImportRow>, Error> {
        let mut import = self.import_in(number, ImportState::Checking)?;
        let verdicts = self.judge(&mut import, block, rows, now)?;
        verdicts.iter().for_each(|verdict| import.info.rows.count(verdict.fate.outcome()));
        import.fruitless_checks = 0;
        (import.blocks, import.info.percent) = (import.blocks.max(block + 1), percent);
        self.put_import(import, now);
        let is_rejected = |row: &&Verdict| matches!(row.fate, Fate::Bad(_) | Fate::Conflict(..));
        Ok(verdicts.iter().find(is_rejected).map(Verdict::describe))
    }

    /// Gives and stores a verdict on each row. Once the import has a batch, adds the new ones too.
    fn judge(
        &mut self,
        import: &mut Import,
        block: u32,
        rows: Vec<Candidate>,
        now: Now,
    ) -> Result<Vec<Verdict>, Error> {
        let (mut items, mut verdicts) = (Vec::with_capacity(rows.len()), Vec::new());
        for (row, candidate) in rows {
            let fate = candidate.map(|item| items.push(item)).err().unwrap_or(Fate::New);
            verdicts.push(Verdict { row, fate });
        }
        let outcomes = self.plan_add(&items, now)?;
        let open = verdicts.iter_mut().filter(|verdict| verdict.fate == Fate::New);
        for (verdict, (item, outcome)) in open.zip(items.into_iter().zip(outcomes)) {
            if let Added::Duplicate(id) | Added::Conflict(id) = outcome {
                import.met.insert(id);
            }
            verdict.fate = match (outcome, import.info.batch) {
                (Added::Added(_), None) => Fate::New,
                (Added::Added(id), batch) => {
                    let by = Some(&*import.info.started_by);
                    self.insert(id, item, by, batch, now).map(|()| Fate::Added(id))?
                }
                (Added::Duplicate(id), _) => Fate::Duplicate(id),
                (Added::Conflict(id), _) => Fate::Conflict(id, item.key.unwrap_or_default()),
                (Added::Refused(why), _) => Fate::Bad(format!("row {}: {why}", verdict.row)),
            };
        }
        import.bound_met();
        self.records.write_batch(BatchWrite::Verdicts(import.info.import, block, Some(&verdicts)));
        Ok(verdicts)
    }

    /// Refuses the import, or ends it if it adds nothing, or else makes it certain.
    pub fn end_check(
        &mut self,
        number: u32,
        findings: Result<Findings, Refusal>,
        now: Now,
    ) -> Result<ImportInfo, Refusal> {
        let mut import = self.import_in(number, ImportState::Checking)?;
        let was_erased = import.is_erased;
        let passed = match findings {
            Ok(findings) => self.admit(&mut import, findings, now),
            Err(refusal) => {
                // Half a list of rows would mislead.
                self.delete_file(&mut import);
                (import.is_erased, import.info.rows) = (true, RowCounts::default());
                Err(refusal)
            }
        };
        if was_erased && import.info.batch.is_none() {
            return Ok(self.refuse_for_erasure(import, now));
        }
        let info = &mut import.info;
        (info.state, info.percent) = match (&passed, info.batch) {
            (Err(_), _) => (ImportState::Refused, None),
            (Ok(()), None) => (ImportState::Done, None),
            (Ok(()), Some(_)) => (ImportState::Loading, Some(0)),
        };
        info.refusal = passed.err();
        Ok(self.put_import(import, now))
    }

    fn admit(&mut self, import: &mut Import, findings: Findings, now: Now) -> Result<(), Refusal> {
        (import.info.format, import.info.notes) = (Some(findings.format), findings.notes);
        self.refuse_known_file(import)?;
        let ImportInfo { import: number, name, rows, started_by, dry_run, .. } = &import.info;
        if let Some(first) = findings.first_rejected.filter(|_| !import.partial) {
            let message = format!(
                "{name}: {} (bad rows: {} of {}; --dry-run lists them, --partial loads the rest)",
                first.reason,
                rows.rejected,
                rows.total()
            );
            return Err(Refusal::new(first.code.unwrap_or(Code::Invalid), message));
        }
        if !dry_run && rows.added > 0 {
            import.info.batch =
                Some(self.make_batch(name.clone(), started_by, Some(*number), now)?);
        }
        Ok(())
    }

    /// Loads the block at the cursor, and with the last one seals the batch.
    pub fn load_rows(
        &mut self,
        number: u32,
        block: u32,
        rows: Vec<Candidate>,
        now: Now,
    ) -> Result<(), Error> {
        let mut import = self.import_in(number, ImportState::Loading)?;
        if block != import.loaded_blocks {
            let message = format!("import {number} is at block {}", import.loaded_blocks);
            return Err(Refusal::new(Code::WrongState, message).into());
        }
        for verdict in self.judge(&mut import, block, rows, now)? {
            import.loaded.count(verdict.fate.outcome());
        }
        import.loaded_blocks += 1;
        let info = &mut import.info;
        info.percent = Some((100 * import.loaded.total() / info.rows.total()) as u8);
        if let Some(batch) = info.batch.filter(|_| import.loaded_blocks == import.blocks) {
            (info.state, info.rows, info.percent) = (ImportState::Done, import.loaded, None);
            self.seal(batch, &info.started_by, now);
            if import.is_erased {
                self.delete_file(&mut import);
            }
        }
        self.put_import(import, now);
        Ok(())
    }
}
