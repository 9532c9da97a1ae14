//! The client's errors as the exceptions of `botq.errors`.

use botq_client::{Code, Error};
use pyo3::prelude::*;

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T, E: Into<Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| exception(error.into()))
    }
}

pub fn exception(error: Error) -> PyErr {
    Python::attach(|py| instance(py, &error).map_or_else(|trouble| trouble, PyErr::from_value))
}

pub fn instance<'py>(py: Python<'py>, error: &Error) -> PyResult<Bound<'py, PyAny>> {
    let class = match error {
        Error::Refused(refusal) if refusal.code == Code::LockLost => "LockLost",
        Error::Refused(_) => "Refused",
        Error::Config(_) => "ConfigError",
        Error::Unreachable(_) => "Unreachable",
        Error::Unanswered(_) | Error::Undecided(_) => "Unanswered",
        Error::Halted(_) => "Halted",
        _ => "Error",
    };
    let code = error.code().map(<&str>::from);
    let arguments = (error.to_string(), code, error.may_have_taken_effect());
    py.import("botq.errors")?.getattr(class)?.call1(arguments)
}
