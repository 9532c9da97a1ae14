//! A rule's test of one field or detail of an event, in the language of filters.

use std::ops::Range;

use botq_engine::{TagFilter, parse_bounds};
use botq_protocol::admin::Event;
use botq_protocol::{Refusal, Span};
use serde_json::Value;

use super::template::field;
use crate::service::check_name;
use crate::service::events::plain;

pub struct Condition {
    pub name: String,
    test: Test,
}

enum Test {
    /// In thousandths, so that a span compares with a number of seconds.
    Within(Range<i64>),
    AnyOf(Vec<TagFilter>),
    /// Plain names of queues. Only those queues then need to write the event.
    Queues(Vec<String>),
}

impl Condition {
    pub fn new(name: &str, value: &Value) -> Result<Self, Refusal> {
        let text = plain(value);
        if value.is_array() || value.is_object() {
            return Err(Refusal::invalid("give one text, in which commas mean \"or\"").at(name));
        }
        let names = || text.split(',').map(str::trim);
        let test = if name == "queue" && names().all(|name| check_name("queue", name).is_ok()) {
            Test::Queues(names().map(Into::into).collect())
        } else if value.is_number() || text.trim().starts_with(['<', '>', '=', '≤', '≥']) {
            Test::Within(parse_bounds(name, &text, thousandths)?)
        } else {
            let choices = text.split(',').map(|choice| match choice.parse::<TagFilter>()? {
                terms if terms.is_empty() => Err(Refusal::invalid(
                    "a value is missing; \"*\" asks for any, and \"-*\" for none",
                )),
                terms => Ok(terms),
            });
            Test::AnyOf(choices.collect::<Result<_, _>>().map_err(|why| why.at(name))?)
        };
        Ok(Self { name: name.into(), test })
    }

    pub fn holds(&self, event: &Event) -> bool {
        match field(event, &self.name).as_ref() {
            Value::Array(values) => self.holds_for(values.iter().map(plain).collect()),
            value => self.holds_for(vec![plain(value)]),
        }
    }

    /// The only queues for which it can hold, if there are such.
    pub fn queues(&self) -> Option<&[String]> {
        if let Test::Queues(names) = &self.test { Some(names) } else { None }
    }

    /// An empty text counts as none.
    fn holds_for(&self, mut texts: Vec<String>) -> bool {
        texts.retain(|text| !text.is_empty());
        match &self.test {
            Test::Within(range) => {
                texts.iter().any(|text| thousandths(text).is_ok_and(|size| range.contains(&size)))
            }
            Test::Queues(names) => texts.iter().any(|text| names.contains(text)),
            Test::AnyOf(choices) => choices.iter().any(|terms| terms.matches(&texts)),
        }
    }
}

fn thousandths(text: &str) -> Result<i64, Refusal> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
    let number = number.or_else(|| text.parse().map(Span::as_seconds).ok()).ok_or_else(|| {
        Refusal::invalid(format!("\"{text:.40}\" is neither a number nor a span such as 5m"))
    })?;
    Ok(((number * 1000.0).round() as i64).min(i64::MAX - 1))
}
