//! A source's decoding and filter. New records and reprocessings both go through it.

use std::borrow::Cow;

use botq_protocol::admin::{SourceDefinition, SourceFormat};
use botq_protocol::{Headers, NewItem, Refusal, json, limits};
use bytes::Bytes;

use super::Lacks;
use crate::fold_case;
use crate::queue::check;
use crate::tag_filter::Pattern;

/// Before a key or header that is not text.
const BASE64: &str = "base64:";

/// A record as Kafka has it.
pub struct RawRecord {
    pub partition: u32,
    pub offset: u64,
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(Bytes, Option<Bytes>)>,
}

#[derive(Debug)]
pub enum Decoded {
    Fit(NewItem),
    /// It is to be a failed item, for this reason.
    Unfit(NewItem, String, Lacks),
    /// By the term with this number.
    PassedOver(u8),
}

pub(crate) enum Objection {
    Undecodable(String),
    Term(u8),
}

#[derive(Debug)]
pub struct Sieve {
    topic: String,
    format: SourceFormat,
    record_header: Option<String>,
    terms: Vec<Term>,
}

#[derive(Debug)]
struct Term {
    number: u8,
    place: Place,
    is_wanted: bool,
    patterns: Vec<Pattern>,
}

#[derive(Debug)]
enum Place {
    Key,
    Header(String),
    Data,
    Field(String),
}

impl Sieve {
    pub fn new(source: &SourceDefinition) -> Result<Self, Refusal> {
        let terms = source.filter.as_deref().map(|filter| terms(filter, source.format));
        Ok(Self {
            topic: source.topic.clone(),
            format: source.format,
            record_header: source.record_header.clone(),
            terms: terms.transpose().map_err(|why| why.at("filter"))?.unwrap_or_default(),
        })
    }

    pub fn decode(&self, record: RawRecord) -> Decoded {
        let RawRecord { partition, offset, key, value, headers } = record;
        let tombstone = || Bytes::from(if self.format == SourceFormat::Json { "null" } else { "" });
        let header = |(name, value): &(Bytes, Option<Bytes>)| {
            (as_text(name), as_text(value.as_deref().unwrap_or_default()))
        };
        let mut item = NewItem {
            key: key.filter(|key| !key.is_empty()).map(|key| as_text(&key)),
            data: value.unwrap_or_else(tombstone),
            headers: headers.iter().map(header).collect(),
            ..NewItem::default()
        };
        let mut reasons = match self.judge(&item) {
            Ok(()) => Vec::new(),
            Err(Objection::Undecodable(why)) => vec![why],
            Err(Objection::Term(number)) => return Decoded::PassedOver(number),
        };
        if let Some(name) = &self.record_header {
            item.headers.push((name.clone(), format!("{}/{partition}/{offset}", self.topic)));
        }
        let mut is_past = |checked: Result<(), Refusal>| {
            checked.map_err(|why| reasons.push(format!("{why}, so that part is not kept"))).is_err()
        };
        let lacks = Lacks {
            key: is_past(item.key.as_deref().map_or(Ok(()), check::key)),
            data: is_past(check::data(&item.data)),
            headers: is_past(check::headers(&item.headers)),
        };
        if reasons.is_empty() {
            return Decoded::Fit(item);
        }
        item.key.take_if(|_| lacks.key);
        item.data = if lacks.data { Bytes::new() } else { item.data };
        item.headers = if lacks.headers { Headers::new() } else { item.headers };
        Decoded::Unfit(item, reasons.join("; "), lacks)
    }

    /// Keys and headers come first, so that they can keep out records of another format.
    pub(crate) fn judge(&self, item: &NewItem) -> Result<(), Objection> {
        let apply = |of_data: bool| {
            let mut terms = self.terms.iter().filter(|term| term.reads_data() == of_data);
            terms
                .find(|term| !term.holds(item))
                .map_or(Ok(()), |it| Err(Objection::Term(it.number)))
        };
        apply(false)?;
        check_format(self.format, &item.data).map_err(Objection::Undecodable)?;
        apply(true)
    }
}

