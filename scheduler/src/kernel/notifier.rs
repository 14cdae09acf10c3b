//! How anything outside a step asks for one.
//!
//! The guarantee: after a wake, either a step that has yet to poll the task sees all that the waker
//! did, or the listeners are woken and find it set. No wake falls between the two.
//!
//! - `is_set` is set by any thread, and cleared only by the stepping thread, before it polls.
//! - Only the wake that sets it tells the listeners. Later ones need not.
//! - Every write of it is a swap, so a step that clears it has seen every wake that came before.
//! - A new listener is stored under the lock, and then looks at `is_set`. A waker sets `is_set`, and
//!   then takes the lock. So at least one of the two sees the other.
//!
//! `tests/loom` checks this in every interleaving.

use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{AcqRel, Relaxed};
use crate::sync::{Mutex, lock};

/// The waker of a runner's task. It remembers a wake, and passes it to whoever drives the runner.
#[derive(Default)]
pub(crate) struct Notifier {
    is_set: AtomicBool,
    listeners: Mutex<Listeners>,
}

#[derive(Clone, Default)]
struct Listeners {
    /// A host loop, through `set_waker`.
    host: Option<Waker>,
    /// Whoever runs or awaits the runner.
    driver: Option<Waker>,
}

impl Notifier {
    pub(crate) fn notify(&self) {
        if !self.is_set.swap(true, AcqRel) {
            let Listeners { host, driver } = lock(&self.listeners).clone();
            for listener in [host, driver].into_iter().flatten() {
                listener.wake();
            }
        }
    }

    /// Only [`Self::clear`] makes what the waker did visible.
    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.is_set.load(Relaxed)
    }

    /// Swallows wakes until the next [`Self::clear`], for a step that is about to poll anyway.
    pub(crate) fn suppress(&self) {
        self.is_set.swap(true, AcqRel);
    }

    /// Call this before polling, so that a wake during the poll sets it again.
    pub(crate) fn clear(&self) {
        // A stale `false` is harmless: the flag then stays set, and brings another step.
        if self.is_set() {
            self.is_set.swap(false, AcqRel);
        }
    }

    pub(crate) fn set_host(&self, waker: Waker) {
        let replaced = lock(&self.listeners).host.replace(waker.clone());
        // Dropping a waker can run any code, so never under the lock.
        drop(replaced);
        if self.is_set() {
            waker.wake();
        }
    }

    /// The caller must look at [`Self::is_set`] afterwards.
    pub(crate) fn set_driver(&self, waker: &Waker) {
        let mut listeners = lock(&self.listeners);
        let known = listeners.driver.as_ref();
        if !known.is_some_and(|known| known.will_wake(waker)) {
            let replaced = listeners.driver.replace(waker.clone());
            drop(listeners);
            drop(replaced);
        }
    }

    /// Lets go of the listeners, so that a stray wake after the end disturbs nobody.
    pub(crate) fn disconnect(&self) {
        let listeners = std::mem::take(&mut *lock(&self.listeners));
        drop(listeners);
    }
}

impl Wake for Notifier {
    fn wake(self: Arc<Self>) {
        self.notify();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.notify();
    }
}
