//! What a worker tells of itself.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

use stepclock_resources::sync::lock;
use stepclock_resources::wait::Refusal;

use crate::event::Event;
use crate::summary::{RunOutcome, Summary};
use crate::{Error, StoreError};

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
    /// How many it may.
    pub max_stacks: usize,
    /// Stacks that it has leased.
    pub taken: u64,
    /// Of those, the ones that ended as they were asked to be.
    pub succeeded: u64,
    /// The ones that ended otherwise, or could not be run.
    pub failed: u64,
    /// The ones that it left to other workers.
    pub handed_over: u64,
    /// The ones whose lease was taken away.
    pub lost: u64,
    /// Signals that it has stored.
    pub signals: u64,
    /// Requests that its listener turned away.
    pub refusals: u64,
    /// Times that it has lost the database.
    pub outages: u64,
}

type Observer = Box<dyn Fn(&WorkerEvent<'_>) + Send + Sync>;

#[derive(Default)]
pub(super) struct Newsroom {
    observer: Option<Observer>,
    pub(super) totals: Mutex<WorkerMetrics>,
    pub(super) stacks: AtomicUsize,
}

impl Newsroom {
    pub(super) fn new(observer: impl Fn(&WorkerEvent<'_>) + Send + Sync + 'static) -> Self {
        Self {
            observer: Some(Box::new(observer)),
            ..Self::default()
        }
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
        self.observer.iter().for_each(|observer| observer(&event));
    }
}
