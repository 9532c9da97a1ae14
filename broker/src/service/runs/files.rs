//! A run's output files, stored in the parts in which they came.

use std::sync::Arc;

use botq_protocol::admin::{AttachRunFile, ReadRunFile, RunFile, RunFilePart};
use botq_protocol::{Code, Refusal, json, limits};
use botq_store::{Documents, Write};

use super::name_of;
use crate::service::bots::check_bot_name;
use crate::service::receipts::receipt;
use crate::service::{Call, Perform, Service};

/// In base64, as they are sent.
const PARTS: Documents<String> = Documents::new("run file");
const MOST_PARTS: u32 = 1024;

fn part_name(run: u64, file: &str, part: u32) -> String {
    format!("{}/{file}/{part}", name_of(run))
}

pub(super) fn delete(run: u64, file: &RunFile) -> impl Iterator<Item = Write> {
    (0..file.parts).map(move |part| PARTS.delete(&part_name(run, &file.name, part)))
}

impl Perform<AttachRunFile> for Service {
    async fn perform(&self, call: Call<'_>, attach: AttachRunFile) -> Result<RunFile, Refusal> {
        let AttachRunFile { run: id, name, data_base64, part, more } = attach;
        check_bot_name("file name", &name)?;
        if name.contains(['/', '\\', ':']) || name.trim_matches('.').is_empty() {
            return Err(Refusal::invalid(format!(
                "{name:?} is a path; give the file's name alone"
            )));
        }
        let bytes = json::extract("data", None, Some(&data_base64))?.unwrap_or_default().len();
        Refusal::check_limit("the part's size in bytes", bytes, limits::DATA_BYTES)?;
        Refusal::check_limit("the part's number", part, MOST_PARTS - 1)?;

        let mut turn = self.runs.under_way.turn().await;
        if let Some(first_answer) = self.first_answer(call.request)? {
            return Ok(first_answer);
        }
        let mut run = Arc::unwrap_or_clone(self.own_running(call.caller, id)?);
        self.check_disk()?;
        let files = &mut run.info.files;
        let old = files.iter().position(|file| file.name == name).map(|at| files.remove(at));
        let mut file = match old {
            _ if part == 0 => {
                turn.writes.extend(old.iter().flat_map(|old| delete(id, old)));
                RunFile { name, bytes: 0, parts: 0, is_whole: false }
            }
            Some(old) if !old.is_whole && old.parts == part => old,
            _ => {
                let message = format!("part {part} of {name:?} is out of turn; start again at 0");
                return Err(Refusal::new(Code::WrongState, message));
            }
        };
        (file.bytes, file.parts, file.is_whole) = (file.bytes + bytes as u64, part + 1, !more);
        files.push(file.clone());
        let total = files.iter().map(|file| file.bytes).sum();
        Refusal::check_limit("the number of a run's files", files.len(), limits::RUN_FILES)?;
        Refusal::check_limit("the size of a run's files in bytes", total, limits::RUN_FILES_BYTES)?;
        turn.writes.push(PARTS.put(&part_name(id, &file.name, part), &data_base64));
        turn.writes.extend(receipt(call.request, &file));
        turn.save(run);
        turn.commit().await.map(|()| file)
    }
}

impl Perform<ReadRunFile> for Service {
    async fn perform(&self, call: Call<'_>, read: ReadRunFile) -> Result<RunFilePart, Refusal> {
        let ReadRunFile { run: id, name, part } = read;
        let missing = || {
            let message = format!(
                "run {id} has no whole file \"{name:.256}\" with a part {part}; \
                 `botq admin run show {id}` lists its files"
            );
            Refusal::new(Code::NotFound, message)
        };
        let run = self.run_for(call.caller, id)?;
        let file = run.info.files.iter().find(|file| file.name == name && file.is_whole);
        let (parts, row) = (file.ok_or_else(missing)?.parts, part_name(id, &name, part));
        let data = self.read(move |disk| PARTS.get(&*disk, &row)).await?;
        Ok(RunFilePart { data_base64: data.ok_or_else(missing)?, is_last: part + 1 == parts })
    }
}
