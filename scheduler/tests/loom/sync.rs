//! Loom's types, under the names that the crate's own `sync` module gives the standard ones.

use std::sync::Arc;

pub(crate) use loom::sync::Mutex;
use loom::sync::MutexGuard;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap()
}

loom::lazy_static! {
    /// A waker needs the standard `Arc`, whose count loom cannot see. This stands for that count:
    /// dropping a clone releases it, and the fence that follows a look at the count acquires it.
    pub(crate) static ref DROPPED_CLONES: Arc<atomic::AtomicUsize> = Arc::default();
}

pub(crate) mod atomic {
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};

    pub(crate) fn fence(order: Ordering) {
        super::DROPPED_CLONES.fetch_add(0, order);
    }
}
