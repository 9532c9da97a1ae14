//! The filters of lists, counts, exports and bulk actions, as people type them.

use std::fmt;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::DateOrder;
use crate::Refusal;

macro_rules! filters {
    ($($(#[doc = $help:literal])* $field:ident $name:literal $value:literal,)*) => {
        /// All that is given must hold. The broker reads the texts, and refuses an empty one.
        ///
        /// It refuses an unknown name even under `#[serde(flatten)]`, so the struct around a
        /// flattened filter neither needs nor can have `deny_unknown_fields`.
        #[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
        pub struct Filter {
            $(
                $(#[doc = $help])*
                #[serde(rename = $name, skip_serializing_if = "Option::is_none")]
                pub $field: Option<String>,
            )*
            /// Whose days are meant, such as `Europe/Berlin` or `+01:00`. The broker's if absent.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub time_zone: Option<String>,
            /// How to read `09/03/2027`. The broker's setting if absent.
            #[serde(skip_serializing_if = "Option::is_none")]
            pub date_order: Option<DateOrder>,
        }

        impl Filter {
            /// Every filter.
            pub const FIELDS: &[FilterField] = &[
                $(FilterField { name: $name, value: $value, help: concat!($($help),*) },)*
            ];

            /// The name and text of each filter that is given.
            pub fn given(&self) -> impl Iterator<Item = (&'static str, &str)> {
                let all = [$(($name, &self.$field),)*];
                all.into_iter().filter_map(|(name, text)| Some((name, text.as_deref()?)))
            }

            fn field(&mut self, name: &str) -> Option<&mut Option<String>> {
                match name {
                    $($name => Some(&mut self.$field),)*
                    _ => None,
                }
            }
        }
    };
}

filters! {
    /// pending, deferred, locked, review, completed, failed, dropped or cancelled; commas mean "or"
    state "state" "STATE",
    /// The whole key, in its exact case
    key "key" "KEY",
    /// An item's id; commas mean "or"
    id "id" "ID",
    /// From highest to lowest; commas mean "or"
    priority "priority" "PRIORITY",
    /// A batch's number; commas mean "or"
    batch "batch" "BATCH",
    /// The id of the item that it follows up, succeeds or reprocesses, such as 7 or invoices/7
    parent "parent" "ID",
    /// The step that it is at, or ended at; commas mean "or"
    step "step" "STEP",
    /// The whole name of its group, in its exact case
    group "group" "GROUP",
    /// The source that added it
    source "source" "NAME",
    /// The Kafka topic that it came from
    topic "topic" "TOPIC",
    /// The partition of its Kafka record; commas mean "or"
    partition "partition" "N",
    /// The offset of its Kafka record, such as 120 or '>=100, <200'
    offset "offset" "BOUNDS",
    /// true or false: whether it was unfinished at its due time
    late "late" "BOOL",
    /// true or false: whether it is an original that has been reprocessed
    reprocessed "reprocessed" "BOOL",
    /// Of the completion, failure or review, such as warning, business or approval; commas mean "or"
    kind "kind" "KIND",
    /// Part of the key, in any case
    key_contains "key-contains" "TEXT",
    /// Part of the status, in any case
    status "status" "TEXT",
    /// Part of the name of the bot that holds it or last did, in any case
    bot "bot" "TEXT",
    /// Part of the last failure's reason, in any case
    reason "reason" "TEXT",
    /// Part of the data or result, in any case
    text "text" "TEXT",
    /// Parts of fields of the data, in any case, such as 'sum=12; customer.city=graz'
    data "data-has" "TERMS",
    /// Tags to have and to lack, such as 'urgent; -region:*'
    tags "tags" "TERMS",
    /// Attempts so far, such as 2 or '>2, <=5'
    attempt "attempt" "BOUNDS",
    /// Whole seconds of work, such as 90 or '>01:30, <1:00:00'
    worked "worked" "BOUNDS",
    /// When it was added, such as today, 2027-03-09, 'last 2 days' or '>2027-03-01, <today'
    added "added" "WHEN",
    /// When it was last locked
    started "started" "WHEN",
    /// When it was finished
    finished "finished" "WHEN",
    /// When its deferral ends, such as tomorrow or 'next 90 mins'
    deferred "deferred" "WHEN",
    /// Its due time, from which it is late
    due "due" "WHEN",
    /// Its expiry time, from which it is cancelled unworked
    expires "expires" "WHEN",
    /// A saved view, whose filters must hold too
    view "view" "NAME",
}

/// Describes one filter, for the interfaces that offer it.
#[derive(Debug, Clone, Copy)]
pub struct FilterField {
    pub name: &'static str,
    /// Stands for its value in a usage line.
    pub value: &'static str,
    pub help: &'static str,
}

impl Filter {
    /// Whether it lets every item pass.
    pub fn is_empty(&self) -> bool {
        self.given().next().is_none()
    }

    /// Gives a filter, `time_zone` or `date_order` by name, in which `-` and `_` are alike.
    pub fn set(&mut self, name: &str, text: Option<String>) -> Result<(), Refusal> {
        let was_given = match name.replace('_', "-").as_str() {
            "date-order" => {
                let order = text.map(|text| text.parse()).transpose();
                let order = order.map_err(|why: Refusal| why.at(name))?;
                std::mem::replace(&mut self.date_order, order).is_some()
            }
            "time-zone" => std::mem::replace(&mut self.time_zone, text).is_some(),
            other => {
                let field = self.field(other).ok_or_else(|| unknown(name))?;
                std::mem::replace(field, text).is_some()
            }
        };
        if was_given {
            return Err(Refusal::invalid(format!("{name} is given twice; give it once")));
        }
        Ok(())
    }

    /// This filter with one more, as in `Filter::default().with("state", "failed")?`.
    pub fn with(mut self, name: &str, text: impl Into<String>) -> Result<Self, Refusal> {
        self.set(name, Some(text.into())).map(|()| self)
    }
}

fn unknown(name: &str) -> Refusal {
    let names: Vec<_> = Filter::FIELDS.iter().map(|field| field.name).collect();
    Refusal::invalid(format!("unknown field `{name:.64}`; the filters are {}", names.join(", ")))
}

impl<'de> Deserialize<'de> for Filter {
    /// As a map and not a struct, because a flattened struct is never shown the unknown names.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

/// A known name. Checking it as it is read lets a parser point at its place.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Name(String);

impl TryFrom<String> for Name {
    type Error = Refusal;

    fn try_from(name: String) -> Result<Self, Refusal> {
        Filter::default().set(&name, None).map(|()| Self(name))
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Typed {
    Text(String),
    Number(u64),
    Flag(bool),
    Other(de::IgnoredAny),
}

impl<'de> Visitor<'de> for Filter {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("filters by name")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((Name(name), value)) = map.next_entry()? {
            let outcome = match value {
                None => {
                    Err(Refusal::invalid("it is null; give it a value, or leave it out").at(name))
                }
                Some(Typed::Text(text)) => self.set(&name, Some(text)),
                Some(Typed::Number(number)) => self.set(&name, Some(number.to_string())),
                Some(Typed::Flag(flag)) => self.set(&name, Some(flag.to_string())),
                Some(Typed::Other(_)) => Err(Refusal::invalid("give it once, as text").at(name)),
            };
            outcome.map_err(de::Error::custom)?;
        }
        Ok(self)
    }
}
