//! Where an export's rows are written, and the cells that tell of an item.

use std::fs::File;
use std::io::Seek;

use botq_protocol::admin::{FileFormat, ItemInfo};
use botq_protocol::{Refusal, State};
use botq_tables::{Writer, unwritable, whole_cell};
use serde::Serialize;

use super::download::Pipe;
use crate::service::import::blocking;

/// Follow an item's own columns, in the order of [`outcome_cells`].
pub const OUTCOME_COLUMNS: [&str; 9] =
    ["state", "kind", "reason", "result", "result_code", "status", "attempt", "bot", "finished"];

pub fn outcome_cells(item: &ItemInfo) -> Result<[String; 9], Refusal> {
    let failure = item.last_failure.as_ref().filter(|_| item.state != State::Completed);
    let text = |value: &Option<String>| value.clone().unwrap_or_default();
    Ok([
        item.state.to_string(),
        text(&item.kind),
        text(&failure.map(|failure| failure.reason.clone())),
        text(&item.result_bytes()?.map(|result| whole_cell(&result).into_owned())),
        text(&item.result_code),
        text(&item.status),
        item.attempt.to_string(),
        text(&item.bot),
        text(&item.finished.map(|time| time.to_string())),
    ])
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub format: FileFormat,
    bom: bool,
}

impl Shape {
    pub fn new(format: Option<FileFormat>, bom: bool) -> Result<Self, Refusal> {
        match format.unwrap_or(FileFormat::Csv) {
            format @ (FileFormat::Xls | FileFormat::Ods) => Err(Refusal::invalid(format!(
                "botq does not write {format}; choose csv, tsv, xlsx or jsonl"
            ))),
            format => Ok(Self { format, bom }),
        }
    }

    pub fn is_table(self) -> bool {
        self.format != FileFormat::Jsonl
    }
}

/// Writing blocks. Text is handed on as it grows; a workbook is whole only at its end, and waits in
/// temporary files that have no name.
pub struct Output {
    sink: Sink,
    rows: u64,
}

enum Sink {
    Lines(Vec<u8>),
    Text(Writer<Vec<u8>>),
    Workbook(Writer<File>),
}

impl Output {
    pub fn new(Shape { format, bom }: Shape, columns: &[String]) -> Result<Self, Refusal> {
        let sink = match format {
            FileFormat::Jsonl => Sink::Lines(Vec::new()),
            FileFormat::Xlsx => Sink::Workbook(Writer::new(
                tempfile::tempfile().map_err(unwritable)?,
                format,
                columns,
            )?),
            _ => {
                Sink::Text(Writer::new(if bom { "\u{feff}" } else { "" }.into(), format, columns)?)
            }
        };
        Ok(Self { sink, rows: 0 })
    }

    pub fn is_table(&self) -> bool {
        !matches!(self.sink, Sink::Lines(_))
    }

    /// In JSON Lines the one cell is the line.
    pub fn write_row<'a>(&mut self, cells: impl Iterator<Item = &'a str>) -> Result<(), Refusal> {
        self.rows += 1;
        match &mut self.sink {
            Sink::Lines(lines) => {
                cells.chain(["\n"]).for_each(|text| lines.extend_from_slice(text.as_bytes()));
                Ok(())
            }
            Sink::Text(writer) => writer.write_row(cells),
            Sink::Workbook(writer) => writer.write_row(cells),
        }
    }

    pub fn write_json(&mut self, value: &impl Serialize) -> Result<(), Refusal> {
        // Embedded JSON keeps its line breaks, which stand only between its tokens.
        let json = serde_json::to_string(value).map_err(unwritable)?;
        self.write_row(json.split(['\n', '\r']))
    }

    /// Hands on what has been written since the last call.
    pub async fn send(&mut self, pipe: &mut Pipe) -> Result<(), Refusal> {
        pipe.rows = self.rows;
        pipe.send(match &mut self.sink {
            Sink::Lines(lines) => std::mem::take(lines),
            Sink::Text(writer) => std::mem::take(writer.output()?),
            Sink::Workbook(_) => Vec::new(),
        })
        .await
    }

    pub async fn finish(mut self, pipe: &mut Pipe) -> Result<(), Refusal> {
        self.send(pipe).await?;
        let Sink::Workbook(writer) = self.sink else { return Ok(()) };
        let mut file = blocking(|| writer.finish()).await?;
        file.rewind().map_err(unwritable)?;
        super::copy(file, pipe).await
    }
}
