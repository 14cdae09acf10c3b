//! What a session knows of each of its leases.

use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stepclock::{Instant, Watch, WatchReader};

use super::Session;
use crate::store::Cursor;
use crate::sync::lock;

/// Longer than the pause before a step's note is stored.
const FIRST_QUIET: Duration = Duration::from_millis(300);

/// One of a session's leases.
pub(crate) struct SessionLease {
    pub(crate) session: Arc<Session>,
    pub(super) stack: String,
    pub(super) fence: i64,
    /// None if the session is this lease's alone, and so its holder's to keep.
    pub(crate) worker: Option<Arc<WorkerState>>,
    /// Is set when something may have come in, or the stack is to be handed over.
    pub(in crate::store) changed: Watch<()>,
    pub(super) cursor: Mutex<Cursor>,
    commits: AtomicI64,
    /// Set from when its controller is told to leave, until the worker has seen it leave.
    eviction: Mutex<Option<Eviction>>,
    evictions: AtomicU32,
}

/// A time during which a stack keeps its lease, and has no controller in memory.
pub(crate) struct Eviction {
    pub(crate) until: Instant,
    pub(crate) incoming: WatchReader<()>,
}

/// What a worker's stacks have in common.
pub(crate) struct WorkerState {
    /// The start of the URL of a handle that is served by workers.
    pub(crate) prefix: String,
    is_draining: AtomicBool,
    /// How many stacks are in memory.
    in_memory: AtomicUsize,
    /// Beyond so many, stacks that only wait for signals are evicted.
    max_in_memory: usize,
}

/// Counts a stack as in its worker's memory, until it is dropped.
pub(crate) struct InMemory<'a>(&'a WorkerState);

impl Drop for InMemory<'_> {
    fn drop(&mut self) {
        self.0.in_memory.fetch_sub(1, Relaxed);
    }
}

impl WorkerState {
    pub(crate) fn new(prefix: String, max_in_memory: usize) -> Self {
        Self {
            prefix,
            is_draining: AtomicBool::new(false),
            in_memory: AtomicUsize::new(0),
            max_in_memory,
        }
    }

    pub(crate) fn drain(&self) {
        self.is_draining.store(true, Relaxed);
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.is_draining.load(Relaxed)
    }

    /// How many more stacks are in memory than should be.
    pub(crate) fn excess(&self) -> usize {
        self.in_memory
            .load(Relaxed)
            .saturating_sub(self.max_in_memory)
    }
}

impl SessionLease {
    pub(super) fn new(
        session: Arc<Session>,
        stack: &str,
        fence: i64,
        worker: Option<Arc<WorkerState>>,
    ) -> Self {
        Self {
            session,
            stack: stack.to_owned(),
            fence,
            worker,
            changed: Watch::empty(),
            cursor: Mutex::default(),
            commits: AtomicI64::new(0),
            eviction: Mutex::default(),
            evictions: AtomicU32::new(0),
        }
    }

    pub(crate) fn stack(&self) -> &str {
        &self.stack
    }

    pub(crate) fn fence(&self) -> i64 {
        self.fence
    }

    pub(crate) fn evictions(&self) -> u32 {
        self.evictions.load(Relaxed)
    }

    pub(crate) fn count_in_memory(&self) -> Option<InMemory<'_>> {
        let worker = self.worker.as_deref()?;
        worker.in_memory.fetch_add(1, Relaxed);
        Some(InMemory(worker))
    }

    pub(crate) fn set_cursor(&self, cursor: Cursor) {
        *lock(&self.cursor) = cursor;
    }

    pub(crate) fn next_commit(&self) -> i64 {
        self.commits.fetch_add(1, Relaxed) + 1
    }

    /// Whether its controller is to leave, because the worker is draining or evicts the stack.
    pub(crate) fn is_leaving(&self) -> bool {
        lock(&self.eviction).is_some()
            || self.worker.as_deref().is_some_and(WorkerState::is_draining)
    }

    /// How long it has to be quiet to be evicted, if its worker has too many in memory. Waking costs
    /// a few commits, so a stack that is woken often soon stays in memory.
    pub(crate) fn quiet_before_eviction(&self) -> Option<Duration> {
        let is_crowded = self.worker.as_ref()?.excess() > 0;
        is_crowded.then(|| FIRST_QUIET * 8_u32.pow(self.evictions().min(4)))
    }

    /// All that has come in so far must have been read.
    pub(crate) fn begin_eviction(&self, until: Instant) {
        let mut incoming = self.changed.reader();
        if let Some(reading) = self.changed.latest() {
            incoming.acknowledge(&reading);
        }
        self.evictions.fetch_add(1, Relaxed);
        *lock(&self.eviction) = Some(Eviction { until, incoming });
    }

    /// Brings an evicted stack back at once, because it turned out to have more to do.
    pub(crate) fn end_eviction_early(&self, now: Instant) {
        if let Some(eviction) = &mut *lock(&self.eviction) {
            eviction.until = now;
        }
    }

    pub(crate) fn take_eviction(&self) -> Option<Eviction> {
        lock(&self.eviction).take()
    }
}

impl Drop for SessionLease {
    fn drop(&mut self) {
        let mut leases = lock(&self.session.leases);
        if leases
            .get(&self.stack)
            .is_some_and(|lease| lease.strong_count() == 0)
        {
            leases.remove(&self.stack);
        }
    }
}
