//! How a file is read when it is imported.

crate::names! {
    pub enum FileFormat { Csv, Tsv, Jsonl, Xlsx, Xls, Ods }

    /// What to do with rows that may not belong to the table.
    pub enum DoubtfulRows { Include, Ignore }

    /// How to read a date such as `09/03/2027`.
    pub enum DateOrder { Dmy, Mdy }
}

super::arguments! {
    /// Each field is the flag of the same name. What is absent is found from the file's content.
    #[derive(PartialEq, Eq)]
    #[serde(default)]
    pub struct ImportOptions {
        pub format: Option<FileFormat>,
        /// The first column if absent.
        pub key_column: Option<String>,
        pub no_key: bool,
        pub priority_column: Option<String>,
        pub tags_column: Option<String>,
        pub defer_column: Option<String>,
        pub group_column: Option<String>,
        /// A sheet's name, or its position from 1.
        pub sheet: Option<String>,
        /// The row that names the columns, from 1, or 0 if none does.
        pub header_row: Option<u64>,
        /// One character, or `tab`.
        pub delimiter: Option<String>,
        /// A name such as `utf-8` or `windows-1252`.
        pub encoding: Option<String>,
        /// A workbook's data below three empty rows. It stops the import if this is absent.
        pub below_gap: Option<DoubtfulRows>,
        /// A last row that is labelled as a total. It is a bad row if this is absent.
        pub totals_row: Option<DoubtfulRows>,
        /// For the deferral column. If absent, a date that reads two ways is a bad row.
        pub date_order: Option<DateOrder>,
        /// For the deferral column, such as `Europe/Berlin`. The reading machine's if absent.
        pub time_zone: Option<String>,
    }
}

impl ImportOptions {
    /// Whether the first column is the key for want of a choice.
    pub fn has_default_key(&self) -> bool {
        self.key_column.is_none() && !self.no_key
    }

    /// The bytes of its texts.
    pub fn size(&self) -> usize {
        let columns =
            [&self.key_column, &self.priority_column, &self.tags_column, &self.defer_column];
        let others =
            [&self.group_column, &self.sheet, &self.delimiter, &self.encoding, &self.time_zone];
        columns.into_iter().chain(others).flatten().map(String::len).sum()
    }
}
