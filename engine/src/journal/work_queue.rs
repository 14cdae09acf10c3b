//! What a stack's reconciler has yet to do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stepclock::Watch;

use crate::state::{Command, Request};

/// Wakes the reconciler when another process asks for something, or a part of this one does.
pub(crate) struct WorkQueue {
    work: Watch<Work>,
    is_requeued: AtomicBool,
}

/// What other processes have asked for since this one took the stack.
#[derive(Clone, Default)]
pub(crate) struct Work {
    /// The latest request, and its version.
    pub(crate) request: Option<(i64, Arc<Request>)>,
    /// The stored commands, by number.
    pub(crate) commands: Vec<(i64, Command)>,
}

impl WorkQueue {
    pub(super) fn new() -> Self {
        Self {
            work: Watch::new(Work::default()),
            is_requeued: AtomicBool::new(false),
        }
    }

    pub(crate) fn watch(&self) -> &Watch<Work> {
        &self.work
    }

    pub(super) fn add(&self, request: Option<(i64, Request)>, commands: Vec<(i64, Command)>) {
        if request.is_none() && commands.is_empty() {
            return;
        }
        self.work.update(|work| {
            if let Some((version, request)) = request {
                work.request = Some((version, Arc::new(request)));
            }
            work.commands = commands;
        });
    }

    /// Makes the reconciler look again, with nothing new in the queue.
    pub(super) fn wake(&self) {
        self.work.update(|_| {});
    }

    /// Asks for another walk over the stack, because a live resource has changed.
    pub(crate) fn requeue(&self) {
        if !self.is_requeued.swap(true, Relaxed) {
            self.wake();
        }
    }

    pub(crate) fn is_requeued(&self) -> bool {
        self.is_requeued.load(Relaxed)
    }

    /// Called as a run begins, since that run covers all that was requeued before it.
    pub(crate) fn clear_requeue(&self) {
        self.is_requeued.store(false, Relaxed);
    }
}
