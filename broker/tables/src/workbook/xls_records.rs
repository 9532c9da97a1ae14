//! What calamine does not tell of an xls workbook: its number formats, and how large it becomes
//! once each cell has its own copy of a shared text. Record layouts are those of [MS-XLS].

use std::collections::HashMap;

use super::protected;
use super::value::Shape;
use crate::Result;
use crate::source::check_size;

const FORMULA: usize = 0x0006;
const END: usize = 0x000a;
const PASSWORD: usize = 0x002f;
const CONTINUE: usize = 0x003c;
const SHEET: usize = 0x0085;
const NUMBER_RUN: usize = 0x00bd;
const STYLE: usize = 0x00e0;
const SHARED_TEXTS: usize = 0x00fc;
const SHARED_TEXT_CELL: usize = 0x00fd;
const NUMBER: usize = 0x0203;
const SHORT_NUMBER: usize = 0x027e;
const FORMAT: usize = 0x041e;
const BEGIN: usize = 0x0809;
const EXCEL_97: usize = 0x0600;

pub struct Survey<'a> {
    stream: &'a [u8],
    /// Where each sheet starts.
    sheets: Vec<usize>,
    styles: Vec<Shape>,
}

impl<'a> Survey<'a> {
    pub fn new(stream: &'a [u8]) -> Result<Self> {
        let mut survey = Self { stream, sheets: Vec::new(), styles: Vec::new() };
        let (mut formats, mut styles, mut lengths) = (HashMap::new(), Vec::new(), Vec::new());
        let mut version = EXCEL_97;
        let mut globals = survey.records(0).peekable();
        while let Some((kind, body)) = globals.next() {
            match kind {
                PASSWORD => return Err(protected()),
                BEGIN => version = number::<2>(body, 0),
                SHEET => survey.sheets.push(number::<4>(body, 0)),
                STYLE => styles.push(number::<2>(body, 2)),
                FORMAT => _ = formats.insert(number::<2>(body, 0), format_shape(body, version)),
                SHARED_TEXTS => {
                    let more = std::iter::from_fn(|| globals.next_if(|next| next.0 == CONTINUE));
                    lengths = text_lengths(body.get(8..).unwrap_or(&[]), more.map(|next| next.1));
                }
                _ => {}
            }
        }
        let shape = |id| formats.get(&id).copied().unwrap_or_else(|| built_in(id));
        survey.styles = styles.into_iter().map(shape).collect();

        let mut unpacked = 0;
        for (kind, body) in survey.sheets.iter().flat_map(|&start| survey.records(start)) {
            let shared = (kind == SHARED_TEXT_CELL).then(|| lengths.get(number::<4>(body, 6)));
            unpacked += (4 + body.len() + shared.flatten().unwrap_or(&0)) as u64;
            check_size(unpacked)?;
        }
        Ok(survey)
    }

    /// The shapes of a sheet's numbers by row and column, but for the plain ones.
    pub fn shapes(&self, sheet: usize) -> HashMap<(usize, usize), Shape> {
        let mut shapes = HashMap::new();
        for (kind, body) in self.sheets.get(sheet).into_iter().flat_map(|&at| self.records(at)) {
            let count = match kind {
                NUMBER | SHORT_NUMBER | FORMULA => 1,
                NUMBER_RUN => body.len().saturating_sub(6) / 6,
                _ => 0,
            };
            for index in 0..count {
                let style = self.styles.get(number::<2>(body, 4 + 6 * index));
                if let Some(&shape) = style.filter(|&&shape| shape != Shape::default()) {
                    shapes.insert((number::<2>(body, 0), number::<2>(body, 2) + index), shape);
                }
            }
        }
        shapes
    }

    /// The kinds and bodies of the records of the section at `start`, with the charts inside it.
    fn records(&self, start: usize) -> impl Iterator<Item = (usize, &'a [u8])> + use<'a> {
        let (mut rest, mut depth) = (self.stream.get(start..).unwrap_or(&[]), 0);
        std::iter::from_fn(move || {
            let (head, tail) = rest.split_at_checked(4)?;
            let (kind, body);
            (kind, (body, rest)) =
                (number::<2>(head, 0), tail.split_at_checked(number::<2>(head, 2))?);
            depth += i32::from(kind == BEGIN) - i32::from(kind == END);
            (kind != END || depth > 0).then_some((kind, body))
        })
    }
}

/// The little-endian number of `BYTES` bytes at `at`, or 0 past the end.
fn number<const BYTES: usize>(body: &[u8], at: usize) -> usize {
    let bytes = body.get(at..at + BYTES).unwrap_or(&[]);
    bytes.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}

fn format_shape(body: &[u8], version: usize) -> Shape {
    let (start, wide) = if version == EXCEL_97 { (5, number::<1>(body, 4) & 1) } else { (3, 0) };
    let units = body.get(start..).unwrap_or(&[]).chunks(1 + wide);
    // Only ASCII has a meaning in a format code.
    let letter = |unit: &[u8]| if let [byte] | [byte, 0] = *unit { byte.into() } else { '¤' };
    Shape::of_code(&units.map(letter).collect::<String>())
}

fn built_in(id: usize) -> Shape {
    Shape::of_code(match id {
        2 | 4 | 7 | 8 | 39 | 40 | 43 | 44 => "0.00",
        22 => "m/d/yy h:mm",
        _ => "",
    })
}

/// The length of each shared text. A text can run on in the next record, in another width.
fn text_lengths<'a>(mut rest: &'a [u8], mut more: impl Iterator<Item = &'a [u8]>) -> Vec<usize> {
    let mut next_length = || {
        while rest.is_empty() {
            rest = more.next()?;
        }
        let (length, flags) = (number::<2>(rest, 0), number::<1>(rest, 2));
        let (runs, phonetic) = (flags >> 3 & 1, flags >> 2 & 1);
        let mut trailer =
            4 * runs * number::<2>(rest, 3) + phonetic * number::<4>(rest, 3 + 2 * runs);
        rest = rest.get(3 + 2 * runs + 4 * phonetic..)?;
        let (mut left, mut wide) = (length, flags & 1);
        while left << wide > rest.len() {
            left -= rest.len() >> wide;
            let (flags, tail) = more.next()?.split_first()?;
            (wide, rest) = (usize::from(flags & 1), tail);
        }
        trailer += left << wide;
        while trailer > rest.len() {
            trailer -= rest.len();
            rest = more.next()?;
        }
        rest = &rest[trailer..];
        Some(length)
    };
    std::iter::from_fn(&mut next_length).collect()
}
