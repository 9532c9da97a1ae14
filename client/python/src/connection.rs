//! The calls of `botq.Client`.

use std::path::PathBuf;

use botq_client::admin::ExportBatch;
use botq_client::{self as client, Client, Config, Error, Lock, Settle, Token, json};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::action::{Action, Receipt};
use crate::add::{Added, NewItem, new_items};
use crate::data;
use crate::error::{self, OrRaise};
use crate::held::{Delivery, Held};
use crate::run::RunHandle;
use crate::runtime::{Local, runtime, wait};
use crate::time::Span;

#[pyclass(frozen, module = "botq._native")]
pub struct Connection(pub Local<Client>);

#[pymethods]
impl Connection {
    #[new]
    #[pyo3(signature = (url, token, ca, bot, connect_patience, outage_patience))]
    fn new(
        py: Python<'_>,
        url: Option<String>,
        token: Option<String>,
        ca: Option<PathBuf>,
        bot: String,
        connect_patience: Option<Span>,
        outage_patience: Option<Span>,
    ) -> PyResult<Self> {
        let found = Config::from_env().or_raise()?;
        let config = Config {
            url: url.unwrap_or(found.url),
            token: token.map(|token| token.trim().into()).or(found.token),
            ca: ca.or(found.ca),
            bot,
            connect_patience: connect_patience.map_or(found.connect_patience, |span| span.0.into()),
            outage_patience: outage_patience.map_or(found.outage_patience, |span| span.0.into()),
            ..found
        };
        // Not on this thread, whose random numbers a fork copies: two children would draw the same
        // client id, and the broker would take the calls of one for resends by the other.
        let connecting = runtime()?.spawn(Client::connect(config));
        let connecting = tokio_util::task::AbortOnDropHandle::new(connecting);
        let client = wait(py, async { connecting.await.map_err(|_| Error::Closed)? })?;
        Ok(Self(Local::new(client)))
    }

    fn add(&self, py: Python<'_>, queue: String, item: &NewItem) -> PyResult<Added> {
        wait(py, self.0.get()?.add(queue, item.0.clone())).map(Added)
    }

    #[pyo3(signature = (queue, items, partial, batch))]
    fn add_many(
        &self,
        queue: String,
        items: &Bound<'_, PyAny>,
        partial: bool,
        batch: Option<u32>,
    ) -> PyResult<Vec<Added>> {
        let add = client::Add { queue, items: new_items(items)?, partial, batch };
        Ok(wait(items.py(), self.0.get()?.add_items(add))?.into_iter().map(Added).collect())
    }

    #[pyo3(signature = (queues, *, max, wait, lease, key, id, tags, run, steps, reserve))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn lock(
        this: &Bound<'_, Self>,
        queues: Vec<String>,
        max: u32,
        wait: Option<Span>,
        lease: Option<Span>,
        key: Option<String>,
        id: Option<u64>,
        tags: Option<String>,
        run: Option<u64>,
        steps: Vec<String>,
        reserve: bool,
    ) -> PyResult<Delivery> {
        let (wait, lease) = (wait.map(|span| span.0).unwrap_or_default(), lease.map(|span| span.0));
        let lock =
            Lock { max, wait, lease, key, id, tags, run, steps, reserve, ..Lock::any(queues) };
        let locked = self::wait(this.py(), this.get().0.get()?.lock(lock))?;
        Ok(Delivery::new(this, locked, None))
    }

    /// Gives a `Receipt` or an exception for each lock, and how many are exceptions.
    fn settle<'py>(
        &self,
        py: Python<'py>,
        actions: Vec<(Bound<'py, PyAny>, Bound<'py, Action>)>,
    ) -> PyResult<(Vec<Bound<'py, PyAny>>, usize)> {
        let client = self.0.get()?;
        let (mut items, mut turns) = (Vec::with_capacity(actions.len()), Vec::new());
        for (place, (lock, action)) in actions.iter().enumerate() {
            let (held, action) = (lock.cast::<Held>().map(Bound::get).ok(), &action.get().0);
            if let Some(turn) = held.and_then(|held| held.turn.as_ref()?.here())
                && action.ends_lock()
            {
                turn.settling();
                turns.push((place, turn, action));
            }
            let token = held.map_or_else(|| token(lock), |held| Ok(held.item.token))?;
            items.push((token, action.clone()));
        }
        if items.is_empty() {
            return Ok((Vec::new(), 0));
        }
        let answers = wait(py, client.settle(Settle { items, next: None }))?.items;
        for (place, turn, action) in turns {
            answers[place].iter().for_each(|&receipt| turn.settled(action.clone(), receipt));
        }
        let refused = answers.iter().filter(|answer| answer.is_err()).count();
        let answers = answers.into_iter().map(|answer| match answer {
            Ok(receipt) => Bound::new(py, Receipt(receipt)).map(Bound::into_any),
            Err(refusal) => error::instance(py, &refusal.into()),
        });
        Ok((answers.collect::<PyResult<_>>()?, refused))
    }

    fn call(&self, name: &str, arguments: &Bound<'_, PyAny>) -> PyResult<String> {
        wait(arguments.py(), self.0.get()?.call_json(name, data::json(arguments)?))
    }

    fn export_batch(&self, arguments: &Bound<'_, PyAny>, path: PathBuf) -> PyResult<u64> {
        let export: ExportBatch = json::parse(data::json(arguments)?.as_bytes()).or_raise()?;
        let file = tokio::fs::File::from_std(std::fs::File::create(path)?);
        wait(arguments.py(), self.0.get()?.export(export, file))
    }

    #[pyo3(signature = (queue))]
    fn start_run(&self, py: Python<'_>, queue: Option<&str>) -> PyResult<RunHandle> {
        wait(py, self.0.get()?.start_run(queue)).map(RunHandle::new)
    }

    /// Does nothing in a forked child, which leaves its parent's `with` blocks too.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let Some(client) = self.0.here() else { return Ok(()) };
        wait(py, async {
            client.close().await;
            Ok(())
        })
    }
}

fn token(lock: &Bound<'_, PyAny>) -> PyResult<Token> {
    let unfit = |_| PyTypeError::new_err("give a locked item, or its token");
    lock.cast::<PyString>().map_err(unfit)?.to_str()?.parse().or_raise()
}