fn check_format(format: SourceFormat, data: &[u8]) -> Result<(), String> {
    if format == SourceFormat::Bytes {
        return Ok(());
    }
    let text = str::from_utf8(data).map_err(|why| format!("the value is not UTF-8: {why}"))?;
    if format == SourceFormat::Text {
        return Ok(());
    }
    match serde_json::from_str::<serde::de::IgnoredAny>(text) {
        Ok(_) => Ok(()),
        Err(_) if text.starts_with('\u{feff}') => {
            Err("the value is not JSON: it starts with a byte-order mark".into())
        }
        Err(why) => Err(format!("the value is not JSON: {why}")),
    }
}

/// Text that starts as the encoded form does is encoded too, so that the bytes can always be told.
fn as_text(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(text) if !text.starts_with(BASE64) => text.into(),
        _ => format!("{BASE64}{}", json::base64(bytes)),
    }
}

fn terms(filter: &str, format: SourceFormat) -> Result<Vec<Term>, Refusal> {
    Refusal::check_limit("its size in bytes", filter.len(), limits::SOURCE_FILTER_BYTES)?;
    let texts: Vec<_> = filter.split(';').map(str::trim).filter(|term| !term.is_empty()).collect();
    Refusal::check_limit("the number of terms", texts.len(), limits::TAGS_PER_ITEM)?;
    if texts.is_empty() {
        return Err(Refusal::invalid("it has no terms; give one, or leave it out"));
    }
    let read = |(text, number)| {
        Term::read(text, number, format)
            .map_err(|why| Refusal::invalid(format!("term {number}, {text:?}: {why}")))
    };
    texts.into_iter().zip(1..).map(read).collect()
}

impl Term {
    fn read(text: &str, number: u8, format: SourceFormat) -> Result<Self, &'static str> {
        let (place, patterns) =
            text.split_once('=').ok_or("write it as PLACE=TEXT or PLACE!=TEXT")?;
        if patterns.starts_with('=') {
            return Err("write one `=`; if the text starts with one, put `?` in its place");
        }
        let (place, is_wanted) = place.strip_suffix('!').map_or((place, true), |it| (it, false));
        let (kind, name) = place.trim().split_once('.').unwrap_or((place.trim(), ""));
        let place = match (&*kind.to_ascii_lowercase(), name.is_empty()) {
            ("key", true) => Place::Key,
            ("header", false) => Place::Header(name.into()),
            ("data", true) => Place::Data,
            ("data", false) if format == SourceFormat::Json => Place::Field(name.into()),
            ("data", false) => return Err("only the format json has fields"),
            _ => return Err("the place is key, header.NAME, data or data.FIELD"),
        };
        let pattern = |text: &str| {
            let is_quoted = |mark| text.len() > 1 && text.starts_with(mark) && text.ends_with(mark);
            match !matches!(place, Place::Data) && (is_quoted('"') || is_quoted('\'')) {
                true => {
                    Err("write the text without quotes; if it has some, put `?` in their place")
                }
                false => Ok(Pattern::new(&fold_case(text))),
            }
        };
        let patterns = patterns.split('|').map(str::trim).map(pattern).collect::<Result<_, _>>()?;
        Ok(Self { number, place, is_wanted, patterns })
    }

    fn reads_data(&self) -> bool {
        matches!(self.place, Place::Data | Place::Field(_))
    }

    fn holds(&self, item: &NewItem) -> bool {
        let matches = |text: &str| {
            let folded = fold_case(text);
            self.patterns.iter().any(|pattern| pattern.matches(&folded))
        };
        let data = || String::from_utf8_lossy(&item.data);
        let is_found = match &self.place {
            Place::Key => item.key.as_deref().is_some_and(matches),
            Place::Header(wanted) => (item.headers.iter())
                .any(|(name, value)| name.eq_ignore_ascii_case(wanted) && matches(value)),
            Place::Data => matches(&data()),
            Place::Field(path) => json::field(&data(), path).is_some_and(|value| {
                matches(&serde_json::from_str::<String>(value).map_or(Cow::from(value), Cow::from))
            }),
        };
        is_found == self.is_wanted
    }
}
