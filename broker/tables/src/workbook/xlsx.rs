//! Streams a sheet of an xlsx workbook.

use calamine::{Data, DataRef, Reader, Style, Xlsx, XlsxError};

use super::archive::Archive;
use super::choice::{Fill, Tab, choose_sheet};
use super::damaged;
use super::sink::{Message, Sink};
use super::value::{self, Content, NOT_CALCULATED, Shape};
use super::xlsx_stored::StoredCells;
use crate::Result;
use crate::source::{Input, Source};

pub fn read(source: &Source, wanted: Option<&str>, sink: &mut Sink) -> Result<()> {
    let mut archive = Archive::open(source)?;
    archive.check_size()?;
    let mut workbook = Xlsx::new(source.open()?).map_err(damaged)?;
    let tabs = Tab::all(workbook.sheets_metadata());
    let index = choose_sheet(&tabs, wanted, sink, |index| fill(&mut workbook, &tabs[index].name))?;
    let mut stored = StoredCells::new(&mut archive, &tabs[index].name)?;
    let mut cells = match workbook.worksheet_cells_reader(&tabs[index].name) {
        Err(XlsxError::NotAWorksheet(_)) => return Ok(()),
        cells => cells.map_err(damaged)?,
    };
    sink.send(Message::LastRow(u64::from(cells.dimensions().end.0) + 1))?;
    let shapes: Vec<Shape> = cells.styles().iter().map(shape).collect();

    let (mut ordinal, mut warned) = (0, false);
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(damaged)? {
        ordinal += 1;
        let (row, column) = cell.get_position();
        let shape = shapes.get(style).copied().unwrap_or_default();
        let data;
        let content = match cell.get_value() {
            DataRef::SharedString(text) => Content::text(*text),
            DataRef::String(text) => Content::text(text),
            DataRef::Empty if stored.cell(ordinal)?.lacks_result => {
                Content::faulty("", NOT_CALCULATED)
            }
            &DataRef::Float(number) if value::is_long(number) => {
                let written = stored.cell(ordinal)?.value;
                if written.contains(['e', 'E']) && !std::mem::replace(&mut warned, true) {
                    sink.send(Message::Note(format!(
                        "row {} has a number of more than 15 digits, whose last digits the \
                         spreadsheet may have changed; keep such numbers as text",
                        row + 1
                    )))?;
                }
                Content::text(shape.pad(value::exact(&written, number)))
            }
            other => {
                data = Data::from(other.clone());
                Content::new(&data, shape)
            }
        };
        sink.cell(row.into(), column as usize, &content)?;
    }
    Ok(())
}

fn shape(style: &Style) -> Shape {
    let format = style.number_format.as_ref();
    format.map(|format| Shape::of_code(&format.format_code)).unwrap_or_default()
}

fn fill(workbook: &mut Xlsx<Box<dyn Input>>, sheet: &str) -> Result<Fill> {
    let mut cells = match workbook.worksheet_cells_reader(sheet) {
        Err(XlsxError::NotAWorksheet(_)) => return Ok(Fill::Nothing),
        cells => cells.map_err(damaged)?,
    };
    let cells = std::iter::from_fn(|| cells.next_cell().map_err(damaged).transpose());
    let shown = cells.filter(|cell| {
        cell.as_ref().map_or(true, |cell| value::shows(&cell.get_value().clone().into()))
    });
    Fill::of(shown.map(|cell| Ok(cell?.get_position().0 as usize)))
}
