//! Handing out a file, or a whole log as one table.

use botq_protocol::admin::{
    Download, Event, EventType, ExportLog, FileFormat, LogFile, LogKind, Operation,
};
use botq_protocol::{Code, Refusal, Time, limits};

use super::rows::header;
use crate::service::export::{Pipe, Plan};
use crate::service::{Call, Perform, Service};

/// Files of one log, as long as they were when they were asked for.
pub struct LogExport {
    log: LogKind,
    files: Vec<LogFile>,
    bom: bool,
}

impl LogExport {
    pub(in crate::service) async fn write(
        self,
        service: &Service,
        pipe: &mut Pipe,
    ) -> Result<(), Refusal> {
        let (header, bom) = (header(self.log), if self.bom { "\u{feff}" } else { "" });
        pipe.send([bom.as_bytes(), &header].concat()).await?;
        let gone = |why| Refusal::new(Code::NotFound, format!("{why:#}; download the log again"));
        for file in self.files {
            for start in (header.len() as u64..file.bytes).step_by(limits::PART_BYTES) {
                let bytes = start..file.bytes.min(start + limits::PART_BYTES as u64);
                let text = service.logs.files.folder.read(&file.name, bytes).await;
                pipe.send(text.map_err(gone)?).await?;
            }
            pipe.rows += file.rows;
        }
        Ok(())
    }
}

impl Perform<ExportLog> for Service {
    async fn perform(&self, call: Call<'_>, export: ExportLog) -> Result<Download, Refusal> {
        // Rows that cannot be written must not keep anybody from those that were.
        self.update_logs().await?;
        let mut files = self.logs.files.list().await;
        let (log, name) = match export.log.replace('-', "_").parse::<LogKind>() {
            Ok(log) => {
                files.retain(|file| file.log == log);
                (log, format!("{log}.csv"))
            }
            Err(_) => {
                files.retain(|file| file.name == export.log);
                let file = files.first().ok_or_else(|| unknown(&export.log))?;
                (file.log, file.name.clone())
            }
        };
        let event = Event::new(EventType::ExportFinished, &name, Time::now());
        let event = event.by(call.caller.name()).with("operation", ExportLog::NAME);
        let plan = Plan::Log(LogExport { log, files, bom: export.bom });
        let download = self.downloads.start(call.caller, plan, event, FileFormat::Csv)?;
        Ok(Download { name: Some(name), ..download })
    }
}

fn unknown(name: &str) -> Refusal {
    let message = format!(
        "there is no log or file \"{name:.256}\"; name audit, queue_errors, item_errors, \
         performance, or a file that `botq admin log list` shows"
    );
    Refusal::new(Code::NotFound, message)
}
