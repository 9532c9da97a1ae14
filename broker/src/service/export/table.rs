//! An imported file read once more, beside the verdicts on its rows.

use std::borrow::Cow;

use botq_engine::{Change, Fate, Fault, Import, Verdict, page_of, slot_of};
use botq_protocol::admin::{FileFormat, ItemInfo, RowOutcome};
use botq_protocol::json::{self, Raw};
use botq_protocol::{Refusal, Time};
use botq_store::batches::StoredFile;
use botq_store::{Page, Reader};
use botq_tables::{DataColumns, Row};
use serde::Serialize;

use super::download::Pipe;
use super::output::{OUTCOME_COLUMNS, Output, Shape, outcome_cells};
use crate::actors::QueueHandle;
use crate::service::import::{blocking, fewer_rows, read_rows, read_verdicts};
use crate::service::{Service, item_info};

const STEP_BYTES: usize = 4 * 1024 * 1024;
const IMPORT_COLUMNS: [&str; 2] = ["import", "item"];

struct Table {
    file: StoredFile,
    rows: botq_tables::Reader,
    blocks: std::ops::Range<u32>,
    /// What is left of the current block, last first.
    verdicts: Vec<Verdict>,
    /// For JSON Lines, whose rows are single cells.
    fields: Option<DataColumns>,
    columns: Vec<String>,
    output: Output,
}

/// A row of a batch in JSON Lines.
#[derive(Serialize)]
struct Line<'a> {
    row: u64,
    import: RowOutcome,
    id: Option<u64>,
    #[serde(skip_serializing_if = "str::is_empty")]
    reason: &'a str,
    /// As imported.
    data: Raw,
    /// As it is now, if this row added it.
    item: Option<&'a ItemInfo>,
}

pub async fn with_outcomes(
    service: &Service,
    queue: &QueueHandle,
    import: Import,
    shape: Shape,
    pipe: &mut Pipe,
) -> Result<(), Refusal> {
    let (file, number) = (service.file(queue, &import), queue.number());
    let added = [&IMPORT_COLUMNS[..], &OUTCOME_COLUMNS].concat();
    let mut table = blocking(move || Table::open(file, &import, shape, &added)).await?;
    while !table.is_done() {
        table = blocking(move || table.fill_verdicts().map(|()| table)).await?;
        let items = service.read(move |disk| {
            let items = table.read_items(Reader::new(disk, number))?;
            Ok((table, items))
        });
        let (mut rest, items) = items.await?;
        table = blocking(move || {
            items.iter().try_for_each(|item| rest.write_with(item.as_ref())).map(|()| rest)
        })
        .await?;
        table.output.send(pipe).await?;
    }
    table.output.finish(pipe).await
}

pub async fn rejects(
    service: &Service,
    queue: &QueueHandle,
    import: Import,
    shape: Shape,
    pipe: &mut Pipe,
) -> Result<(), Refusal> {
    let file = service.file(queue, &import);
    let mut table = blocking(move || Table::open(file, &import, shape, &[])).await?;
    while !table.is_done() {
        table = blocking(move || table.write_rejects().map(|()| table)).await?;
        table.output.send(pipe).await?;
    }
    table.output.finish(pipe).await
}

impl Table {
    fn open(
        file: StoredFile,
        import: &Import,
        shape: Shape,
        added: &[&str],
    ) -> Result<Self, Refusal> {
        let rows = read_rows(&file, import)?;
        let mut fields = (rows.format() == FileFormat::Jsonl).then(DataColumns::default);
        if let Some(fields) = fields.as_mut().filter(|_| shape.is_table()) {
            read_rows(&file, import)?
                .try_for_each(|row| fields.widen(row?.cells.get(0).as_bytes()))?;
        }
        let columns = fields.as_ref().map_or(rows.columns(), DataColumns::names).to_vec();
        let header = [columns.clone(), botq_tables::beside(&columns, added)].concat();
        let output = Output::new(shape, &header)?;
        Ok(Self {
            file,
            rows,
            blocks: 0..import.blocks,
            verdicts: Vec::new(),
            fields,
            columns,
            output,
        })
    }

    fn is_done(&self) -> bool {
        self.blocks.is_empty() && self.verdicts.is_empty()
    }

