//! Data and results: bytes as they are, and anything else as JSON.
//!
//! Python's own encoder cannot write a `Decimal` as a number.

use std::cell::Cell;

use botq_client::Bytes;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{
    PyBool, PyByteArray, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType,
};
use serde::ser::{Error, Serialize, Serializer};
use serde_json::value::RawValue;

/// Also what ends a list that contains itself.
const DEEPEST: usize = 128;
/// A `Decimal` with more places than this keeps its exponent.
const MOST_PLACES: i64 = 100;

pub struct Data(pub Bytes);

impl FromPyObject<'_, '_> for Data {
    type Error = PyErr;

    fn extract(value: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(bytes) = value.cast::<PyBytes>() {
            Ok(Self(Bytes::copy_from_slice(bytes.as_bytes())))
        } else if let Ok(bytes) = value.cast::<PyByteArray>() {
            Ok(Self(bytes.to_vec().into()))
        } else {
            json(&value).map(|json| Self(json.into()))
        }
    }
}

pub fn json(value: &Bound<'_, PyAny>) -> PyResult<String> {
    let raised = Cell::new(None);
    serde_json::to_string(&Json { value: value.clone(), depth: 0, raised: &raised })
        .map_err(|error| raised.take().unwrap_or_else(|| PyValueError::new_err(error.to_string())))
}

struct Json<'a, 'py> {
    value: Bound<'py, PyAny>,
    depth: usize,
    /// The exception behind an error, which serde cannot carry.
    raised: &'a Cell<Option<PyErr>>,
}

impl Serialize for Json<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.write(serializer).unwrap_or_else(|exception| {
            self.raised.set(Some(exception));
            Err(S::Error::custom("raised"))
        })
    }
}

impl Json<'_, '_> {
    fn write<S: Serializer>(&self, out: S) -> PyResult<Result<S::Ok, S::Error>> {
        let Self { value, depth, raised } = self;
        let inner = |value| Json { value, depth: depth + 1, raised };
        Ok(if *depth > DEEPEST {
            Err(S::Error::custom(format!("the data is nested more than {DEEPEST} deep")))
        } else if let Ok(text) = value.cast::<PyString>() {
            out.serialize_str(text.to_str()?)
        } else if value.is_none() {
            out.serialize_unit()
        } else if let Ok(flag) = value.cast::<PyBool>() {
            out.serialize_bool(flag.is_true())
        } else if value.is_instance_of::<PyInt>() {
            match value.extract() {
                Ok(small) => out.serialize_i64(small),
                Err(_) => number(value.call_method1("__format__", ("d",))?.extract()?, out),
            }
        } else if let Ok(float) = value.cast::<PyFloat>() {
            match float.value() {
                finite if finite.is_finite() => out.serialize_f64(finite),
                other => number(other.to_string(), out),
            }
        } else if let Ok(dict) = value.cast::<PyDict>() {
            let member = |(name, value): (Bound<'_, PyAny>, _)| match name.cast::<PyString>() {
                Ok(name) => Ok((name.to_str()?.to_owned(), inner(value))),
                Err(_) => Err(unfit("a key in JSON must be a str", &name)),
            };
            out.collect_map(dict.iter().map(member).collect::<PyResult<Vec<_>>>()?)
        } else if let Ok(list) = value.cast::<PyList>() {
            out.collect_seq(list.iter().map(inner))
        } else if let Ok(tuple) = value.cast::<PyTuple>() {
            out.collect_seq(tuple.iter().map(inner))
        } else {
            number(decimal(value)?, out)
        })
    }
}

fn number<S: Serializer>(text: String, out: S) -> Result<S::Ok, S::Error> {
    match serde_json::from_str::<&RawValue>(&text) {
        Ok(raw) => raw.serialize(out),
        Err(_) => Err(S::Error::custom(format!("JSON has no number {text}"))),
    }
}

fn decimal(value: &Bound<'_, PyAny>) -> PyResult<String> {
    static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    if !value.is_instance(DECIMAL.import(value.py(), "decimal", "Decimal")?)? {
        let rule = "JSON holds dict, list, tuple, str, int, float, Decimal, bool and None";
        return Err(unfit(rule, value));
    }
    // `str` alone would turn 0.00000010 into 1.0E-7.
    let exponent = value.call_method0("as_tuple")?.getattr("exponent")?.extract::<i64>();
    let plain = exponent.is_ok_and(|exponent| (-MOST_PLACES..=0).contains(&exponent));
    value.call_method1("__format__", (if plain { "f" } else { "" },))?.extract()
}

fn unfit(rule: &str, value: &Bound<'_, PyAny>) -> PyErr {
    match value.get_type().name() {
        Ok(name) => PyTypeError::new_err(format!("{rule}, not {name}")),
        Err(error) => error,
    }
}
