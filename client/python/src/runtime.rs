//! The thread that carries all connections, and how Python's threads wait for it.

use std::pin::pin;
use std::process;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use botq_client::Error;
use pyo3::prelude::*;
use tokio::runtime::{Builder, Runtime};
use tokio::time::timeout;

use crate::error::{OrRaise, exception};

/// How soon a waiting call notices Ctrl-C.
const SIGNAL_PERIOD: Duration = Duration::from_millis(50);

/// This process's runtime. A forked child, which has not inherited its thread, makes another.
pub fn runtime() -> PyResult<&'static Runtime> {
    static CURRENT: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    // Taken only under the GIL, so never at the moment of a fork.
    let mut current = CURRENT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, runtime)) = current.filter(|&(owner, _)| owner == process::id()) {
        return Ok(runtime);
    }
    let runtime =
        Builder::new_multi_thread().worker_threads(1).thread_name("botq").enable_all().build()?;
    Ok(current.insert((process::id(), Box::leak(Box::new(runtime)))).1)
}

/// Waits without the GIL. If a signal's handler raises, the future is dropped, which withdraws a
/// call that has not been sent and releases what a lock was granted.
pub fn wait<T: Send>(
    py: Python<'_>,
    future: impl Future<Output = botq_client::Result<T>> + Send,
) -> PyResult<T> {
    let (runtime, mut future) = (runtime()?, pin!(future));
    loop {
        let a_while = async { timeout(SIGNAL_PERIOD, &mut future).await };
        if let Ok(output) = py.detach(|| runtime.block_on(a_while)) {
            return output.or_raise();
        }
        if !gets_signals(py)? {
            return py.detach(|| runtime.block_on(future)).or_raise();
        }
        py.check_signals()?;
    }
}

fn gets_signals(py: Python<'_>) -> PyResult<bool> {
    let threading = py.import("threading")?;
    let main = threading.call_method0("main_thread")?.getattr("ident")?;
    main.eq(threading.call_method0("get_ident")?)
}

/// A value that is tied to the runtime's thread, and so is neither used nor dropped after a fork.
pub struct Local<T> {
    value: Option<T>,
    owner: u32,
}

impl<T> Local<T> {
    pub fn new(value: T) -> Self {
        Self { value: Some(value), owner: process::id() }
    }

    pub fn here(&self) -> Option<&T> {
        self.value.as_ref().filter(|_| self.owner == process::id())
    }

    pub fn get(&self) -> PyResult<&T> {
        let message = "this connection belongs to the parent process; connect again after a fork";
        self.here().ok_or_else(|| exception(Error::Config(message.into())))
    }
}

impl<T> Drop for Local<T> {
    fn drop(&mut self) {
        if self.here().is_none() {
            std::mem::forget(self.value.take());
        }
    }
}
