//! A worker's events, and the metrics that are counted from them.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use stepclock_resources::wait::Refusal;

use crate::error::{Error, StoreError};
use crate::state::{Event, RunOutcome, Summary};
use crate::sync::lock;

/// Something that happened in a [`Worker`](super::Worker).
#[derive(Debug)]
#[non_exhaustive]
pub enum WorkerEvent<'a> {
    /// Its leases are being renewed: at first, or after [`Disconnected`](Self::Disconnected).
    Connected,
    /// Its leases cannot be renewed, so it begins nothing.
    #[non_exhaustive]
    Disconnected {
        /// Why.
        error: &'a StoreError,
    },
    /// It found that other processes had let their leases expire, and freed their stacks.
    #[non_exhaustive]
    Reaped {
        /// How many.
        processes: usize,
    },
    /// It has leased a stack.
    #[non_exhaustive]
    Took {
        /// The stack's name.
        stack: &'a str,
    },
    /// A resource has a new status.
    #[non_exhaustive]
    Changed {
        /// The stack's name.
        stack: &'a str,
        /// The resource, and its status.
        event: &'a Event,
    },
    /// A stack has nothing more to do.
    #[non_exhaustive]
    Finished {
        /// The stack's name.
        stack: &'a str,
        /// How its last run went.
        summary: &'a Summary,
    },
    /// It has left a stack to the others.
    #[non_exhaustive]
    HandedOver {
        /// The stack's name.
        stack: &'a str,
    },
    /// Its lease expired and was taken away. It has stored nothing since.
    #[non_exhaustive]
    Lost {
        /// The stack's name.
        stack: &'a str,
    },
    /// It could not run a stack. Unless the stack itself is at fault, it is offered to the workers
    /// again after the time of a lease.
    #[non_exhaustive]
    Failed {
        /// The stack's name.
        stack: &'a str,
        /// Why.
        error: &'a Error,
    },
    /// Its listener turned a request away.
    #[non_exhaustive]
    Refused {
        /// From whom, and why.
        refusal: &'a Refusal,
    },
}

/// How a [`Worker`](super::Worker) is doing. The totals count from its start.
#[derive(Clone, Debug, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct WorkerMetrics {
    /// Whether its latest renewal succeeded, and still holds.
    pub is_connected: bool,
    /// Whether it has been told to drain.
    pub is_draining: bool,
    /// How many stacks it is running.
    pub stacks: usize,
    /// The most stacks that it will hold.
    pub max_stacks: usize,
    /// Stacks that it has leased.
    pub taken: u64,
    /// Stacks whose last run succeeded.
    pub succeeded: u64,
    /// Stacks whose last run failed, or that could not be run.
    pub failed: u64,
    /// Stacks that it left to other workers.
    pub handed_over: u64,
    /// Stacks whose lease was taken away.
    pub lost: u64,
    /// Signals that it has stored.
    pub signals: u64,
    /// Requests that its listener turned away.
    pub refusals: u64,
    /// Times that it has lost the database.
    pub outages: u64,
}

type Observer = Box<dyn Fn(&WorkerEvent<'_>) + Send + Sync>;

/// Counts each event, and passes it to the observer.
#[derive(Default)]
pub(super) struct Metrics {
    observer: Option<Observer>,
    totals: Mutex<WorkerMetrics>,
    stacks: AtomicUsize,
}

impl Metrics {
    pub(super) fn new(observer: impl Fn(&WorkerEvent<'_>) + Send + Sync + 'static) -> Self {
        Self {
            observer: Some(Box::new(observer)),
            ..Self::default()
        }
    }

    pub(super) fn totals(&self) -> WorkerMetrics {
        lock(&self.totals).clone()
    }

    /// How many stacks have a task.
    pub(super) fn stacks(&self) -> usize {
        self.stacks.load(Relaxed)
    }

    pub(super) fn add_stack(&self) {
        self.stacks.fetch_add(1, Relaxed);
    }

    /// Gives how many there were before.
    pub(super) fn remove_stack(&self) -> usize {
        self.stacks.fetch_sub(1, Relaxed)
    }

    pub(super) fn count_signals(&self, count: usize) {
        lock(&self.totals).signals += count as u64;
    }

    pub(super) fn tell(&self, event: WorkerEvent<'_>) {
        let mut totals = lock(&self.totals);
        match event {
            WorkerEvent::Disconnected { .. } => totals.outages += 1,
            WorkerEvent::Took { .. } => totals.taken += 1,
            WorkerEvent::Finished { summary, .. } if summary.outcome() == RunOutcome::Succeeded => {
                totals.succeeded += 1;
            }
            WorkerEvent::Finished { .. } | WorkerEvent::Failed { .. } => totals.failed += 1,
            WorkerEvent::HandedOver { .. } => totals.handed_over += 1,
            WorkerEvent::Lost { .. } => totals.lost += 1,
            WorkerEvent::Refused { .. } => totals.refusals += 1,
            WorkerEvent::Connected | WorkerEvent::Reaped { .. } | WorkerEvent::Changed { .. } => {}
        }
        drop(totals);
        if let Some(observer) = &self.observer {
            observer(&event);
        }
    }
}
