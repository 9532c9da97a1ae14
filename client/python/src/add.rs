//! Items on their way in, and what became of them.

use botq_client as client;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes, PyDict, PyMapping, PyString};

use crate::data::Data;
use crate::error::{self, OrRaise};
use crate::time::When;

#[pyclass(frozen, module = "botq")]
pub struct NewItem(pub client::NewItem);

#[pymethods]
impl NewItem {
    #[new]
    #[pyo3(signature = (
        data, *, key=None, tags=None, headers=None, priority="normal", defer=None, status=None,
        label=None, group=None, due=None, expires=None
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn new(
        data: Data,
        key: Option<String>,
        tags: Option<Vec<String>>,
        headers: Option<Bound<'_, PyMapping>>,
        priority: &str,
        defer: Option<When>,
        status: Option<String>,
        label: Option<String>,
        group: Option<String>,
        due: Option<When>,
        expires: Option<When>,
    ) -> PyResult<Self> {
        let (due, expires) = (due.map(|when| when.0), expires.map(|when| when.0));
        Ok(Self(client::NewItem {
            key,
            tags: tags.unwrap_or_default(),
            headers: headers.map_or(Ok(Vec::new()), |headers| headers.items()?.extract())?,
            priority: priority.parse().or_raise()?,
            defer: defer.map(|when| when.0),
            status,
            label,
            flow: client::Flow { group, due, expires }.boxed(),
            ..client::NewItem::new(data.0)
        }))
    }
}

/// Each of `items` is a [`NewItem`], or an item's data.
pub fn new_items(items: &Bound<'_, PyAny>) -> PyResult<Vec<client::NewItem>> {
    // These can be iterated over too, which would add their keys or letters.
    if items.is_instance_of::<PyDict>()
        || items.is_instance_of::<PyString>()
        || items.is_instance_of::<PyBytes>()
        || items.is_instance_of::<PyByteArray>()
    {
        return Err(PyTypeError::new_err("give a list of items, or use add for a single one"));
    }
    items.try_iter()?.map(|item| new_item(&item?)).collect()
}

pub fn new_item(item: &Bound<'_, PyAny>) -> PyResult<client::NewItem> {
    match item.cast_exact::<NewItem>() {
        Ok(item) => Ok(item.get().0.clone()),
        Err(_) => Ok(client::NewItem::new(item.extract::<Data>()?.0)),
    }
}

#[pyclass(frozen, module = "botq")]
pub struct Added(pub client::Added);

#[pymethods]
impl Added {
    #[getter]
    fn id(&self) -> Option<u64> {
        self.0.id()
    }

    #[getter]
    fn outcome(&self) -> &'static str {
        match self.0 {
            client::Added::Added(_) => "added",
            client::Added::Duplicate(_) => "duplicate",
            client::Added::Conflict(_) => "conflict",
            client::Added::Refused(_) => "refused",
        }
    }

    #[getter]
    fn error<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.refusal().map(|refusal| error::instance(py, &refusal.into())).transpose()
    }

    fn __repr__(&self) -> String {
        match self.0.refusal() {
            Some(refusal) => format!("<Added {}: {refusal}>", self.outcome()),
            None => format!("<Added {}: item {}>", self.outcome(), self.id().unwrap_or_default()),
        }
    }
}
