//! Which live resources are not ready.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use stepclock::{Watch, WatchReader};

use crate::journal::Journal;
use crate::state::{Instance, InstanceId, Phase};
use crate::sync::lock;

/// After so many events outside any run, a new run begins. That lets old timelines be dropped.
const EVENTS_PER_RUN: usize = 1000;

/// Keeps the few instances that may be unready, so that a step need not look at all of them.
pub(crate) struct HealthTracker {
    journal: Arc<Journal>,
    /// Every instance whose health has changed since it was last seen to be ready.
    tracked: Mutex<BTreeSet<InstanceId>>,
    events: AtomicUsize,
    changed: Watch<()>,
}

pub(crate) enum Readiness {
    Ready,
    /// At least one is restarting.
    Unready,
    /// This one has failed, and is no longer supervised.
    Failed(Arc<Instance>),
}

impl HealthTracker {
    pub(crate) fn new(journal: Arc<Journal>) -> Arc<Self> {
        Arc::new(Self {
            journal,
            tracked: Mutex::default(),
            events: AtomicUsize::default(),
            changed: Watch::empty(),
        })
    }

    pub(super) fn track(&self, id: &InstanceId) {
        lock(&self.tracked).insert(id.clone());
        self.notify();
    }

    pub(super) fn notify(&self) {
        self.changed.set(());
    }

    pub(super) fn changes(&self) -> WatchReader<()> {
        self.changed.reader()
    }

    /// Counts an event that supervision has added to the timeline.
    pub(super) fn count_event(&self) {
        if self.events.fetch_add(1, Relaxed) % EVENTS_PER_RUN == EVENTS_PER_RUN - 1 {
            self.journal.work().requeue();
        }
    }

    pub(super) fn readiness(
        &self,
        matters: impl Fn(&InstanceId) -> bool,
        is_supervised: impl Fn(&InstanceId) -> bool,
    ) -> Readiness {
        let is_unready = |row: &Arc<Instance>| match row.phase() {
            Phase::InProgress => true,
            Phase::Failed => row.intent().is_some() && !is_supervised(&row.id),
            _ => false,
        };
        let mut tracked = lock(&self.tracked);
        let rows = tracked.iter().filter_map(|id| self.journal.instance(id));
        let unready = Vec::from_iter(rows.filter(is_unready));
        *tracked = unready.iter().map(|row| row.id.clone()).collect();

        let mut readiness = Readiness::Ready;
        for row in unready.into_iter().filter(|row| matters(&row.id)) {
            if row.phase() == Phase::Failed {
                return Readiness::Failed(row);
            }
            readiness = Readiness::Unready;
        }
        readiness
    }
}
