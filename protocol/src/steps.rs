//! The settings for steps, sampling and flow control that are more than a number.

use std::fmt;
use std::str::FromStr;

use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Priority, Refusal, Span, limits};

crate::names! {
    /// What becomes of an item whose approval nobody has answered in time.
    pub enum OnApprovalTimeout { Fail, Drop }
}

/// One of a queue's ordered steps. What is absent is as the queue's settings say.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Step {
    pub name: String,
    /// In place of the item's own, while it is at this step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<Priority>,
    /// For locks that name none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Span>,
    /// Each step counts its attempts from 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempts: Option<u32>,
    /// If false, a lost lock, a system failure or an unlock sends the item to review.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeatable: Option<bool>,
    /// The step never goes to the bot that did the step before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub four_eyes: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_timeout: Option<Span>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_approval_timeout: Option<OnApprovalTimeout>,
}

/// A part of the whole, in millionths. Written as `5%` or `0.25%`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Share(pub u32);

/// So many in any span of that length. Written as `100/1m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rate {
    pub count: u32,
    pub per: Span,
}

impl Step {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(crate) fn check(&self, earlier: &[Self]) -> Result<(), Refusal> {
        crate::label::check_word("step name", &self.name)?;
        Refusal::check_limit("the lease", self.lease.unwrap_or_default(), limits::LEASE)?;
        let spans = [self.lease, self.approval_timeout];
        let trouble = if earlier.iter().any(|other| other.name == self.name) {
            "an earlier step has that name"
        } else if self.four_eyes && earlier.is_empty() {
            "four_eyes needs a step before this one"
        } else if self.attempts == Some(0) || spans.contains(&Some(Span::ZERO)) {
            "attempts, lease and approval_timeout must be above zero"
        } else {
            return Ok(());
        };
        Err(Refusal::invalid(trouble))
    }
}

/// Reads steps, each given in full or by its name alone.
pub(crate) fn listed<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Step>, D::Error> {
    Ok(Vec::<Listed>::deserialize(input)?.into_iter().map(|listed| listed.0).collect())
}

/// Not an untagged enum, which could not name a wrong field.
#[derive(Default)]
struct Listed(Step);

impl<'de> Deserialize<'de> for Listed {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Listed {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a step's name, or its name and settings")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self, E> {
        Ok(Self(Step::new(name)))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self, A::Error> {
        Step::deserialize(MapAccessDeserializer::new(fields)).map(Self)
    }
}

impl Share {
    pub const WHOLE: u32 = 1_000_000;
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}%", f64::from(self.0) / 10_000.0)
    }
}

impl FromStr for Share {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let percent = text.trim().strip_suffix('%').and_then(|it| it.trim().parse::<f64>().ok());
        let percent = percent.filter(|&it| it == 0.0 || (0.0001..=100.0).contains(&it));
        percent.map(|percent| Self((percent * 10_000.0).round() as u32)).ok_or_else(|| {
            Refusal::invalid(format!("{text:?} is not a share from 0.0001% to 100%, such as 5%"))
        })
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.count, self.per)
    }
}

impl FromStr for Rate {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let rate = || {
            let (count, per) = text.split_once('/')?;
            let per = per.parse().or_else(|_| format!("1{}", per.trim()).parse()).ok()?;
            Some(Self { count: count.trim().parse().ok()?, per })
        };
        rate().filter(|rate| rate.count > 0 && rate.per > Span::ZERO).ok_or_else(|| {
            Refusal::invalid(format!("{text:?} is not a rate above zero, such as 100/1m or 5/s"))
        })
    }
}

macro_rules! as_text {
    ($($name:ident)*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                // So that a bare number is refused with the form that is wanted.
                match serde_json::Value::deserialize(deserializer)? {
                    serde_json::Value::String(text) => text.parse(),
                    other => other.to_string().parse(),
                }
                .map_err(serde::de::Error::custom)
            }
        }
    )*};
}

as_text!(Share Rate);
