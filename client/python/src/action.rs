//! What the holder of a lock does with it, and the answer.

use std::time::SystemTime;

use botq_client::{
    self as client, Attachments, Bytes, Completion, CompletionKind, End, Failure, FailureKind,
    File, FollowUp, Report, Return, Signal, Update,
};
use pyo3::prelude::*;

use crate::add::new_item;
use crate::data::Data;
use crate::error::OrRaise;
use crate::time::{Span, When, moment};

#[pyclass(frozen, module = "botq")]
pub struct Action(pub client::Action);

/// Each is a queue, and a `NewItem` or its data.
type FollowUps<'py> = Option<Vec<(String, Bound<'py, PyAny>)>>;

fn ending(end: End, follow_ups: FollowUps<'_>) -> PyResult<Action> {
    let follow_up = |(queue, item)| Ok(FollowUp { queue: Some(queue), item: new_item(&item)? });
    let follow_ups = follow_ups.into_iter().flatten().map(follow_up).collect::<PyResult<_>>()?;
    Ok(Action(end.with(follow_ups, Attachments::default())))
}

fn completion(result: Option<Data>, warning: bool, code: Option<String>) -> Completion {
    let kind = if warning { CompletionKind::Warning } else { CompletionKind::Ok };
    Completion { kind, result: result.map(|result| result.0), code }
}

fn attaching(attachments: Attachments) -> Action {
    Action(client::Action::Attach(attachments.into()))
}

#[pymethods]
impl Action {
    #[staticmethod]
    #[pyo3(signature = (result=None, *, warning=false, code=None, follow_ups=None))]
    fn complete(
        result: Option<Data>,
        warning: bool,
        code: Option<String>,
        follow_ups: FollowUps<'_>,
    ) -> PyResult<Self> {
        ending(End::Complete(completion(result, warning, code)), follow_ups)
    }

    #[staticmethod]
    #[pyo3(signature = (result=None, *, warning=false, code=None, follow_ups=None))]
    fn finish(
        result: Option<Data>,
        warning: bool,
        code: Option<String>,
        follow_ups: FollowUps<'_>,
    ) -> PyResult<Self> {
        ending(End::Finish(completion(result, warning, code)), follow_ups)
    }

    #[staticmethod]
    #[pyo3(signature = (reason, *, business=false, follow_ups=None))]
    fn fail(reason: String, business: bool, follow_ups: FollowUps<'_>) -> PyResult<Self> {
        let kind = if business { FailureKind::Business } else { FailureKind::System };
        ending(End::Fail(Failure { kind, reason }), follow_ups)
    }

    #[staticmethod]
    #[pyo3(signature = (until, *, follow_ups=None))]
    fn defer(until: When, follow_ups: FollowUps<'_>) -> PyResult<Self> {
        ending(End::Defer(until.0), follow_ups)
    }

    #[staticmethod]
    #[pyo3(signature = (*, follow_ups=None))]
    fn release(follow_ups: FollowUps<'_>) -> PyResult<Self> {
        ending(End::Release, follow_ups)
    }

    #[staticmethod]
    #[pyo3(signature = (reason, *, follow_ups=None))]
    fn ask_approval(reason: String, follow_ups: FollowUps<'_>) -> PyResult<Self> {
        ending(End::AskApproval(reason), follow_ups)
    }

    #[staticmethod]
    #[pyo3(signature = (reason, *, follow_ups=None))]
    fn manual(reason: String, follow_ups: FollowUps<'_>) -> PyResult<Self> {
        ending(End::Manual(reason), follow_ups)
    }

    #[staticmethod]
    #[pyo3(signature = (until, *, reason=None, data=None, follow_ups=None))]
    fn return_(
        until: When,
        reason: Option<String>,
        data: Option<Data>,
        follow_ups: FollowUps<'_>,
    ) -> PyResult<Self> {
        let data = data.map(|data| data.0);
        ending(End::Return(Return { until: until.0, reason, data }), follow_ups)
    }

    #[staticmethod]
    fn start() -> Self {
        Self(client::Action::Start)
    }

    #[staticmethod]
    #[pyo3(signature = (name, value=None))]
    fn report(name: String, value: Option<String>) -> Self {
        attaching(Attachments { reports: vec![Report { name, value }], ..Attachments::default() })
    }

    #[staticmethod]
    #[pyo3(signature = (name, message=None))]
    fn signal(name: String, message: Option<String>) -> Self {
        attaching(Attachments { signals: vec![Signal { name, message }], ..Attachments::default() })
    }

    #[staticmethod]
    fn attach(data: &[u8], name: String) -> Self {
        let files = vec![File { name, data: Bytes::copy_from_slice(data) }];
        attaching(Attachments { files, ..Attachments::default() })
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
