//! Prints the items of a file: `cargo run -p botq-tables --example read -- FILE [OPTIONS]`, where
//! the options are JSON, such as `{"key_column": "invoice"}`.

use std::error::Error;
use std::io::{BufWriter, Write, stdout};
use std::process::ExitCode;

use botq_protocol::NewItem;
use botq_tables::Reader;

fn main() -> ExitCode {
    print_items().unwrap_or_else(|error| {
        eprintln!("{error}");
        ExitCode::FAILURE
    })
}

fn print_items() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("usage: read FILE [OPTIONS]")?;
    let options = serde_json::from_str(arguments.next().as_deref().unwrap_or("{}"))?;
    let mut reader = Reader::open(&path, &path, &options)?;
    let (mut output, mut status) = (BufWriter::new(stdout().lock()), ExitCode::SUCCESS);
    for row in &mut reader {
        match row?.item {
            Ok(NewItem { key, priority, tags, defer, data, .. }) => {
                let defer = defer.map_or("-".to_owned(), |when| when.to_string());
                let (key, data) = (key.unwrap_or_default(), String::from_utf8_lossy(&data));
                writeln!(output, "{key:?} {priority} {tags:?} {defer} {data}")?;
            }
            Err(error) => {
                eprintln!("{error}");
                status = ExitCode::FAILURE;
            }
        }
    }
    output.flush()?;
    reader.notes().iter().for_each(|note| eprintln!("note: {note}"));
    Ok(status)
}
