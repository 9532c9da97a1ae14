//! What the holder of a lock does with it, and the answer.

use std::time::SystemTime;

use botq_client::{self as client, Completion, CompletionKind, Failure, FailureKind, Update};
use pyo3::prelude::*;

use crate::data::Data;
use crate::error::OrRaise;
use crate::time::{Span, When, moment};

#[pyclass(frozen, module = "botq")]
pub struct Action(pub client::Action);

#[pymethods]
impl Action {
    #[staticmethod]
    #[pyo3(signature = (result=None, *, warning=false, code=None))]
    fn complete(result: Option<Data>, warning: bool, code: Option<String>) -> Self {
        let kind = if warning { CompletionKind::Warning } else { CompletionKind::Ok };
        let result = result.map(|result| result.0);
        Self(client::Action::Complete(Completion { kind, result, code }))
    }

    #[staticmethod]
    #[pyo3(signature = (reason, *, business=false))]
    fn fail(reason: String, business: bool) -> Self {
        let kind = if business { FailureKind::Business } else { FailureKind::System };
        Self(client::Action::Fail(Failure { kind, reason }))
    }

    #[staticmethod]
    fn defer(until: When) -> Self {
        Self(client::Action::Defer(until.0))
    }

    #[staticmethod]
    fn release() -> Self {
        Self(client::Action::Release)
    }

    #[staticmethod]
    #[pyo3(signature = (lease=None))]
    fn extend(lease: Option<Span>) -> Self {
        Self(client::Action::Extend(lease.map(|lease| lease.0)))
    }

    #[staticmethod]
    #[pyo3(signature = (*, status=None, data=None, tags=None, priority=None))]
    fn update(
        status: Option<String>,
        data: Option<Data>,
        tags: Option<Vec<String>>,
        priority: Option<&str>,
    ) -> PyResult<Self> {
        let priority = priority.map(str::parse).transpose().or_raise()?;
        let update = Update { status, data: data.map(|data| data.0), tags, priority };
        Ok(Self(client::Action::Update(update.into())))
    }
}

#[pyclass(frozen, module = "botq")]
pub struct Receipt(pub client::Receipt);

#[pymethods]
impl Receipt {
    #[getter]
    fn state(&self) -> &'static str {
        self.0.state.into()
    }

    #[getter]
    fn until(&self) -> Option<SystemTime> {
        self.0.until.map(moment)
    }

    fn __repr__(&self) -> String {
        let until = self.0.until.map(|time| format!(" until {time}")).unwrap_or_default();
        format!("<Receipt {}{until}>", self.0.state)
    }
}
