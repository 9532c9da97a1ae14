//! What calamine leaves out of an xlsx cell: the digits of a long number, and whether an empty cell
//! is a formula that was never calculated. The sheet is read a second time, only as far as asked.

use quick_xml::events::Event;

use super::archive::{Archive, Xml, attribute};
use super::damaged;
use crate::Result;

pub struct StoredCells<'a> {
    xml: Xml<'a>,
    passed: u64,
}

#[derive(Default)]
pub struct StoredCell {
    pub value: String,
    pub lacks_result: bool,
}

impl<'a> StoredCells<'a> {
    pub fn new(archive: &'a mut Archive, sheet: &str) -> Result<Self> {
        let relation = archive.xml("workbook.xml")?.find("sheet", |tag| {
            attribute(tag, "id").filter(|_| attribute(tag, "name").as_deref() == Some(sheet))
        })?;
        let path = archive.xml("workbook.xml.rels")?.find("Relationship", |tag| {
            attribute(tag, "Target").filter(|_| attribute(tag, "Id") == relation)
        })?;
        let path = path.ok_or_else(|| damaged("a sheet is missing"))?;
        Ok(Self { xml: archive.xml(path.trim_start_matches(['.', '/']))?, passed: 0 })
    }

    /// The sheet's cell number `ordinal`, from 1, which must come after the last one asked for.
    pub fn cell(&mut self, ordinal: u64) -> Result<StoredCell> {
        let is_text = self.xml.find("c", |tag| {
            self.passed += 1;
            (self.passed == ordinal).then(|| attribute(tag, "t").as_deref() == Some("str"))
        })?;
        let (mut cell, mut in_value) = (StoredCell::default(), false);
        loop {
            match self.xml.next()? {
                Event::Start(tag) => {
                    in_value = tag.local_name().as_ref() == "v";
                    // A formula may well give an empty text.
                    cell.lacks_result |= tag.local_name().as_ref() == "f" && is_text != Some(true);
                }
                Event::Text(text) if in_value => cell.value.push_str(&text.xml10_content()),
                Event::End(tag) if tag.local_name().as_ref() == "c" => return Ok(cell),
                Event::Eof => return Err(damaged("a cell is missing")),
                _ => {}
            }
        }
    }
}
