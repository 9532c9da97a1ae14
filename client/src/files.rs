//! Sending a file to be imported, and fetching an export.

use std::time::Duration;

use botq_protocol::admin::{
    DiscardImport, Export, GetImport, ImportInfo, ReadDownload, StartImport, UploadPart,
};
use botq_protocol::{Refusal, json, limits};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::{Client, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

impl Client {
    /// Imports `file` whole or not at all, and returns once its rows are in the queue. A restart of
    /// the broker only delays it.
    pub async fn import(
        &self,
        start: StartImport,
        file: impl AsyncRead + Unpin,
    ) -> Result<ImportInfo> {
        let queue = start.queue.clone();
        let info = self.import_with(start, file, |_| {}).await?;
        if info.batch.is_none() {
            self.call(DiscardImport { queue, import: info.import }).await?;
        }
        info.refusal.clone().map_or(Ok(info), |refusal| Err(refusal.into()))
    }

    /// As [`import`](Self::import), showing `watch` each stage. A refused file is an answer here,
    /// not an error, and its rows can be listed until the import is discarded or expires.
    pub async fn import_with(
        &self,
        start: StartImport,
        mut file: impl AsyncRead + Unpin,
        mut watch: impl FnMut(&ImportInfo),
    ) -> Result<ImportInfo> {
        let queue = start.queue.clone();
        let mut info = self.call(start).await?;
        let (import, mut data) = (info.import, Vec::new());
        for part in 0.. {
            watch(&info);
            data.clear();
            if let Err(error) =
                (&mut file).take(limits::PART_BYTES as u64).read_to_end(&mut data).await
            {
                self.call(DiscardImport { queue, import }).await?;
                return Err(Refusal::invalid(format!("cannot read {}: {error}", info.name)).into());
            }
            let data_base64 = json::base64(&data);
            info =
                self.call(UploadPart { queue: queue.clone(), import, part, data_base64 }).await?;
            if data.len() < limits::PART_BYTES {
                break;
            }
        }
        let mut pause = FIRST_PAUSE;
        while !info.state.has_ended() {
            watch(&info);
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
            let asked = self.call(GetImport { queue: queue.clone(), import }).await;
            info = asked.map_err(|error| match error {
                Error::Unreachable(why) => Error::Unanswered(format!(
                    "{why}; the broker goes on with import {import} when it is back"
                )),
                other => other,
            })?;
        }
        Ok(info)
    }

    /// Writes an export to `output`, and gives the number of its rows. After an error, which a
    /// restart of the broker is too, throw away what was written.
    pub async fn export(
        &self,
        export: impl Export,
        output: impl AsyncWrite + Unpin,
    ) -> Result<u64> {
        self.export_with(export, output, |_| {}).await
    }

    /// As [`export`](Self::export), showing `watch` the number of rows so far.
    pub async fn export_with(
        &self,
        export: impl Export,
        mut output: impl AsyncWrite + Unpin,
        mut watch: impl FnMut(u64),
    ) -> Result<u64> {
        let unwritable = |error: std::io::Error| Error::Unwritable(error.kind(), error.to_string());
        let mut read = ReadDownload { download: self.call(export).await?.download, part: 0 };
        loop {
            let part = self.call(read.clone()).await?;
            let data = json::extract("data", None, Some(&part.data_base64))?.unwrap_or_default();
            output.write_all(&data).await.map_err(unwritable)?;
            watch(part.rows);
            if part.is_last {
                return output.flush().await.map(|()| part.rows).map_err(unwritable);
            }
            read.part += 1;
        }
    }
}
