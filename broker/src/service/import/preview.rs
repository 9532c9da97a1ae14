//! The first rows of an imported file, as the items that they become.

use botq_protocol::admin::{ImportPreview, PreviewImport, PreviewRow};
use botq_protocol::{NewItem, Refusal, Time, json, limits};

use super::{blocking, read_rows};
use crate::service::{Call, Perform, Service};

const ROWS: usize = 10;

impl Perform<PreviewImport> for Service {
    async fn perform(&self, _: Call<'_>, preview: PreviewImport) -> Result<ImportPreview, Refusal> {
        let queue = self.directory.get(&preview.queue)?;
        let import = Self::ended_import(&queue, preview.import).await?;
        let file = self.file(&queue, &import);
        blocking(move || {
            let (mut rows, mut bytes) = (Vec::new(), 0);
            for row in read_rows(&file, &import)?.take(ROWS) {
                let row = row?;
                let Ok(NewItem { data, key, tags, priority, defer, .. }) = row.item else {
                    continue;
                };
                bytes += data.len();
                if bytes > limits::DATA_BYTES {
                    break;
                }
                let (data, data_base64) = json::embed(&data);
                let defer = defer.map(|when| when.resolve(Time::now())).transpose()?;
                rows.push(PreviewRow {
                    row: row.number,
                    key,
                    priority,
                    tags,
                    defer,
                    data,
                    data_base64,
                });
            }
            Ok(ImportPreview { rows })
        })
        .await
    }
}
