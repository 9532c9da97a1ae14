//! Fills an item's key, priority, tags, deferral and group from the columns chosen for them.

use std::borrow::Cow;

use botq_protocol::{NewItem, Refusal, limits};

use crate::deferral::Calendar;
use crate::row::{quote, quote_all};
use crate::{ImportOptions, Result, RowError};

/// What a row holds in a column.
pub enum Value<'a> {
    Text(Cow<'a, str>),
    /// A JSON array or object, as written.
    Nested(&'a str),
}

#[derive(Clone, Copy)]
enum Purpose {
    Key,
    Priority,
    Tags,
    Deferral,
    Group,
}

pub struct Mapping {
    /// With each column's position and name.
    purposes: Vec<(Purpose, usize, String)>,
    calendar: Calendar,
}

impl Mapping {
    pub fn new(columns: &[String], options: &ImportOptions) -> Result<Self> {
        let key = match (&options.key_column, options.no_key) {
            (Some(_), true) => {
                return Err(Refusal::invalid("give --key-column or --no-key, not both"));
            }
            (None, false) => Some(columns.first().ok_or_else(|| {
                Refusal::invalid("there is no field to take the key from; use --no-key")
            })?),
            (named, _) => named.as_ref(),
        };
        let wanted = [
            (Purpose::Key, "--key-column", key),
            (Purpose::Priority, "--priority-column", options.priority_column.as_ref()),
            (Purpose::Tags, "--tags-column", options.tags_column.as_ref()),
            (Purpose::Deferral, "--defer-column", options.defer_column.as_ref()),
            (Purpose::Group, "--group-column", options.group_column.as_ref()),
        ];
        let mut purposes = Vec::new();
        for (purpose, flag, name) in wanted {
            let Some(name) = name else { continue };
            let index = find_name(columns, name).ok_or_else(|| {
                let (name, all) = (quote(name), quote_all(columns));
                Refusal::invalid(format!("there is no column {name}; give {flag} one of {all}"))
            })?;
            purposes.push((purpose, index, columns[index].clone()));
        }
        Ok(Self { purposes, calendar: Calendar::new(options)? })
    }

    pub fn note(&self) -> Option<String> {
        self.calendar.note()
    }

    /// `value_of` is given a column's position and name.
    pub fn item<'a>(
        &self,
        row: u64,
        data: Vec<u8>,
        value_of: impl Fn(usize, &str) -> Value<'a>,
    ) -> Result<NewItem, Box<RowError>> {
        within("the row's data in bytes", data.len(), limits::DATA_BYTES)
            .map_err(|refusal| RowError::new(row, None, "", refusal.message))?;
        let mut item = NewItem { data: data.into(), ..NewItem::default() };
        for (purpose, index, column) in &self.purposes {
            let value = value_of(*index, column);
            self.fill(&mut item, *purpose, &value).map_err(|refusal| {
                let text = match &value {
                    Value::Text(text) => text.as_ref(),
                    Value::Nested(json) => json,
                };
                RowError::new(row, Some(column), text, refusal.message)
            })?;
        }
        Ok(item)
    }

    fn fill(&self, item: &mut NewItem, purpose: Purpose, value: &Value) -> Result<()> {
        let text = match (value, purpose) {
            (Value::Text(text), _) => text.trim(),
            (Value::Nested(json), Purpose::Tags) => {
                let tags: Vec<String> = serde_json::from_str(json)
                    .map_err(|_| Refusal::invalid("write tags as a text or a list of texts"))?;
                return set_tags(item, tags.iter().map(String::as_str));
            }
            (Value::Nested(_), _) => {
                return Err(Refusal::invalid(
                    "this must be a text or a number; change it, or name another field, \
                     as with --key-column",
                ));
            }
        };
        match purpose {
            Purpose::Key if text.is_empty() => {
                return Err(Refusal::invalid(
                    "the key is empty; fill it in, or use --key-column or --no-key",
                ));
            }
            _ if text.is_empty() => {}
            Purpose::Key => {
                within("the key's length in bytes", text.len(), limits::KEY_BYTES)?;
                item.key = Some(text.to_owned());
            }
            Purpose::Priority => {
                item.priority = text.parse().map_err(|_| {
                    let names = botq_protocol::Priority::ALL.iter().map(|&name| name.into());
                    let names: Vec<&str> = names.collect();
                    Refusal::invalid(format!("write a priority as one of {}", names.join(", ")))
                })?;
            }
            Purpose::Tags => set_tags(item, text.split([';', ',', '\n']))?,
            Purpose::Deferral => item.defer = Some(self.calendar.read(text)?),
            Purpose::Group => {
                within("the group's length in bytes", text.len(), limits::KEY_BYTES)?;
                item.flow.get_or_insert_default().group = Some(text.to_owned());
            }
        }
        Ok(())
    }
}

fn set_tags<'a>(item: &mut NewItem, tags: impl Iterator<Item = &'a str>) -> Result<()> {
    for tag in tags.map(str::trim).filter(|tag| !tag.is_empty()) {
        within("a tag's length in bytes", tag.len(), limits::TAG_BYTES)?;
        item.tags.push(tag.to_owned());
    }
    within("the number of tags", item.tags.len(), limits::TAGS_PER_ITEM)
}

fn within(what: &str, actual: usize, limit: usize) -> Result<()> {
    Refusal::check_limit(what, actual, limit)
        .map_err(|refusal| Refusal::new(refusal.code, refusal.message + "; make it smaller"))
}

/// The position of `wanted`, or else of the only name that differs from it just in case and spaces.
pub fn find_name(names: &[impl AsRef<str>], wanted: &str) -> Option<usize> {
    names.iter().position(|name| name.as_ref() == wanted).or_else(|| {
        let fold = |name: &str| name.split_whitespace().collect::<String>().to_lowercase();
        let wanted = fold(wanted);
        let mut alike = (0..names.len()).filter(|&index| fold(names[index].as_ref()) == wanted);
        alike.next().filter(|_| alike.next().is_none())
    })
}
