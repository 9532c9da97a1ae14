//! The one thread that touches the log's files, in the order in which it is asked to.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use openraft::storage::IOFlushed;
use tokio::sync::oneshot;

use super::files::Files;
use crate::types::{Entry, Types};

/// A disk that hangs must not keep the process from ending.
const TIME_TO_CLOSE: Duration = Duration::from_secs(10);

type Task = Box<dyn FnOnce(io::Result<&mut Files>) -> io::Result<()> + Send>;

enum Job {
    Append(Vec<Entry>, IOFlushed<Types>),
    Run(Task),
    Close(Sender<()>),
}

#[derive(Clone)]
pub struct Writer(Sender<Job>);

impl Writer {
    pub fn start(files: Files) -> io::Result<Self> {
        let (jobs, waiting) = mpsc::channel();
        let worker = Worker { files, failure: None, unsynced: Vec::new() };
        std::thread::Builder::new()
            .name("botq-raft-log".into())
            .spawn(move || worker.run(&waiting))?;
        Ok(Self(jobs))
    }

    pub fn append(&self, entries: Vec<Entry>, flushed: IOFlushed<Types>) -> io::Result<()> {
        self.0.send(Job::Append(entries, flushed)).map_err(|_| closed())
    }

    /// Hands `task` over at once. If it fails, so does all that follows.
    pub fn run<T, F>(&self, task: F) -> impl Future<Output = io::Result<T>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce(&mut Files) -> io::Result<T> + Send + 'static,
    {
        let (tell, told) = oneshot::channel();
        _ = self.0.send(Job::Run(Box::new(move |files| {
            let outcome = files.and_then(task);
            let health = outcome.as_ref().map(drop).map_err(copy);
            _ = tell.send(outcome);
            health
        })));
        async { told.await.unwrap_or_else(|_| Err(closed())) }
    }

    pub fn close(&self) {
        let (tell, told) = mpsc::channel();
        _ = self.0.send(Job::Close(tell));
        _ = told.recv_timeout(TIME_TO_CLOSE);
    }
}

struct Worker {
    files: Files,
    failure: Option<io::Error>,
    unsynced: Vec<IOFlushed<Types>>,
}

impl Worker {
    /// Appends that arrive during one fsync share the next.
    fn run(mut self, jobs: &Receiver<Job>) {
        while let Ok(first) = jobs.recv() {
            for job in std::iter::once(first).chain(jobs.try_iter()) {
                match job {
                    Job::Append(entries, flushed) => {
                        self.attempt(|files| {
                            let files = files?;
                            entries.iter().try_for_each(|entry| files.append(entry))
                        });
                        self.unsynced.push(flushed);
                    }
                    Job::Run(task) => {
                        self.sync();
                        self.attempt(task);
                    }
                    Job::Close(_tell) => {
                        self.sync();
                        return drop(self);
                    }
                }
            }
            self.sync();
        }
    }

    fn attempt(&mut self, task: impl FnOnce(io::Result<&mut Files>) -> io::Result<()>) {
        self.failure = task(self.health().map(|()| &mut self.files)).err();
    }

    fn health(&self) -> io::Result<()> {
        self.failure.as_ref().map_or(Ok(()), |failure| Err(copy(failure)))
    }

    fn sync(&mut self) {
        if !self.unsynced.is_empty() {
            self.attempt(|files| files?.sync());
        }
        for flushed in std::mem::take(&mut self.unsynced) {
            flushed.io_completed(self.health());
        }
    }
}

fn copy(error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), error.to_string())
}

fn closed() -> io::Error {
    io::Error::other("the log is closed")
}
