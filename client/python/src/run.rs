//! The calls of `botq.Run`.

use std::path::PathBuf;

use botq_client::admin::NewLogLine;
use botq_client::{Refusal, Run};
use pyo3::prelude::*;

use crate::error::OrRaise;
use crate::runtime::{Local, wait};

#[pyclass(frozen, module = "botq._native")]
pub struct RunHandle(pub Local<Run>);

impl RunHandle {
    pub fn new(run: Run) -> Self {
        Self(Local::new(run))
    }
}

#[pymethods]
impl RunHandle {
    #[getter]
    fn id(&self) -> PyResult<u64> {
        Ok(self.0.get()?.id())
    }

    #[getter]
    fn stop_requested(&self) -> PyResult<bool> {
        Ok(self.0.get()?.is_stop_requested())
    }

    fn log(&self, py: Python<'_>, level: &str, lines: Vec<String>) -> PyResult<()> {
        let level = level.parse().or_raise()?;
        let lines = lines.into_iter().map(|text| NewLogLine { level, text }).collect();
        wait(py, self.0.get()?.log_many(lines))
    }

    fn attach_bytes(&self, py: Python<'_>, name: &str, data: &[u8]) -> PyResult<()> {
        wait(py, self.0.get()?.attach(name, data)).map(drop)
    }

    fn attach_file(&self, py: Python<'_>, name: &str, path: PathBuf) -> PyResult<()> {
        let unreadable = |error| Refusal::invalid(format!("cannot read {path:?}: {error}"));
        let file = std::fs::File::open(&path).map_err(unreadable).or_raise()?;
        wait(py, self.0.get()?.attach(name, tokio::fs::File::from_std(file))).map(drop)
    }
}
