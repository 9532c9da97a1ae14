//! Prints a list as its pages arrive.

use anyhow::Result;
use serde::Serialize;

use crate::cli::output::{Output, note, print};
use crate::cli::table::Table;
use crate::cli::text::json_line;

/// What a list holds.
pub trait Row: Serialize {
    const HEADER: &[&str];

    fn cells(&self) -> Vec<String>;
}

/// The rows of one page, and the cursor of the next.
pub type Page<T> = (Vec<T>, Option<String>);

#[derive(clap::Args)]
pub struct Listing {
    /// Stop after this many [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
}

impl Listing {
    /// Follows the pages that `fetch` gives for a cursor and the number of rows still wanted.
    /// People are told `if_empty` when there are none.
    pub async fn print<T: Row>(
        &self,
        output: Output,
        if_empty: &str,
        fetch: impl AsyncFn(Option<String>, usize) -> Result<Page<T>>,
    ) -> Result<()> {
        self.print_as(output, if_empty, T::HEADER, T::cells, fetch).await
    }

    /// As [`print`](Self::print), where the columns depend on the command line.
    pub async fn print_as<T: Serialize>(
        &self,
        output: Output,
        if_empty: &str,
        header: &[&str],
        cells: impl Fn(&T) -> Vec<String>,
        fetch: impl AsyncFn(Option<String>, usize) -> Result<Page<T>>,
    ) -> Result<()> {
        let limit = self.limit.and_then(|limit| limit.try_into().ok()).unwrap_or(usize::MAX);
        let mut table = Table::new(header);
        let (mut cursor, mut printed) = (None, 0);
        loop {
            let (mut rows, next) = fetch(cursor, limit - printed).await?;
            rows.truncate(limit - printed);
            printed += rows.len();
            if output.json {
                print(&rows.iter().map(json_line).collect::<Result<String, _>>()?)?;
            } else if !rows.is_empty() {
                print(&table.page(rows.iter().map(&cells)))?;
            }
            cursor = next;
            if cursor.is_none() || printed == limit {
                break;
            }
        }
        if printed == 0 && !output.json {
            note(if_empty);
        }
        Ok(())
    }
}
