//! Text files: CSV, TSV and JSON Lines.

mod delimited;
mod delimiter;
mod encoding;
mod json_lines;
mod stream;

use botq_protocol::Refusal;

use self::delimited::Delimited;
use self::json_lines::JsonLines;
use self::stream::Stream;
use crate::reader::Rows;
use crate::source::{self, Source};
use crate::table::Table;
use crate::{FileFormat, ImportOptions, Result, format_of_path};

pub fn open(
    source: Source,
    name: &str,
    options: &ImportOptions,
) -> Result<(FileFormat, Box<dyn Rows>)> {
    let encoding = encoding::choose(&source, options.encoding.as_deref())?;
    let stream = || Stream::new(&source, encoding);
    let head = source::head(stream()?.input)?;
    let text = String::from_utf8_lossy(&head);
    let start = text.trim_start();
    if start.is_empty() && source.bytes <= head.len() as u64 * 2 + 3 {
        return Err(Refusal::invalid("the file is empty; check that it was saved in full"));
    }
    let is_json = match options.format {
        Some(format) => format == FileFormat::Jsonl,
        None => is_json_lines(start, name)?,
    };
    if is_json {
        return Ok((FileFormat::Jsonl, Box::new(JsonLines::new(stream()?, stream()?, options)?)));
    }
    let declared = delimiter::declared(&text);
    let delimiter = match (&options.delimiter, declared, options.format) {
        (Some(given), ..) => delimiter::parse(given)?,
        (None, Some(declared), _) => declared,
        (None, None, Some(FileFormat::Tsv)) => b'\t',
        (None, None, _) => delimiter::detect(&head, name, options.header_row)?,
    };
    let mut stream = stream()?;
    if declared.is_some() {
        // Excel hides this line, so it has no row number.
        stream.read_line(&mut Vec::new())?;
    }
    let format = if delimiter == b'\t' { FileFormat::Tsv } else { FileFormat::Csv };
    Ok((format, Box::new(Table::new(Delimited::new(stream, delimiter), options)?)))
}

/// Tells JSON Lines from a table by how the text starts, and refuses what is neither.
fn is_json_lines(start: &str, name: &str) -> Result<bool> {
    let mut lines = start.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty());
    let (first, second) = (lines.next().unwrap_or(""), lines.next());
    let opens = |line: &str, bracket: char, inner: char| {
        line.strip_prefix(bracket).is_some_and(|rest| rest.trim_start().starts_with(inner))
    };
    let opening = first.get(..5).unwrap_or("").to_ascii_lowercase();
    let controls = start.bytes().filter(|byte| matches!(byte, 1..=8 | 14..=26)).count();
    let refusal = if first == "[" || first == "{" || (opens(first, '[', '{') && second.is_none()) {
        "this is one JSON document, not JSON Lines; put each item on a line of its own, \
         as `jq -c '.[]'` does"
    } else if first.starts_with("```") {
        "the file starts with a Markdown code fence; delete the lines of ```"
    } else if ["<?xml", "<html", "<!doc", "<tabl"].contains(&opening.as_str()) {
        "this is HTML or XML; open it in a spreadsheet and save it as xlsx or CSV"
    } else if opening == "%pdf-" || controls > 2 + start.len() / 20 {
        "this is not CSV, TSV, JSON Lines or a workbook; unpack it or save it as one of these, \
         or use --format csv if it is text"
    } else {
        let named = format_of_path(name) == Some(FileFormat::Jsonl);
        let is_value = serde_json::from_str::<serde::de::IgnoredAny>(first).is_ok();
        let has_object = [Some(first), second].into_iter().flatten().any(|l| opens(l, '{', '"'));
        return Ok(opens(first, '{', '"') || (named && (is_value || has_object)));
    };
    Err(Refusal::invalid(refusal))
}
