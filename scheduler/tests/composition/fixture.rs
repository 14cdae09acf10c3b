//! What the tests share: an error type, a record of events, and short names for time.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Wake, Waker};
use std::time::Duration;

use proptest::test_runner::{Config, RngSeed};
use stepclock::{Cx, Event, EventKind, Interrupt};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("busy")]
    Busy,
    #[error("denied")]
    Denied,
    #[error(transparent)]
    Interrupted(#[from] Interrupt),
}

pub(crate) const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) const fn millis(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Whole seconds since the clock's origin.
pub(crate) fn second(cx: &Cx) -> u64 {
    cx.now().since_origin().as_secs()
}

/// The same cases on every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// A list that tasks add to while the test holds it too.
pub(crate) struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone> Log<T> {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }

    /// Adds an entry, and gives the number of entries before it.
    pub(crate) fn push(&self, entry: T) -> usize {
        let mut entries = self.0.lock().unwrap();
        entries.push(entry);
        entries.len() - 1
    }

    pub(crate) fn all(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

impl Log<String> {
    /// An observer that logs each note.
    pub(crate) fn notes(&self) -> impl Fn(&Event<'_>) + Send + Sync + use<> {
        let log = Self(self.0.clone());
        move |event| {
            if let EventKind::Noted(note) = event.kind() {
                log.push(note.to_owned());
            }
        }
    }
}

/// Counts how often its waker is woken.
#[derive(Default)]
pub(crate) struct Wakes(AtomicUsize);

impl Wakes {
    pub(crate) fn waker(self: &Arc<Self>) -> Waker {
        self.clone().into()
    }

    pub(crate) fn take(&self) -> usize {
        self.0.swap(0, SeqCst)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}
