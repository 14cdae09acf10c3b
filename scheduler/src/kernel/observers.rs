//! Telling a runner's observers of each event.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::{NodeId, Shared};
use crate::sync::lock;
use crate::text::Text;
use crate::{Event, EventKind};

type Observer = Arc<dyn Fn(&Event<'_>) + Send + Sync>;

#[derive(Default)]
pub(crate) struct Observers {
    any: AtomicBool,
    all: Mutex<Vec<Observer>>,
}

impl Observers {
    pub(crate) fn add(&self, observer: Observer) {
        lock(&self.all).push(observer);
        self.any.store(true, Relaxed);
    }

    #[inline]
    pub(crate) fn any(&self) -> bool {
        self.any.load(Relaxed)
    }

    /// Holds no lock while an observer runs, so that it may take a snapshot or cancel.
    #[cold]
    pub(crate) fn tell(&self, shared: &Shared, node: NodeId, kind: EventKind<'_>) {
        let mut path: Vec<Text> = {
            let tree = lock(&shared.tree);
            let lineage = tree.lineage(node);
            lineage.map(|node| tree.name(node).clone()).collect()
        };
        path.reverse();
        let event = Event::new(shared.now(), node.0, &path, kind);
        let observers = lock(&self.all).clone();
        for observer in observers.iter() {
            observer(&event);
        }
    }
}
