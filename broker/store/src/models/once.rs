//! std's `OnceLock`, which loom lacks.

use loom::sync::Mutex;

pub struct OnceLock<T> {
    /// Shows loom each use, so that it tries them in every order.
    turn: Mutex<()>,
    value: std::sync::OnceLock<T>,
}

impl<T> OnceLock<T> {
    pub fn new() -> Self {
        Self { turn: Mutex::new(()), value: std::sync::OnceLock::new() }
    }

    pub fn get(&self) -> Option<&T> {
        let _turn = self.turn.lock();
        self.value.get()
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let _turn = self.turn.lock();
        self.value.get_or_init(make)
    }
}
