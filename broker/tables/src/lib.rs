//! Reads the files that people import and writes the files that they export.
//!
//! Everything here blocks. Trouble with a whole file is a [`Refusal`](botq_protocol::Refusal);
//! trouble with one row is that [`Row`]'s [`RowError`], and reading goes on.
//!
//! ```
//! use botq_tables::{ImportOptions, Reader};
//!
//! let file = "invoice;amount\n00123;2455,00\n";
//! for row in Reader::from_bytes(file, "march.csv", &ImportOptions::default())? {
//!     let item = row?.item?;
//!     assert_eq!(item.key.as_deref(), Some("00123"));
//!     assert_eq!(item.data, r#"{"invoice":"00123","amount":"2455,00"}"#);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod deferral;
mod fields;
mod formula;
mod header;
mod mapping;
mod panics;
mod reader;
mod row;
mod source;
mod table;
mod text;
mod workbook;
mod write;

pub use botq_protocol::admin::{DateOrder, DoubtfulRows, FileFormat, ImportOptions};
pub use fields::{DataColumns, beside, whole_cell};
pub use panics::is_panic_contained;
pub use reader::{Progress, Reader};
pub use row::{Cells, Row, RowError};
pub use source::unreadable;
pub use write::{Writer, append_csv_row, format_of_path, unwritable};

/// The largest file that is read, as unpacked.
pub const FILE_BYTES: u64 = botq_protocol::limits::FILE_BYTES;
/// The most columns in a table, which is also Excel's limit.
pub const COLUMNS: usize = 16_384;

type Result<T, E = botq_protocol::Refusal> = std::result::Result<T, E>;
