//! The types through which the store's threads meet. Its loom tests swap in ones that loom can see.

#[cfg(all(test, feature = "loom"))]
pub(crate) use {
    crate::models::{channel, once::OnceLock},
    loom::sync::atomic::AtomicUsize,
    loom::sync::{Mutex, MutexGuard},
    loom::thread,
};
#[cfg(not(all(test, feature = "loom")))]
pub(crate) use {
    crossbeam::channel,
    std::sync::atomic::AtomicUsize,
    std::sync::{Mutex, MutexGuard, OnceLock},
    std::thread,
};
