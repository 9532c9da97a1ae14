//! Streams a sheet of an OpenDocument workbook.
//!
//! calamine drops how a number is shown, and expands every repeated range of every sheet in memory.
//! Making up for both takes a walk over all the cells, so that walk reads the values too.

use std::collections::HashSet;
use std::ops::Range;

use botq_protocol::limits::DATA_BYTES;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::{BytesStart, Event};

use super::archive::{Archive, Xml, attribute, attributes};
use super::choice::{Fill, Tab, choose_sheet};
use super::sink::{Message, Sink, check_row};
use super::value::{self, Content, ERROR_CELL, Shape};
use super::{damaged, protected};
use crate::Result;
use crate::source::{Source, check_size};

/// A cell that is repeated over a range of columns.
type Run = (Range<u64>, Content<'static>);

pub fn read(source: &Source, wanted: Option<&str>, sink: &mut Sink) -> Result<()> {
    let mut archive = Archive::open(source)?;
    archive.check_size()?;
    if archive.xml("META-INF/manifest.xml")?.find("encryption-data", |_| Some(()))?.is_some() {
        return Err(protected());
    }
    let (tabs, extents) = survey(&mut archive.xml("content.xml")?)?;
    let index = choose_sheet(&tabs, wanted, sink, |index| Ok(extents[index].0))?;
    sink.send(Message::LastRow(extents[index].1))?;

    let mut xml = archive.xml("content.xml")?;
    for passed in 0..=index {
        xml.find("table", |_| Some(()))?;
        read_rows(&mut xml, |rows, runs| {
            for row in rows.take_while(|_| passed == index) {
                for (columns, content) in runs {
                    columns.clone().try_for_each(|at| sink.cell(row, at as usize, content))?;
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// How a sheet is filled, and its last row.
type Extent = (Fill, u64);

/// Lists the sheets, and refuses what would be too large if written out.
fn survey(xml: &mut Xml) -> Result<(Vec<Tab>, Vec<Extent>)> {
    let (mut tabs, mut extents) = (Vec::new(), Vec::new());
    let (mut style, mut hidden_styles, mut unpacked) = (None, HashSet::new(), 0u64);
    loop {
        let tag = match xml.next()? {
            Event::Start(tag) => tag,
            Event::Eof => return Ok((tabs, extents)),
            _ => continue,
        };
        match tag.local_name().as_ref() {
            "style" => style = attribute(&tag, "name"),
            "table-properties" if attribute(&tag, "display").as_deref() == Some("false") => {
                hidden_styles.extend(style.take());
            }
            "table" => {
                let hidden =
                    attribute(&tag, "style-name").is_some_and(|s| hidden_styles.contains(&s));
                tabs.push(Tab {
                    name: attribute(&tag, "name").unwrap_or_default(),
                    visible: !hidden,
                });
                let mut extent = (Fill::Nothing, 0);
                read_rows(xml, |rows, runs| {
                    let width = runs.last().map_or(0, |(columns, _)| columns.end);
                    let bytes = runs.iter().map(size).fold(width, u64::saturating_add);
                    unpacked = unpacked.saturating_add(bytes.saturating_mul(rows.end - rows.start));
                    let cells: u64 =
                        runs.iter().map(|(columns, _)| columns.end - columns.start).sum();
                    extent =
                        (extent.0.max(if cells > 1 { Fill::Table } else { Fill::Lines }), rows.end);
                    check_size(unpacked)
                })?;
                extents.push(extent);
            }
            _ => {}
        }
    }
}

fn size((columns, content): &Run) -> u64 {
    (columns.end - columns.start).saturating_mul(content.text.len() as u64)
}

/// Hands over each range of equal rows that holds anything, up to the end of the sheet.
fn read_rows(
    xml: &mut Xml,
    mut accept: impl FnMut(Range<u64>, &[Run]) -> Result<()>,
) -> Result<()> {
    let (mut rows, mut columns, mut runs, mut row_bytes) = (0..0, 0..0, Vec::new(), 0);
    let advance = |last: &Range<u64>, tag: &BytesStart, name| {
        let count = attribute(tag, name).map_or(Ok(1), |count| count.parse::<u32>());
        count.map(|count| last.end..last.end + u64::from(count.max(1))).map_err(damaged)
    };
    loop {
        match xml.next()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "table-row" => {
                    (rows, columns) = (advance(&rows, &tag, "number-rows-repeated")?, 0..0);
                    (runs, row_bytes) = (Vec::new(), 0);
                }
                "table-cell" | "covered-table-cell" => {
                    columns = advance(&columns, &tag, "number-columns-repeated")?;
                    let tag = tag.into_owned();
                    let content = content(&tag, shown_text(xml)?)?;
                    if !content.is_empty() {
                        row_bytes += content.text.len();
                        check_row(rows.start + 1, columns.end, row_bytes)?;
                        runs.push((columns.clone(), content));
                    }
                }
                _ => {}
            },
            Event::End(tag) => match tag.local_name().as_ref() {
                "table-row" if !runs.is_empty() => accept(rows.clone(), &runs)?,
                "table" => return Ok(()),
                _ => {}
            },
            Event::Eof => return Err(damaged("a sheet has no end")),
            _ => {}
        }
    }
}

fn content(cell: &BytesStart, shown: String) -> Result<Content<'static>> {
    if attributes(cell, "value-type").any(|kind| kind == "error") {
        return Ok(Content::faulty(shown, ERROR_CELL));
    }
    let stored = |name| attribute(cell, name).ok_or_else(|| damaged("a cell has no value"));
    Ok(match attribute(cell, "value-type").as_deref() {
        Some("float" | "currency" | "percentage") => {
            let stored = stored("value")?;
            let number = value::exact(&stored, stored.trim().parse().map_err(damaged)?);
            Content::text(Shape::of_shown(&number, &shown).pad(number))
        }
        Some("date") => {
            let date = stored("date-value")?;
            match (date.strip_suffix("T00:00:00"), shown.contains(':')) {
                (Some(day), false) => Content::text(day.to_owned()),
                (None, true) if !date.contains('T') => Content::text(date + "T00:00:00"),
                _ => Content::text(date),
            }
        }
        Some("time") => {
            let time: jiff::SignedDuration = stored("time-value")?.parse().map_err(damaged)?;
            Content::text(value::clock(time.as_millis_f64().round() as i64))
        }
        Some("boolean") => Content::boolean(stored("boolean-value")?.eq_ignore_ascii_case("true")),
        _ => Content::text(attribute(cell, "string-value").unwrap_or(shown)),
    })
}

/// The paragraphs of the cell that has just begun, without its comment or drawings.
fn shown_text(xml: &mut Xml) -> Result<String> {
    let (mut text, mut depth, mut paragraphs, mut in_paragraph) = (String::new(), 0, 0, false);
    loop {
        match xml.next()? {
            Event::Start(tag) => {
                depth += 1;
                match tag.local_name().as_ref() {
                    "p" if depth == 1 => {
                        text.extend((paragraphs > 0).then_some('\n'));
                        (paragraphs, in_paragraph) = (paragraphs + 1, true);
                    }
                    "s" if in_paragraph => {
                        let count = attribute(&tag, "c").map_or(Ok(1), |count| count.parse());
                        let room = (DATA_BYTES + 1).saturating_sub(text.len());
                        text.push_str(&" ".repeat(room.min(count.map_err(damaged)?)));
                    }
                    "tab" if in_paragraph => text.push('\t'),
                    "line-break" if in_paragraph => text.push('\n'),
                    _ => {}
                }
            }
            Event::End(_) if depth == 0 => return Ok(text),
            Event::End(_) => {
                depth -= 1;
                in_paragraph &= depth > 0;
            }
            Event::Text(part) if in_paragraph => text.push_str(&part.xml10_content()),
            Event::CData(part) if in_paragraph => text.push_str(&part.xml10_content()),
            Event::GeneralRef(entity) if in_paragraph => {
                text.extend(entity.resolve_char_ref().map_err(damaged)?);
                text.push_str(resolve_xml_entity(entity.as_ref()).unwrap_or(""));
            }
            Event::Eof => return Err(damaged("a cell has no end")),
            _ => {}
        }
    }
}
