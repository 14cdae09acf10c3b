//! The handle that lives in memory.

use std::sync::{Arc, Mutex};

use event_listener::Event;
use stepclock::Cx;

use super::{Counts, Handle, HandleError, Signal, Signals};
use crate::sync::lock;

const MAX_BYTES: usize = 512 << 20;

/// A handle in memory. Its clones share its signals, and any thread may send to it.
///
/// It pushes: a wait on it wakes only when something arrives.
///
/// ```
/// use stepclock_resources::wait::{MemoryHandle, Signal};
///
/// let handle = MemoryHandle::new();
/// handle.clone().send(Signal::success().id("web-1").reason("up"))?;
/// assert_eq!(handle.received().get("web-1").unwrap().reason(), "up");
/// # Ok::<(), stepclock_resources::wait::HandleFull>(())
/// ```
#[derive(Clone, Debug)]
pub struct MemoryHandle(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    state: Mutex<State>,
    changes: Event,
    max_signals: usize,
    max_bytes: usize,
}

#[derive(Debug, Default)]
struct State {
    signals: Signals,
    version: u64,
}

/// A handle has no room for a signal. Each variant holds the limit that was met.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum HandleFull {
    /// Too many senders.
    #[error("{words}: it holds at most {0} signals", words = Self::WORDS)]
    Signals(usize),
    /// Too much data.
    #[error("{words}: it holds at most {0} bytes", words = Self::WORDS)]
    Bytes(usize),
}

impl HandleFull {
    /// By these a sender tells our 429, which lasts, from that of a rate limiter on the way.
    pub(crate) const WORDS: &str = "the handle is full";
}

impl MemoryHandle {
    /// How many signals a handle made by [`new`](Self::new) holds.
    pub const MAX_SIGNALS: usize = 1_000_000;

    /// An empty handle, with room for a million signals in 512 MiB.
    pub fn new() -> Self {
        Self::with_limits(Self::MAX_SIGNALS, MAX_BYTES)
    }

    /// An empty handle with room for so many signals, in about so many bytes of memory.
    pub fn with_limits(max_signals: usize, max_bytes: usize) -> Self {
        Self(Arc::new(Shared {
            state: Mutex::default(),
            changes: Event::new(),
            max_signals,
            max_bytes,
        }))
    }

    /// Adds a signal by the rules of [`Signals`], and wakes whatever waits on this handle.
    ///
    /// # Errors
    ///
    /// If the signal would take the handle past a limit. A repeat of the same size always fits.
    pub fn send(&self, signal: Signal) -> Result<(), HandleFull> {
        self.update(|signals| {
            let (len, bytes) = signals.size_with(&signal);
            if len > self.0.max_signals {
                return Err(HandleFull::Signals(self.0.max_signals));
            }
            if bytes > self.0.max_bytes {
                return Err(HandleFull::Bytes(self.0.max_bytes));
            }
            signals.push(signal);
            Ok(())
        })
    }

    /// The signals so far. Nothing is copied unless another arrives while this value is held.
    pub fn received(&self) -> Signals {
        lock(&self.0.state).signals.clone()
    }

    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Signals) -> T) -> T {
        let mut state = lock(&self.0.state);
        let result = change(&mut state.signals);
        state.version += 1;
        drop(state);
        self.0.changes.notify(usize::MAX);
        result
    }

    pub(super) fn current_counts(&self) -> Counts {
        let state = lock(&self.0.state);
        state.signals.counts().with_version(state.version)
    }
}

impl Default for MemoryHandle {
    fn default() -> Self {
        Self::new()
    }
}

impl Handle for MemoryHandle {
    async fn counts(&self) -> Result<Counts, HandleError> {
        Ok(self.current_counts())
    }

    async fn signals(&self) -> Result<Signals, HandleError> {
        Ok(self.received())
    }

    async fn changed(&self, cx: &Cx, since: Counts) -> stepclock::Result<()> {
        // Listening before comparing means that no signal can fall between the two.
        let change = self.0.changes.listen();
        cx.wait(async {
            if self.current_counts() == since {
                change.await;
            }
        })
        .await
    }
}
