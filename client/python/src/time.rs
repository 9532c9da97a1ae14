//! Spans and times, from text or from the types of `datetime`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use botq_client::{Refusal, Time};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDateTime, PyDelta, PyString};

use crate::error::OrRaise;

pub struct Span(pub botq_client::Span);
pub struct When(pub botq_client::When);

impl FromPyObject<'_, '_> for Span {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(text) = value.cast::<PyString>() {
            text.to_str()?.parse().map(Self).or_raise()
        } else if value.is_instance_of::<PyDelta>() {
            Ok(Self(value.extract::<Duration>()?.into()))
        } else {
            let message = format!("{} is not a span; write \"30s\" or a timedelta", value.repr()?);
            Err(PyTypeError::new_err(message))
        }
    }
}

impl FromPyObject<'_, '_> for When {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(text) = value.cast::<PyString>() {
            text.to_str()?.parse().map(Self).or_raise()
        } else if !value.is_instance_of::<PyDateTime>() {
            Ok(Self(value.extract::<Span>()?.0.into()))
        } else if value.call_method0("utcoffset")?.is_none() {
            let message = "the datetime has no time zone; for local time, add .astimezone()";
            Err(Refusal::invalid(message)).or_raise()
        } else {
            Ok(Self(value.extract::<SystemTime>()?.into()))
        }
    }
}

/// Reaches Python as a `datetime` in UTC.
pub fn moment(time: Time) -> SystemTime {
    UNIX_EPOCH + Duration::from(time.since(Time(0)))
}

/// A span as operations take it.
#[pyfunction]
#[pyo3(signature = (span))]
pub fn span_text(span: Option<Span>) -> Option<String> {
    span.map(|span| span.0.to_string())
}
