//! Locked items. A field becomes a Python object only when it is asked for.

use std::time::SystemTime;

use botq_client::{Context, EarlierStep, Locked, LockedItem};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString};

use crate::connection::Connection;
use crate::run::RunHandle;
use crate::runtime::Local;
use crate::shift::Turn;
use crate::time::moment;

/// The answer to a lock. Each `Held` that is made from it takes out its next item, which lets
/// Python make them as its own subclass, with one object an item.
#[pyclass(module = "botq._native")]
pub struct Delivery {
    connection: Py<Connection>,
    queue: Py<PyString>,
    items: std::vec::IntoIter<LockedItem>,
    turn: Option<Box<Local<Turn>>>,
    #[pyo3(get)]
    reason: Option<&'static str>,
    #[pyo3(get)]
    next_due: Option<SystemTime>,
}

impl Delivery {
    pub fn new(connection: &Bound<'_, Connection>, locked: Locked, turn: Option<Turn>) -> Self {
        Self {
            connection: connection.clone().unbind(),
            queue: PyString::new(connection.py(), &locked.queue).unbind(),
            items: locked.items.into_iter(),
            turn: turn.map(|turn| Local::new(turn).into()),
            reason: locked.reason.map(Into::into),
            next_due: locked.next_due.map(moment),
        }
    }
}

#[pymethods]
impl Delivery {
    fn __len__(&self) -> usize {
        self.items.len()
    }
}

#[pyclass(frozen, subclass, module = "botq._native")]
pub struct Held {
    #[pyo3(get, name = "_connection")]
    connection: Py<Connection>,
    #[pyo3(get)]
    queue: Py<PyString>,
    pub item: LockedItem,
    /// Present if a worker has locked it.
    pub turn: Option<Box<Local<Turn>>>,
}

/// The fields of `botq.EarlierStep`.
type Earlier<'a> = (&'a str, &'a str, &'static str, Option<&'a [u8]>, Option<&'a str>);

impl Held {
    fn context(&self) -> Option<&Context> {
        self.item.context.as_deref()
    }
}

#[pymethods]
impl Held {
    #[new]
    fn new(py: Python<'_>, mut delivery: PyRefMut<'_, Delivery>) -> PyResult<Self> {
        Ok(Self {
            item: delivery.items.next().ok_or_else(|| PyIndexError::new_err("no item is left"))?,
            connection: delivery.connection.clone_ref(py),
            queue: delivery.queue.clone_ref(py),
            turn: delivery.turn.take(),
        })
    }

    #[getter]
    fn id(&self) -> u64 {
        self.item.id
    }

    #[getter]
    fn token(&self) -> String {
        self.item.token.to_string()
    }

    #[getter]
    fn data(&self) -> &[u8] {
        &self.item.data
    }

    #[getter]
    fn key(&self) -> Option<&str> {
        self.item.key.as_deref()
    }

    #[getter]
    fn tags(&self) -> Vec<String> {
        self.item.tags.clone()
    }

    #[getter]
    fn headers<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.item.headers.iter().map(|(name, value)| (name, value)).into_py_dict(py)
    }

    #[getter]
    fn priority(&self) -> &'static str {
        self.item.priority.into()
    }

    #[getter]
    fn attempt(&self) -> u32 {
        self.item.attempt
    }

    #[getter]
    fn status(&self) -> Option<&str> {
        self.item.status.as_deref()
    }

    #[getter]
    fn _last_failure(&self) -> Option<(&'static str, &str)> {
        self.item.last_failure.as_ref().map(|failure| (failure.kind.into(), &*failure.reason))
    }

    #[getter]
    fn lease_ends(&self) -> SystemTime {
        moment(self.item.lease_ends)
    }

    #[getter]
    fn step(&self) -> Option<&str> {
        self.context()?.step.as_deref()
    }

    #[getter]
    fn _earlier(&self) -> Vec<Earlier<'_>> {
        let steps = self.context().into_iter().flat_map(|context| &context.earlier);
        steps
            .map(|EarlierStep { step, by, kind, result, code }| {
                (&**step, &**by, (*kind).into(), result.as_deref(), code.as_deref())
            })
            .collect()
    }

    #[getter]
    fn reserved(&self) -> bool {
        self.context().is_some_and(|context| context.reserved)
    }

    #[getter]
    fn _approval(&self) -> Option<(&str, SystemTime, Option<&str>)> {
        let approval = self.context()?.approval.as_ref()?;
        Some((&approval.by, moment(approval.at), approval.step.as_deref()))
    }

    #[getter]
    fn reports<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let reports = self.context().into_iter().flat_map(|context| &context.reports);
        reports.map(|report| (&report.name, report.value.as_deref())).into_py_dict(py)
    }

    #[getter]
    fn group(&self) -> Option<&str> {
        self.context()?.group.as_deref()
    }

    #[getter]
    fn due(&self) -> Option<SystemTime> {
        self.context()?.due.map(moment)
    }

    #[getter]
    fn parent(&self) -> Option<u64> {
        self.context()?.parent
    }

    #[getter]
    fn lost(&self) -> PyResult<bool> {
        self.turn.as_ref().map_or(Ok(false), |turn| Ok(turn.get()?.item.is_lost()))
    }

    #[getter]
    fn _run(&self) -> PyResult<Option<RunHandle>> {
        let turn = self.turn.as_ref().map(|turn| turn.get()).transpose()?;
        Ok(turn.and_then(|turn| turn.item.run.clone()).map(RunHandle::new))
    }
}
