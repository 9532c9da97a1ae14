//! JSON Lines: each line is an item's data.

use std::collections::HashSet;

use botq_protocol::NewItem;
use botq_protocol::limits::DATA_BYTES;
use serde::de::IgnoredAny;

use super::stream::{Stream, UNDECODABLE};
use crate::fields::{self, Fields};
use crate::mapping::{Mapping, Value, find_name};
use crate::reader::Rows;
use crate::{COLUMNS, ImportOptions, Progress, Result, Row, RowError};

const SAMPLE_LINES: usize = 1000;

pub struct JsonLines {
    stream: Stream,
    columns: Vec<String>,
    mapping: Mapping,
    number: u64,
    line: Vec<u8>,
}

impl JsonLines {
    /// `preview` is a second stream of the same file.
    pub fn new(stream: Stream, preview: Stream, options: &ImportOptions) -> Result<Self> {
        let columns = find_columns(preview, options)?;
        let mapping = Mapping::new(&columns, options)?;
        Ok(Self { stream, columns, mapping, number: 0, line: Vec::new() })
    }

    fn item(&self, line: &str, decoded: bool) -> Result<NewItem, Box<RowError>> {
        let bad = |problem: &str| RowError::new(self.number, None, line, problem);
        if self.line.len() > DATA_BYTES {
            return Err(bad("the line is above the limit of 8 MiB; make it smaller"));
        }
        if !decoded {
            return Err(bad(UNDECODABLE));
        }
        let fields = if line.starts_with('{') {
            serde_json::from_str(line)
        } else {
            serde_json::from_str(line).map(|IgnoredAny| Fields::default())
        };
        let fields = fields.map_err(|error| {
            let cause = error.to_string().replace("line 1 column", "byte");
            bad(&format!("this is not JSON ({cause}); put one whole value on each line"))
        })?;
        self.mapping.item(self.number, line.into(), |_, name| match fields.get(name) {
            Some(json) if json.starts_with(['[', '{']) => Value::Nested(json),
            json => Value::Text(fields::cell(json.unwrap_or(""))),
        })
    }
}

/// Files that were joined keep a byte-order mark at each seam.
fn trim(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim_ascii()
}

/// The fields of the first lines, and of as many more as it takes to find those that options name.
fn find_columns(mut stream: Stream, options: &ImportOptions) -> Result<Vec<String>> {
    let ImportOptions {
        key_column, priority_column, tags_column, defer_column, group_column, ..
    } = options;
    let named = [key_column, priority_column, tags_column, defer_column, group_column];
    let mut missing: Vec<&String> = named.into_iter().flatten().collect();
    let (mut columns, mut seen) = (Vec::new(), HashSet::new());
    let (mut line, mut objects, mut bytes) = (Vec::new(), 0, 0);
    while (objects < SAMPLE_LINES || !missing.is_empty()) && stream.read_line(&mut line)? {
        let (text, _) = stream.text(&line);
        let Ok(fields) = serde_json::from_str::<Fields>(trim(&text)) else { continue };
        objects += 1;
        for name in fields.names() {
            if seen.contains(name) {
                continue;
            }
            let wanted = missing.extract_if(.., |wanted| find_name(&[name], wanted).is_some());
            if wanted.count() > 0 || (columns.len() < COLUMNS && bytes < DATA_BYTES) {
                bytes += name.len();
                seen.insert(name.to_owned());
                columns.push(name.to_owned());
            }
        }
    }
    Ok(columns)
}

impl Rows for JsonLines {
    fn next_row(&mut self) -> Result<Option<Row>> {
        while self.stream.read_line(&mut self.line)? {
            self.number += 1;
            let (text, decoded) = self.stream.text(&self.line);
            let line = trim(&text);
            if !line.is_empty() || self.line.len() > DATA_BYTES {
                let (item, cells) = (self.item(line, decoded), [line].into_iter().collect());
                return Ok(Some(Row { number: self.number, item, cells }));
            }
        }
        Ok(None)
    }

    fn columns(&self) -> &[String] {
        &self.columns
    }

    fn progress(&self) -> Progress {
        self.stream.progress()
    }

    fn notes(&self) -> Vec<String> {
        self.stream.notes().into_iter().chain(self.mapping.note()).collect()
    }
}
