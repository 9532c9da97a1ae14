//! Chooses what separates the cells of a text table.

use std::cmp::Reverse;

use botq_protocol::Refusal;
use encoding_rs::UTF_8;

use super::delimited::Delimited;
use super::stream::Stream;
use crate::source::Source;
use crate::table::Records;
use crate::{FileFormat, Result, format_of_path};

/// Of equally good ones the first wins: commas turn up inside values far more often than tabs.
const CANDIDATES: [u8; 4] = *b"\t;,|";
const SAMPLE_ROWS: usize = 100;

pub fn parse(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err(Refusal::invalid(format!(
            "{text:?} cannot separate cells; give --delimiter one ASCII character, or tab"
        ))),
    }
}

/// The delimiter that a first line such as `sep=;` names.
pub fn declared(text: &str) -> Option<u8> {
    let line = text.split(['\r', '\n']).next()?.trim_matches('"');
    let (word, rest) = line.split_at_checked(4)?;
    let delimiter = parse(rest.get(..1)?).ok()?;
    let alone = rest.bytes().all(|byte| byte == delimiter || byte == b' ');
    (word.eq_ignore_ascii_case("sep=") && alone).then_some(delimiter)
}

/// The candidate that splits the first rows most evenly.
pub fn detect(head: &[u8], name: &str, header_row: Option<u64>) -> Result<u8> {
    let head = Source::from_input(std::io::Cursor::new(bytes::Bytes::copy_from_slice(head)))?;
    let mut fits = Vec::new();
    for candidate in CANDIDATES {
        let mut records = Delimited::new(Stream::new(&head, UTF_8)?, candidate);
        // The head may end in the middle of a quoted cell.
        let records = std::iter::from_fn(|| records.next_record().ok().flatten());
        let records = records.filter(|record| record.number >= header_row.unwrap_or(0));
        let widths: Vec<usize> = records.take(SAMPLE_ROWS).map(|row| row.cells.len()).collect();
        fits.extend(fit(&widths).map(|fit| (fit, candidate)));
    }
    let usual = if format_of_path(name) == Some(FileFormat::Tsv) { b'\t' } else { b',' };
    let best = fits.into_iter().min_by_key(|&(fit, _)| Reverse(fit));
    Ok(best.map_or(usual, |(_, candidate)| candidate))
}

/// How well rows of these widths make a table, if they do: higher is better.
fn fit(widths: &[usize]) -> Option<(usize, usize, usize)> {
    let start = widths.iter().position(|&width| width > 1)?;
    let split = widths.iter().filter(|&&width| width > 1).count();
    if start > 0 && (split < 2 || split * 2 <= widths.len() - start) {
        return None;
    }
    let even = widths.iter().filter(|&&width| width == widths[start]).count();
    // Only the real delimiter splits the header as well as the rows below it.
    let unbroken = widths.split(|&width| width == 1).map(<[usize]>::len).max()?;
    Some((unbroken, split, even))
}
