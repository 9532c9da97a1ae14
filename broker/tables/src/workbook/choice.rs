//! Chooses the sheet to read.

use botq_protocol::Refusal;

use super::sink::{Message, Sink};
use crate::Result;
use crate::mapping::find_name;
use crate::row::{quote, quote_all};

/// A sheet as its workbook lists it.
pub struct Tab {
    pub name: String,
    pub visible: bool,
}

impl Tab {
    pub fn all(sheets: &[calamine::Sheet]) -> Vec<Self> {
        let tab = |sheet: &calamine::Sheet| Self {
            name: sheet.name.clone(),
            visible: sheet.visible == calamine::SheetVisible::Visible,
        };
        sheets.iter().map(tab).collect()
    }
}

/// What a sheet holds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fill {
    Nothing,
    /// No row has two cells, as on a sheet of notes.
    Lines,
    Table,
}

impl Fill {
    /// Judges by the row of each cell that shows something, in reading order.
    pub fn of(rows: impl Iterator<Item = Result<usize>>) -> Result<Self> {
        let mut last = None;
        for row in rows {
            let row = row?;
            if last.replace(row) == Some(row) {
                return Ok(Self::Table);
            }
        }
        Ok(if last.is_some() { Self::Lines } else { Self::Nothing })
    }
}

/// The position of the sheet that is `wanted`, or else of the first visible one with data, unless
/// another is as likely to be meant.
pub fn choose_sheet(
    tabs: &[Tab],
    wanted: Option<&str>,
    sink: &Sink,
    mut fill: impl FnMut(usize) -> Result<Fill>,
) -> Result<usize> {
    let names: Vec<&str> = tabs.iter().map(|tab| tab.name.as_str()).collect();
    let ask = |why: &str, names: &[&str]| {
        Refusal::invalid(format!("{why}; give --sheet one of {}", quote_all(names)))
    };
    if let Some(wanted) = wanted {
        let position = || wanted.parse::<usize>().ok()?.checked_sub(1).filter(|&i| i < tabs.len());
        let found = find_name(&names, wanted).or_else(position);
        return found.ok_or_else(|| ask(&format!("there is no sheet {}", quote(wanted)), &names));
    }
    let mut filled = Vec::new();
    for index in (0..tabs.len()).filter(|&index| tabs[index].visible) {
        filled.push((index, fill(index)?));
    }
    filled.retain(|&(_, fill)| fill != Fill::Nothing);
    let filled_names: Vec<&str> = filled.iter().map(|&(index, _)| names[index]).collect();
    match &filled[..] {
        [(only, _)] => Ok(*only),
        [(first, Fill::Table), rest @ ..] if rest.iter().all(|&(_, fill)| fill == Fill::Lines) => {
            let (read, others) = (quote(names[*first]), quote_all(&filled_names[1..]));
            let note = format!("sheet {read} was read, and not {others}; --sheet picks another");
            sink.send(Message::Note(note)).map(|()| *first)
        }
        [] if tabs.iter().all(|tab| tab.visible) => {
            Err(Refusal::invalid("every sheet is empty; check that the workbook was saved in full"))
        }
        [] => Err(ask("every visible sheet is empty", &names)),
        _ => Err(ask("several sheets hold data", &filled_names)),
    }
}
