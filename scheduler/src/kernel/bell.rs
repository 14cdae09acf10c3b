//! How anything outside a step asks for one.
//!
//! The guarantee: after a wake, either a step that has yet to poll the task sees all that the waker
//! did, or the listeners are woken and find the bell rung. No wake falls between the two.
//!
//! - `rung` is set by any thread, and cleared only by the stepping thread, before it polls.
//! - Only the wake that sets it tells the listeners. Later ones ride on that one.
//! - Every write of it is a swap, so a step that clears it has seen every wake that came before.
//! - A new listener is stored under the lock, and then looks at `rung`. A ringer sets `rung`, and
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
pub(crate) struct Bell {
    rung: AtomicBool,
    listeners: Mutex<Listeners>,
}

#[derive(Clone, Default)]
struct Listeners {
    /// A host loop, through `set_waker`.
    host: Option<Waker>,
    /// Whoever runs or awaits the runner.
    driver: Option<Waker>,
}

impl Bell {
    pub(crate) fn ring(&self) {
        if !self.rung.swap(true, AcqRel) {
            let Listeners { host, driver } = lock(&self.listeners).clone();
            for listener in [host, driver].into_iter().flatten() {
                listener.wake();
            }
        }
    }

    /// Only [`Self::answer`] makes what the ringer did visible.
    #[inline]
    pub(crate) fn has_rung(&self) -> bool {
        self.rung.load(Relaxed)
    }

    /// Swallows wakes until the next [`Self::answer`], for a step that is about to poll anyway.
    pub(crate) fn muffle(&self) {
        self.rung.swap(true, AcqRel);
    }

    /// Call this before polling, so that a wake during the poll rings afresh.
    pub(crate) fn answer(&self) {
        // A stale `false` is harmless: the flag then stays set, and brings another step.
        if self.has_rung() {
            self.rung.swap(false, AcqRel);
        }
    }

    pub(crate) fn set_host(&self, waker: Waker) {
        let replaced = lock(&self.listeners).host.replace(waker.clone());
        // Dropping a waker can run any code, so never under the lock.
        drop(replaced);
        if self.has_rung() {
            waker.wake();
        }
    }

    /// The caller must look at [`Self::has_rung`] afterwards.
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

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.ring();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.ring();
    }
}
