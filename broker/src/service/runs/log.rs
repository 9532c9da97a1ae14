//! A run's log: a row for each call that wrote to it, named by run, time and first line.

use std::sync::Arc;

use botq_engine::Fault;
use botq_protocol::admin::{LogLine, ReadRunLog, RunLog, WriteRunLog};
use botq_protocol::{Refusal, Time, limits};
use botq_store::{Disk, Documents, Write};

use super::name_of;
use crate::service::receipts::receipt;
use crate::service::{Call, Perform, Service};

const LOGS: Documents<Vec<LogLine>> = Documents::new("run log");
const LINES_PER_ROW: usize = 100;
/// What a line counts for beside its text, so that empty ones are bounded too.
const LINE_BYTES: usize = 64;
const PAGE_BYTES: usize = 256 * 1024;

fn place(time: Time, line: u64) -> String {
    format!("{:016}-{line:010}", time.0.max(0))
}

/// The run's rows after `place`, each with its own place.
fn rows(
    disk: &dyn Disk,
    run: u64,
    place: &str,
) -> impl Iterator<Item = Result<(String, Vec<LogLine>), Fault>> + use<> {
    let prefix = name_of(run);
    LOGS.after(disk, &format!("{prefix}{place}")).map_while(move |row| match row {
        Ok((name, lines)) => Some(Ok((name.strip_prefix(&prefix)?.into(), lines))),
        Err(fault) => Some(Err(fault)),
    })
}

pub(super) fn delete(disk: &dyn Disk, run: u64) -> Result<Vec<Write>, Fault> {
    rows(disk, run, "").map(|row| Ok(LOGS.delete(&(name_of(run) + &row?.0)))).collect()
}

impl Perform<WriteRunLog> for Service {
    async fn perform(&self, call: Call<'_>, write: WriteRunLog) -> Result<RunLog, Refusal> {
        let written = RunLog { lines: Vec::new(), next: None, end: None };
        let mut turn = self.runs.under_way.turn().await;
        if self.first_answer::<()>(call.request)?.is_some() {
            return Ok(written);
        }
        let mut run = Arc::unwrap_or_clone(self.own_running(call.caller, write.run)?);
        self.check_disk()?;
        // The rows' names must keep their order when the clock is set back.
        run.last_logged = run.last_logged.max(Time::now());
        let mut lines = Vec::new();
        for new in write.lines {
            Refusal::check_limit("a log line's size in bytes", new.text.len(), limits::TEXT_BYTES)?;
            run.log_bytes += (LINE_BYTES + new.text.len()) as u64;
            Refusal::check_limit("the log's size in bytes", run.log_bytes, limits::RUN_LOG_BYTES)?;
            run.info.log_lines += 1;
            let (line, time) = (run.info.log_lines, run.last_logged);
            lines.push(LogLine { line, time, level: new.level, text: new.text });
        }
        for row in lines.chunks(LINES_PER_ROW) {
            let name = name_of(write.run) + &place(row[0].time, row[0].line);
            turn.writes.push(LOGS.put(&name, &row.to_vec()));
        }
        turn.save(run);
        turn.writes.extend(receipt(call.request, &()));
        turn.commit().await.map(|()| written)
    }
}

impl Perform<ReadRunLog> for Service {
    async fn perform(&self, call: Call<'_>, read: ReadRunLog) -> Result<RunLog, Refusal> {
        let ReadRunLog { run, since, cursor } = read;
        let is_over = self.run_for(call.caller, run)?.info.state.is_over();
        let mut after = cursor.unwrap_or_else(|| place(since.unwrap_or_default(), 0));
        if after.len() != place(Time(0), 0).len() {
            return Err(Refusal::invalid("cursor: use the `next` or `end` of a page of this log"));
        }
        self.read(move |disk| {
            let (mut lines, mut bytes) = (Vec::new(), 0);
            for row in rows(&*disk, run, &after) {
                if bytes >= PAGE_BYTES {
                    return Ok(RunLog { lines, next: Some(after), end: None });
                }
                let (place, more) = row?;
                bytes += more.iter().map(|line| LINE_BYTES + line.text.len()).sum::<usize>();
                lines.extend(more);
                after = place;
            }
            Ok(RunLog { lines, next: None, end: (!is_over).then_some(after) })
        })
        .await
    }
}