    fn fill_verdicts(&mut self) -> Result<(), Refusal> {
        if self.verdicts.is_empty()
            && let Some(block) = self.blocks.next()
        {
            self.verdicts = read_verdicts(&self.file, block)?;
            self.verdicts.reverse();
        }
        Ok(())
    }

    fn next_row(&mut self) -> Result<(Row, Verdict), Refusal> {
        let both = self.rows.next().transpose()?.zip(self.verdicts.pop());
        both.ok_or_else(fewer_rows)
    }

    fn write_rejects(&mut self) -> Result<(), Refusal> {
        self.fill_verdicts()?;
        while !self.verdicts.is_empty() {
            let (row, verdict) = self.next_row()?;
            if verdict.fate.outcome() == RowOutcome::Rejected {
                self.output.write_row(row.cells.iter())?;
            }
        }
        Ok(())
    }

    /// For each of the next rows, the item that it added, if that is still kept.
    fn read_items(&self, mut reader: Reader) -> Result<Vec<Option<ItemInfo>>, Fault> {
        let (mut items, mut bytes, now) = (Vec::new(), 0, Time::now());
        let mut open: Option<(u64, Page, Vec<Vec<Change>>)> = None;
        for verdict in self.verdicts.iter().rev() {
            let Fate::Added(id) = verdict.fate else {
                items.push(None);
                continue;
            };
            let (_, page, histories) = match open.take().filter(|open| open.0 == page_of(id)) {
                Some(same) => open.insert(same),
                None => {
                    let page = reader.page(page_of(id))?;
                    let histories = page.histories()?;
                    open.insert((page_of(id), page, histories))
                }
            };
            let item = page.items().get(slot_of(id)).and_then(Option::as_ref);
            let brief =
                |item| item_info::in_brief(&mut reader, id, item, &histories[slot_of(id)], now);
            let info = item.map(brief).transpose()?;
            bytes += info.as_ref().map_or(0, item_info::most_bytes);
            items.push(info);
            if bytes >= STEP_BYTES {
                break;
            }
        }
        Ok(items)
    }

    fn write_with(&mut self, item: Option<&ItemInfo>) -> Result<(), Refusal> {
        let (row, verdict) = self.next_row()?;
        let (import, id, reason) =
            (verdict.fate.outcome(), verdict.fate.id(), verdict.describe().reason);
        if !self.output.is_table() {
            let data = self.data_of(&row)?;
            return self.output.write_json(&Line {
                row: row.number,
                import,
                id,
                reason: &reason,
                data,
                item,
            });
        }
        let mut outcome = item.map(outcome_cells).transpose()?.unwrap_or_default();
        match (item, import) {
            (Some(_), _) => {}
            (None, RowOutcome::Added) => outcome[0] = "deleted".into(),
            (None, _) => outcome[2] = reason,
        }
        let import = [import.to_string(), id.map(|id| id.to_string()).unwrap_or_default()];
        let width = self.columns.len();
        let cells: Vec<Cow<str>> = match &self.fields {
            Some(fields) => fields.cells(row.cells.get(0).as_bytes()).unwrap_or_default(),
            None => (0..width.max(row.cells.len())).map(|at| row.cells.get(at).into()).collect(),
        };
        // Values that a bad row has beyond the header go last, so that the outcomes stay in line.
        let (own, beyond) = cells.split_at(width.min(cells.len()));
        let added = import.iter().chain(&outcome).map(String::as_str);
        self.output.write_row(
            own.iter().map(AsRef::as_ref).chain(added).chain(beyond.iter().map(AsRef::as_ref)),
        )
    }

    /// For a bad row: its line as a string, or its cells as a list.
    fn data_of(&self, row: &Row) -> Result<Raw, Refusal> {
        let raw =
            match (row.item.as_ref().ok().and_then(|item| json::embed(&item.data).0), &self.fields)
            {
                (Some(data), _) => Ok(data),
                (None, Some(_)) => serde_json::value::to_raw_value(row.cells.get(0)),
                (None, None) => {
                    serde_json::value::to_raw_value(&row.cells.iter().collect::<Vec<_>>())
                }
            };
        raw.map_err(botq_tables::unwritable)
    }
}
