//! The flags that say how a file is read.

use botq_protocol::admin::{DateOrder, DoubtfulRows, FileFormat, ImportOptions};

/// Declares the flags, each named as its field of [`ImportOptions`].
macro_rules! flags {
    ($($(#[$meta:meta])* $name:ident: $type:ident $(<$inner:ty>)?,)*) => {
        #[derive(Clone, clap::Args)]
        #[command(next_help_heading = "Reading the file")]
        pub struct ImportFlags { $($(#[$meta])* $name: $type $(<$inner>)?,)* }

        impl From<ImportFlags> for ImportOptions {
            fn from(flags: ImportFlags) -> Self {
                Self { $($name: flags.$name,)* }
            }
        }
    };
}

flags! {
    /// The column that holds the key [default: the first]
    #[arg(long, value_name = "NAME", conflicts_with = "no_key")]
    key_column: Option<String>,
    /// Give the items no key
    #[arg(long)]
    no_key: bool,
    /// The column that holds the priority
    #[arg(long, value_name = "NAME")]
    priority_column: Option<String>,
    /// The column that holds the tags
    #[arg(long, value_name = "NAME")]
    tags_column: Option<String>,
    /// The column that says until when an item is held back
    #[arg(long, value_name = "NAME")]
    defer_column: Option<String>,
    /// The column that holds the group, whose items run one at a time in the file's order
    #[arg(long, value_name = "NAME")]
    group_column: Option<String>,
    /// dmy or mdy, for slashed dates in the deferral column
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// For the deferral column, such as Europe/Berlin [default: yours]
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// csv, tsv, jsonl, xlsx, xls or ods [default: found from the content]
    #[arg(long)]
    format: Option<FileFormat>,
    /// One character, or `tab`
    #[arg(long)]
    delimiter: Option<String>,
    /// Such as utf-8 or windows-1252
    #[arg(long)]
    encoding: Option<String>,
    /// A sheet's name, or its position from 1
    #[arg(long)]
    sheet: Option<String>,
    /// The row that names the columns, or 0 if none does
    #[arg(long, value_name = "N")]
    header_row: Option<u64>,
    /// What to do with a workbook's data below three empty rows
    #[arg(long, value_name = "include|ignore")]
    below_gap: Option<DoubtfulRows>,
    /// What to do with a last row that is labelled as a total
    #[arg(long, value_name = "include|ignore")]
    totals_row: Option<DoubtfulRows>,
}
