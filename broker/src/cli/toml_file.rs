//! Reading a TOML file, with errors that give the line and column.

use std::fmt::Display;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::de::DeserializeOwned;

use super::exit::Exit;

/// Far above any configuration, and below a data file that was named by mistake.
const MOST_BYTES: u64 = 16 * 1024 * 1024;

pub struct TomlFile {
    path: PathBuf,
    text: String,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self> {
        let (name, mut bytes) = (path.display(), Vec::new());
        let read = |file| std::io::copy(&mut std::io::Read::take(file, MOST_BYTES + 1), &mut bytes);
        let size = std::fs::File::open(path).and_then(read).map_err(|error| {
            let is_missing = error.kind() == ErrorKind::NotFound;
            let exit = if is_missing { Exit::NotFound } else { Exit::Failed };
            exit.because(format!("cannot read {name}: {error}"))
        })?;
        if size > MOST_BYTES {
            bail!(Exit::Invalid.because(format!("{name} is above 16 MiB; is it the right file?")));
        }
        // A byte-order mark is dropped, and can name UTF-16.
        let (text, _, has_errors) = encoding_rs::UTF_8.decode(&bytes);
        let file = Self { path: path.into(), text: text.into_owned() };
        match file.text.find(char::REPLACEMENT_CHARACTER).filter(|_| has_errors) {
            Some(offset) => Err(file.error(offset, "this is not UTF-8; save the file as UTF-8")),
            None => Ok(file),
        }
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text)
            .map_err(|error| self.error(error.span().unwrap_or_default().start, error.message()))
    }

    /// Points at the byte `offset`.
    pub fn error(&self, offset: usize, why: impl Display) -> anyhow::Error {
        let before = &self.text[..self.text.floor_char_boundary(offset)];
        let line = 1 + before.matches('\n').count();
        let column = 1 + before.chars().rev().take_while(|&letter| letter != '\n').count();
        let message = format!("{}, line {line}, column {column}: {why}", self.path.display());
        Exit::Invalid.because(message).into()
    }
}
