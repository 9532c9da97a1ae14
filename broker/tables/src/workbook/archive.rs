//! The zip archive around xlsx and ods, and the XML inside it.

use std::io::{self, BufRead, BufReader, Read};

use botq_protocol::Refusal;
use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event};
use zip::ZipArchive;

use super::damaged;
use crate::source::{Input, Source, check_size};
use crate::{FileFormat, Result};

pub struct Archive(ZipArchive<Box<dyn Input>>);

pub fn recognise(source: &Source) -> Result<FileFormat> {
    let archive = Archive::open(source)?;
    if archive.find("workbook.xml").is_some() {
        Ok(FileFormat::Xlsx)
    } else if archive.find("META-INF/manifest.xml").is_some() {
        Ok(FileFormat::Ods)
    } else {
        Err(Refusal::invalid(
            "this is a zip archive, but not an xlsx or ods workbook; \
             unpack it, or save it as xlsx or CSV",
        ))
    }
}

impl Archive {
    pub fn open(source: &Source) -> Result<Self> {
        ZipArchive::new(source.open()?).map(Self).map_err(damaged)
    }

    /// Holds the declared sizes against the limit, and then the parts against the declared sizes.
    pub fn check_size(&mut self) -> Result<()> {
        let mut total = 0u64;
        for index in 0..self.0.len() {
            total = total.saturating_add(self.0.by_index_raw(index).map_err(damaged)?.size());
        }
        check_size(total)?;
        for index in 0..self.0.len() {
            let part = self.0.by_index(index).map_err(damaged)?;
            let declared = part.size();
            if io::copy(&mut part.take(declared + 1), &mut io::sink()).map_err(damaged)? > declared
            {
                return Err(damaged("a part is larger than it declares"));
            }
        }
        Ok(())
    }

    /// The least nested part whose path ends with `name`. Programs differ in case and slashes.
    fn find(&self, name: &str) -> Option<usize> {
        let normal = |path: &str| format!("/{}", path.replace('\\', "/").to_ascii_lowercase());
        let ending = normal(name.trim_start_matches('/'));
        let paths = self.0.file_names_raw().map(|path| normal(&String::from_utf8_lossy(path)));
        let found = paths.enumerate().filter(|(_, path)| path.ends_with(&ending));
        found.min_by_key(|(_, path)| path.len()).map(|(index, _)| index)
    }

    pub fn xml(&mut self, name: &str) -> Result<Xml<'_>> {
        let index = self.find(name).ok_or_else(|| damaged(format_args!("{name} is missing")))?;
        let part = BufReader::new(self.0.by_index(index).map_err(damaged)?);
        let mut reader = quick_xml::Reader::from_reader(Box::new(part) as Box<dyn BufRead>);
        reader.config_mut().expand_empty_elements = true;
        Ok(Xml { reader, buffer: Vec::new() })
    }
}

pub struct Xml<'a> {
    reader: quick_xml::Reader<Box<dyn BufRead + 'a>>,
    buffer: Vec<u8>,
}

impl Xml<'_> {
    pub fn next(&mut self) -> Result<Event<'_>> {
        self.buffer.clear();
        self.reader.read_event_into(&mut self.buffer).map_err(damaged)
    }

    /// Goes to the next element called `name`, whatever its prefix, that `accept` has a use for.
    pub fn find<T>(
        &mut self,
        name: &str,
        mut accept: impl FnMut(&BytesStart) -> Option<T>,
    ) -> Result<Option<T>> {
        loop {
            match self.next()? {
                Event::Start(tag) if tag.local_name().as_ref() == name => {
                    if let Some(found) = accept(&tag) {
                        return Ok(Some(found));
                    }
                }
                Event::Eof => return Ok(None),
                _ => {}
            }
        }
    }
}

/// The values of the attributes called `name`, whatever their prefix.
pub fn attributes(tag: &BytesStart, name: &str) -> impl Iterator<Item = String> {
    let mut all = tag.attributes();
    all.with_checks(false);
    all.map_while(Result::ok)
        .filter(move |attribute| attribute.key.local_name().as_ref() == name)
        .filter_map(|found| {
            Some(found.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
        })
}

pub fn attribute(tag: &BytesStart, name: &str) -> Option<String> {
    attributes(tag, name).next()
}
