//! As much of crossbeam's channel as the committer uses, made of loom's types.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

pub use crossbeam::channel::{RecvError, RecvTimeoutError, SendError};
use loom::sync::{Condvar, Mutex};

thread_local! {
    /// How many more waits run out. loom has no clock: each does so whenever its thread is run.
    /// All of a model's threads are one real thread, so they share this.
    pub static TIMEOUTS: Cell<u32> = const { Cell::new(0) };
}

struct Channel<T> {
    /// The messages, and whether any sender is left.
    state: Mutex<(VecDeque<T>, bool)>,
    changed: Condvar,
}

/// Closes the channel when the last sender goes.
struct Inlet<T>(Arc<Channel<T>>);

pub struct Sender<T>(Arc<Inlet<T>>);

pub struct Receiver<T>(Arc<Channel<T>>);

pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    let channel = Channel { state: Mutex::new((VecDeque::new(), true)), changed: Condvar::new() };
    let channel = Arc::new(channel);
    (Sender(Arc::new(Inlet(channel.clone()))), Receiver(channel))
}

/// The committer never fills one.
pub fn bounded<T>(_capacity: usize) -> (Sender<T>, Receiver<T>) {
    unbounded()
}

impl<T> Sender<T> {
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let Inlet(channel) = &*self.0;
        channel.state.lock().unwrap().0.push_back(message);
        channel.changed.notify_all();
        Ok(())
    }
}

impl<T> Receiver<T> {
    pub fn recv(&self) -> Result<T, RecvError> {
        let mut state = self.0.state.lock().unwrap();
        while state.0.is_empty() && state.1 {
            state = self.0.changed.wait(state).unwrap();
        }
        state.0.pop_front().ok_or(RecvError)
    }

    pub fn recv_timeout(&self, _: Duration) -> Result<T, RecvTimeoutError> {
        if TIMEOUTS.get() > 0
            && matches!(&*self.0.state.lock().unwrap(), (held, true) if held.is_empty())
        {
            TIMEOUTS.set(TIMEOUTS.get() - 1);
            return Err(RecvTimeoutError::Timeout);
        }
        Ok(self.recv()?)
    }

    pub fn try_iter(&self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.0.state.lock().unwrap().0.pop_front())
    }

    pub fn is_empty(&self) -> bool {
        self.0.state.lock().unwrap().0.is_empty()
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Drop for Inlet<T> {
    fn drop(&mut self) {
        // A second panic would hide the first one's message.
        if !std::thread::panicking() {
            self.0.state.lock().unwrap().1 = false;
            self.0.changed.notify_all();
        }
    }
}
