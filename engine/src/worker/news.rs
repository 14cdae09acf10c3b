//! What a worker tells of itself.

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;

use stepclock_resources::wait::Refusal;

use crate::event::Event;
use crate::summary::{RunOutcome, Summary};
use crate::sync::lock;
use crate::{Error, StoreError};

/// Something that happened in a [`Worker`](super::Worker). Where there is a `&str`, it is the name
/// of the stack.
#[derive(Debug)]
#[non_exhaustive]
pub enum WorkerEvent<'a> {
    /// Its leases are being renewed: at first, or after [`Disconnected`](Self::Disconnected).
    Connected,
    /// Its leases cannot be renewed, so it begins nothing.
    Disconnected(&'a StoreError),
    /// It found that so many other processes had let their leases expire, and freed their stacks.
    Reaped(usize),
    /// It has leased a stack.
    Took(&'a str),
    /// A resource has a new status.
    Changed(&'a str, &'a Event),
    /// A stack has nothing more to do.
    Finished(&'a str, &'a Summary),
    /// It has left a stack to the others.
    HandedOver(&'a str),
    /// Its lease expired and was taken away. It has stored nothing since.
    Lost(&'a str),
    /// It could not run a stack. Unless the stack itself is at fault, it is offered to the workers
    /// again after the time of a lease.
    Failed(&'a str, &'a Error),
    /// Its listener turned a request away.
    Refused(&'a Refusal),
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
            WorkerEvent::Disconnected(_) => totals.outages += 1,
            WorkerEvent::Took(_) => totals.taken += 1,
            WorkerEvent::Finished(_, run) if run.outcome() == RunOutcome::Succeeded => {
                totals.succeeded += 1;
            }
            WorkerEvent::Finished(..) | WorkerEvent::Failed(..) => totals.failed += 1,
            WorkerEvent::HandedOver(_) => totals.handed_over += 1,
            WorkerEvent::Lost(_) => totals.lost += 1,
            WorkerEvent::Refused(_) => totals.refusals += 1,
            WorkerEvent::Connected | WorkerEvent::Reaped(_) | WorkerEvent::Changed(..) => {}
        }
        drop(totals);
        self.observer.iter().for_each(|observer| observer(&event));
    }
}
